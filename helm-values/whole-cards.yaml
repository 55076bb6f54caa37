# Whole NVIDIA cards or MIG slices, as the GPU Operator sets them up. They cannot be divided, so
# each size's VRAM is a number of them: here a 1g.10gb slice, a 24 GiB card and an 80 GiB card.
hub:
  config:
    Labs:
      gpu_runtime_class: nvidia
      no_lab: cpu-only
      default_size: Card
      sizes:
        CPU: {cpu: 4, memory: 16Gi, disk: 50Gi}
        Slice: {cpu: 4, memory: 16Gi, vram: 10Gi, disk: 50Gi}
        Card: {cpu: 8, memory: 32Gi, vram: 24Gi, disk: 100Gi}
        Large: {cpu: 16, memory: 128Gi, vram: 80Gi, disk: 250Gi}
