# Jobs of several nodes come in multiples of 8 GPUs, and nobody waits for a perfect rack.
version: 1
name: aligned
placer: compact
forbid_segments: [17, 18]
rules:
  - {min_nodes: 32, segment: 16, align_gpus: 64, align: suggest}
  - {min_nodes: 3, segment: 8, align_gpus: 8, align: round}
