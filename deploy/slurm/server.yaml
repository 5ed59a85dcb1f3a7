version: 1
http:
  port: 49021
requestAggregationDelay: 15s
regenerateInterval: 1h

provider: infiniband-bm
providerParams:
  accelerator: {source: nvidia-smi}

engine: slurm
engineParams:
  plugin: topology/block
  blockSizes: [18]
  layout: fabric
  topologyConfigPath: /etc/slurm/topology.conf
  reconfigure: true
  # Each run only logs its diff. Remove this line once the diff looks right.
  dryRun: true
