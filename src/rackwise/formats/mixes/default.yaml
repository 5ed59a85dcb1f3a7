# Synthetic: the sizes and run time shape of benchmarks/bench-5004.swf.gz.
version: 1
jobs: 15000
days: 7
load: 1.0
down_share: 0.025
runtime: {sigma: 1.2, min: 60, max: 172800, limit_factor: 3}
sizes:
  - {nodes: 1, weight: 28, need: 1}
  - {nodes: 2, weight: 14, need: 2, profile: [dense, inference]}
  - {nodes: 4, weight: 12, need: 2, profile: [dense, inference]}
  - {nodes: 8, weight: 12, need: 2, profile: [dense, moe, inference]}
  - {nodes: 16, weight: 12, need: 2, profile: [dense, moe, inference]}
  - {nodes: 32, weight: 9, need: 16, profile: [dense, moe]}
  - {nodes: 64, weight: 6, need: 16, profile: [dense, moe]}
  - {nodes: 128, weight: 4, need: 16, profile: [dense, moe]}
  - {nodes: 256, weight: 2, need: 16, profile: [dense, moe]}
  - {nodes: 512, weight: 1, need: 16, profile: [dense, moe]}
