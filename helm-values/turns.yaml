# Sharing scarce GPUs: two partitions, as on a Slurm cluster, and leases.
hub:
  config:
    Labs:
      # Helm sorts these by name, so say which is the default.
      default_partition: short
      partitions:
        short: {gpus: 2, cpu: 32, memory: 64Gi, hours: 24}
        long: {gpus: 1, cpu: 16, memory: 32Gi, hours: 168, priority: 10}
      # A GPU notebook keeps its card for eight hours at a time, and for longer while nobody waits.
      lease_hours: 8
