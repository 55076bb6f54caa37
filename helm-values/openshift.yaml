# OpenShift's restricted constraint gives each namespace its own uids and groups, and rejects any
# that a pod names. The notebooks' image must run as any uid.
hub:
  podSecurityContext: {fsGroup: null}
  containerSecurityContext: &any-user {runAsUser: null, runAsGroup: null}
  config:
    Labs:
      default_fs_group: false
    KubeSpawner:
      pod_security_context:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      container_security_context:
        capabilities: {drop: [ALL]}

proxy:
  chp:
    containerSecurityContext: *any-user

scheduling:
  userScheduler: {enabled: false}
  userPlaceholder:
    containerSecurityContext: *any-user

prePuller:
  containerSecurityContext: *any-user
  hook:
    containerSecurityContext: *any-user
  pause:
    containerSecurityContext: *any-user

singleuser:
  uid: null
  fsGid: null
  # This init container is privileged. The network policy blocks the metadata service in its place.
  cloudMetadata:
    blockWithIptables: false
