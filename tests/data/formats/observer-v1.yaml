version: 1
generateTopologyUrl: https://127.0.0.1:49021/v1/generate
provider: {name: dra}
engine: {name: k8s, params: {labelKeys: both}}
retryDelay: 5m
brokerWait: 90s
tokenFile: token
ssl: {ca_cert: ca.crt, cert: client.crt, key: client.key}
trigger:
  nodeSelector: {nvidia.com/gpu.present: true}
  podNamespace: slurm
  podSelector:
    matchExpressions: [{key: app, operator: In, values: [slurmd]}]
apiServer:
  namespace: rackwise
  podSelector: {matchLabels: {app: rackwise}}
  containerName: server
