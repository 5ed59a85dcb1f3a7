version: 1
http: {host: 127.0.0.1, port: 49021, ssl: true}
ssl: {cert: server.crt, key: server.key, ca_cert: ca.crt}
auth: {tokenFile: token, clientCertificates: true, disabled: false}
allow:
  paths: [/etc/slurm]
  urls: ["https://127.0.0.1:8443"]
  engines: [slurm, graph]
requestAggregationDelay: 15s
maxAggregationDelay: 1m30s
regenerateInterval: 1h
provider: test
providerParams: {modelFileName: four-racks.yaml}
engine: slurm
engineParams: {plugin: topology/block, blockSizes: [18, 36], layout: fabric}
pageSize: 100
credentialsPath: credentials.yaml
env: {PATH: /opt/slurm/bin, KUBE_QPS: 50}
