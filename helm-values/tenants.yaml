# Two departments, each under a cap. The groups come from your authenticator or the admin page.
hub:
  config:
    Labs:
      tenants:
        physics:
          groups: [physics]
          limit: {cpu: 64, vram: 48Gi, disk: 2Ti}
        biology:
          groups: [biology]
          limit: {cpu: 32, memory: 128Gi, vram: 24Gi, disk: 1Ti}
          sizes: [CPU, S, M]
          labs_per_person: 2
  loadRoles:
    lab-admin:
      groups: [lab-admins]
      scopes: ["custom:labs:admin"]
