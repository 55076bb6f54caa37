# Labs for Zero-to-JupyterHub 4.4. Give this first, then any overlays, then your own values:
#   helm upgrade --install hub jupyterhub/jupyterhub -f base.yaml -f hami.yaml -f my-values.yaml
# Helm replaces lists. If you set one that is also here, repeat these entries in it.
hub:
  allowNamedServers: true
  # JupyterHub 5 counts a refusal as a failure, and would exit after five in a row.
  consecutiveFailureLimit: 0
  extraConfig:
    # These run in the order of their names, and this should come after your own.
    zz-labspawner: |
      import labspawner

      labspawner.setup(c)
  config:
    # Every setting in docs/settings.md goes here.
    Labs:
      # The chart's names for singleuser.extraFiles and imagePullSecret.
      copied_secrets: [singleuser, image-pull-secret]
      # Over all labs, so that a second lab is no way round a budget.
      person_limit: {gpus: 4, vram: 160Gi, running: 10}
  # The chart's own rules stop at the edge of the hub's namespace.
  networkPolicy:
    ingress:
      - ports: [{port: http}]
        from:
          - namespaceSelector: &labs
              matchExpressions: [{key: labspawner.io/hub, operator: Exists}]
            podSelector:
              matchLabels: {hub.jupyter.org/network-access-hub: "true"}
    egress: &to-labs
      - ports: [{port: 8888}]
        to: [{namespaceSelector: *labs}]

proxy:
  chp:
    networkPolicy:
      egress: *to-labs

singleuser:
  extraFiles:
    # Without this, a training run that prints nothing looks idle once its browser tab is closed,
    # and the culler stops it.
    busy-is-active:
      mountPath: /usr/local/etc/jupyter/jupyter_server_config.py
      stringData: |
        from datetime import datetime, timezone

        from jupyter_server.serverapp import ServerWebApplication


        def last_activity(app, usual=ServerWebApplication.last_activity):
            kernels = app.settings["kernel_manager"].list_kernels()
            if any(kernel["execution_state"] == "busy" for kernel in kernels):
                return datetime.now(timezone.utc)
            return usual(app)


        ServerWebApplication.last_activity = last_activity
