---
- topology: racks
  cluster_default: true
  block:
    block_sizes: [18]
    blocks:
    - block: rack01
      nodes: n[001-018]
    - block: rack02
      nodes: n[019-036]
    - block: rack03
      nodes: n[037-054]
    - block: rack04
      nodes: n[055-072]
    - block: rack05
      nodes: n[073-090]
    - block: rack06
      nodes: n[091-108]
    - block: rack07
      nodes: n[109-126]
    - block: rack08
      nodes: n[127-144]
    - block: rack09
      nodes: n[145-162]
    - block: rack10
      nodes: n[163-180]
    - block: rack11
      nodes: n[181-198]
    - block: rack12
      nodes: n[199-216]
    - block: rack13
      nodes: n[217-234]
    - block: rack14
      nodes: n[235-252]
    - block: rack15
      nodes: n[253-270]
    - block: rack16
      nodes: n[271-288]
- topology: fabric
  cluster_default: false
  tree:
    switches:
    - switch: rack01
      nodes: n[001-018]
    - switch: rack02
      nodes: n[019-036]
    - switch: rack03
      nodes: n[037-054]
    - switch: rack04
      nodes: n[055-072]
    - switch: rack05
      nodes: n[073-090]
    - switch: rack06
      nodes: n[091-108]
    - switch: rack07
      nodes: n[109-126]
    - switch: rack08
      nodes: n[127-144]
    - switch: rack09
      nodes: n[145-162]
    - switch: rack10
      nodes: n[163-180]
    - switch: rack11
      nodes: n[181-198]
    - switch: rack12
      nodes: n[199-216]
    - switch: rack13
      nodes: n[217-234]
    - switch: rack14
      nodes: n[235-252]
    - switch: rack15
      nodes: n[253-270]
    - switch: rack16
      nodes: n[271-288]
    - switch: group01
      children: rack[01-08]
    - switch: group02
      children: rack[09-16]
    - switch: root
      children: group[01-02]
