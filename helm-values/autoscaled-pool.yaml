# A cloud pool that scales from zero. Give what is left for notebooks on a new node, and a label
# that the autoscaler knows before the node exists.
hub:
  config:
    Labs:
      no_lab: cpu-only
      default_size: L
      autoscaled_pools:
        l4:
          labels: {cloud.google.com/gke-nodepool: l4}
          cpu: 7.5
          memory: 28Gi
          gpus: {count: 1, model: NVIDIA L4, vram: 23034}
          taints: [{key: nvidia.com/gpu, value: present}]
          max_nodes: 8
