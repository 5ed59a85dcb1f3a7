version: 1
name: every-key
placer: compact
block_sizes: [18, 144]
keep_need: stated
forbid_segments: [18]
rules:
  - min_nodes: 32
    max_nodes: 512
    segment: 16
    consolidate: true
    spread: true
    exclusive_topo: true
    align_gpus: 64
    align: refuse
  - segment: 2
