# Segment 16 from 128 GPUs, 4 from 32 GPUs, and no constraint below that.
version: 1
name: three-tiers
rules:
  - {min_nodes: 32, segment: 16}
  - {min_nodes: 8, segment: 4}
  - {segment: 1}
keep_need: stated
