version: 1
cluster: gb200:8
workload: default
policies: [block-rules, policy-v1.yaml]
loads: [0.8, 1.0]
down_shares: 0.025
failure_rates: [2, 8]
slowdowns: [0, 1]
seeds: [3, 7]
backfill: easy
backfill_depth: 50
