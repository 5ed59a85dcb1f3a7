version: 1
name: north
system: gb300
nodes:
- names: n[01-07]
  gpus: 4
  features: [gb300, ib]
- names: n08
  gpus: 2
  weight: 50
racks:
  rack1: n[01-04]
  rack2: n[05-08]
  spare: ''
switches:
  leaf1:
    nodes: n[01-04]
  leaf2:
    nodes: n[05-08]
  spine:
    children: leaf[1-2]
topologies:
- name: racks
  kind: block
  block_sizes: [4, 8]
- name: halves
  kind: block
  blocks:
    a: n[01-02]
    b: n[03-04]
- name: fabric
  kind: tree
- name: one
  kind: tree
  switches:
    only:
      nodes: n[01-08]
partitions:
- name: all
  nodes: ALL
  default: true
  max_time: 86400
  default_time: 3600
- name: small
  nodes: n[01-04]
  topology: halves
scheduler:
  bf_interval: 10
  priority_favor_small: true
