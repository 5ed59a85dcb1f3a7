version: 1
name: sample
base: gb200
gpus_per_node: 4
rack_size: 9
nvlink_gb_per_s: 800
nic_gb_per_s: 25
hbm_gib: 180
hbm_tb_per_s: 7.5
pflops:
  bf16: 2
  fp8: 4
power_factor: 0.9
oversubscription: [1.5, 3]
constants:
  nic_efficiency: 0.8
  launch_us: 20
