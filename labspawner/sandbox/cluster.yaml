# The default cluster. docs/sandbox.md describes the format.
nodes:
  - {name: rtx-1, cpu: 64, memory: 256Gi, gpus: {count: 2, model: NVIDIA GeForce RTX 3090, vram: 24576}}
  - {name: rtx-2, cpu: 64, memory: 256Gi, gpus: {count: 3, model: NVIDIA GeForce RTX 3090, vram: 24576}}
  - {name: rtx-3, cpu: 64, memory: 256Gi, gpus: {count: 2, model: NVIDIA GeForce RTX 3090, vram: 24576}}
  - {name: rtx-4, cpu: 64, memory: 256Gi, gpus: {count: 2, model: NVIDIA GeForce RTX 3090, vram: 24576}}
  - {name: rtx-5, cpu: 64, memory: 256Gi, gpus: {count: 2, model: NVIDIA GeForce RTX 3090, vram: 24576}}
  - {name: a100-1, cpu: 64, memory: 256Gi, gpus: {count: 1, model: NVIDIA A100-SXM4-80GB, vram: 81920}}
  - {name: a100-2, cpu: 64, memory: 256Gi, gpus: {count: 1, model: NVIDIA A100-SXM4-80GB, vram: 81920}}
  - {name: a100-3, cpu: 64, memory: 256Gi, gpus: {count: 1, model: NVIDIA A100-SXM4-80GB, vram: 81920}}
  - {name: a100-4, cpu: 64, memory: 256Gi, gpus: {count: 2, model: NVIDIA A100-SXM4-80GB, vram: 81920}}

storage_classes:
  - {name: standard, default: true, expandable: true}
  - {name: shared, shared: true, expandable: true}
  - {name: premium, allowed: false}
