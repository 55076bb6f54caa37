# Cards that HAMi divides by the MiB. The default sizes suit it.
hub:
  config:
    Labs:
      hami_scheduler: hami-scheduler
      no_lab: cpu-only

singleuser:
  # HAMi 2.10 turns down privileged GPU pods, and this init container is privileged. The network
  # policy blocks the metadata service too, if your network plugin enforces policies.
  cloudMetadata:
    blockWithIptables: false
