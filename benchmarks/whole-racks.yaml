# A site whose large jobs come in multiples of a rack, and state no needs.
version: 1
jobs: 15000
load: 0.9
down_share: 0.025
sizes:
  - {nodes: 1, weight: 28}
  - {nodes: 2, weight: 14}
  - {nodes: 4, weight: 12}
  - {nodes: 8, weight: 12}
  - {nodes: 16, weight: 12}
  - {nodes: 36, weight: 9}
  - {nodes: 72, weight: 6}
  - {nodes: 144, weight: 4}
  - {nodes: 288, weight: 3}
