# Synthetic: the default's shape, but with whole racks and other sizes that are not powers of two.
version: 1
jobs: 15000
sizes:
  - {gpus: 1, weight: 8}
  - {gpus: 3, weight: 4}
  - {nodes: 1, weight: 16}
  - {gpus: 12, weight: 12, need: 3, profile: [dense, inference]}
  - {gpus: 18, weight: 6, need: 5, profile: inference}
  - {nodes: 6, weight: 10, need: 2, profile: [dense, inference]}
  - {nodes: 9, weight: 7, need: 9, profile: [moe, inference]}
  - {nodes: 12, weight: 7, need: 4, profile: [dense, moe]}
  - {nodes: 18, weight: 8, need: 18, profile: [moe, inference]}
  - {nodes: 24, weight: 5, need: 8, profile: [dense, moe]}
  - {nodes: 36, weight: 5, need: 18, profile: [dense, moe]}
  - {nodes: 48, weight: 3, need: 16, profile: [dense, moe]}
  - {nodes: 72, weight: 4, need: 18, profile: [dense, moe]}
  - {nodes: 144, weight: 2.5, need: 18, profile: [dense, moe]}
  - {nodes: 288, weight: 1.5, need: 18, profile: [dense, moe]}
  - {nodes: 384, weight: 1, need: 16, profile: [dense, moe]}
