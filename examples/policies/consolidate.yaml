# Stock Slurm at its most local: a job's segments stay in one group of 8 racks, and it waits for one.
version: 1
name: consolidate
block_sizes: [18, 144]
rules:
  - {min_nodes: 32, segment: 16, consolidate: true}
  - {segment: 2}
keep_need: stated
