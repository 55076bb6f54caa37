# A simulated cluster with one node of each kind: make demo ARGS='--cluster examples/every-gpu.yaml'
nodes:
  - {name: hami, cpu: 32, memory: 128Gi, gpus: {kind: hami, count: 2, model: NVIDIA GeForce RTX 3090, vram: 24576}}
  - {name: hami-old, cpu: 32, memory: 128Gi, gpus: {kind: hami-2.7, model: NVIDIA A40, vram: 46068}}
  - {name: whole, cpu: 32, memory: 128Gi, gpus: {kind: whole, count: 3, unhealthy: 1, model: NVIDIA GeForce RTX 3090, vram: 24576}}
  - {name: sliced, cpu: 32, memory: 128Gi, gpus: {kind: time-slicing, replicas: 4, model: Tesla T4, vram: 15360}}
  - {name: mps, cpu: 32, memory: 128Gi, gpus: {kind: mps, replicas: 3, renamed: true, model: NVIDIA L4, vram: 23034}}
  - name: mig-single
    cpu: 32
    memory: 128Gi
    gpus: {kind: mig-single, model: NVIDIA A30, vram: 24576, slices: [{profile: 1g.6gb, vram: 5952, count: 4}]}
  - name: mig-mixed
    cpu: 32
    memory: 128Gi
    gpus:
      kind: mig-mixed
      model: NVIDIA A100 80GB
      vram: 81920
      slices: [{profile: 1g.10gb, vram: 9728, count: 3}, {profile: 3g.40gb, vram: 40192}]
  - {name: dra, cpu: 32, memory: 128Gi, gpus: {kind: dra, count: 3, model: NVIDIA H100 80GB HBM3, vram: 81559}}
  - name: dra-mig
    cpu: 32
    memory: 128Gi
    gpus:
      kind: dra
      model: NVIDIA H100 NVL
      vram: 95830
      slices: [{profile: 2g.24gb, vram: 22144}, {profile: 3g.47gb, vram: 47488}]
  - {name: amd, cpu: 32, memory: 128Gi, gpus: {kind: amd, model: AMD Instinct MI210, vram: 64Gi}}
  # Labs cannot use this one until Labs.gpu_nodes gives its VRAM. `labspawner doctor` says so.
  - {name: plain, cpu: 32, memory: 128Gi, gpus: {kind: unlabelled, model: GTX 1080 Ti, vram: 11Gi}}
monitoring: {metrics_server: true, prometheus: true}
