version: 1
name: ours
jobs: 500
days: 2
load: 0.9
down_share: 0.01
runtime: {sigma: 1.0, min: 30, max: 86400, limit_factor: 2}
sizes:
  - {gpus: 1, weight: 60, gpu_time: 1}
  - {nodes: 4, weight: 30, gpu_time: 19, need: 2, profile: [dense, inference]}
  - {nodes: 32, weight: 10, gpu_time: 80, need: 16, segment: 16, priority: 5, profile: moe}
