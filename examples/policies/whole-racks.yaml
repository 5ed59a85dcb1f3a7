# A poor policy to tune from: segment 18 where it divides. One failed node bars a whole rack.
version: 1
name: whole-racks
rules:
  - {min_nodes: 18, segment: 18}
