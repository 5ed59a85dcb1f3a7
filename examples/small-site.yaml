# A small site, many of whose jobs come in multiples of a rack.
version: 1
jobs: 1500
load: 0.8
sizes:
  - {nodes: 1, weight: 30}
  - {nodes: 2, weight: 15}
  - {nodes: 4, weight: 15}
  - {nodes: 8, weight: 15, profile: [dense, moe]}
  - {nodes: 36, weight: 15, profile: dense}
  - {nodes: 72, weight: 10, profile: dense}
