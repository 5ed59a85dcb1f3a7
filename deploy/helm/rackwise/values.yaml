# Build the image from deploy/Dockerfile, and push it where your nodes can pull it.
image:
  repository: rackwise
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

provider:
  name: dra
  params: {}
engine:
  name: k8s  # k8s, nfd or slinky; the roles follow from it and its params
  params: {}
nfdNamespace: ""  # for the engine nfd: the namespace that nfd-master watches

# Keys of the server's configuration, and credentialsSecret.
config:
  requestAggregationDelay: 15s
  regenerateInterval: 1h
  credentialsSecret: ""  # a Secret with the key credentials.yaml

kubeClient:
  qps: 100
  burst: 200

server:
  port: 49021
  tokenSecret: ""  # a Secret with the key token; otherwise the chart makes one
  tlsSecret: ""  # a Secret with tls.crt, tls.key and ca.crt, for NAME.NAMESPACE.svc
  livePage: false  # serve the rack map; this lets the server list all pods
  serviceAccountAnnotations: {}  # for a cloud's workload identity
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []

nodeObserver:
  enabled: true
  retryDelay: 5m
  brokerWait: 2m
  trigger: {}  # otherwise the engine's nodes and, for slinky, its pods
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []

nodeDataBroker:
  enabled: auto  # true, false, or auto: if the provider needs it
  healthzPort: 49022
  refreshInterval: 10m
  hostNetwork: false  # for a metadata service that pods cannot reach
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations:
    - operator: Exists
