apiVersion: v2
name: rackwise
description: Discovers racks and fabric, and keeps them published for schedulers
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
