version: 1
provider: {name: dra, params: {}}
healthzHost: 127.0.0.1
healthzPort: 49022
refreshInterval: 10m
