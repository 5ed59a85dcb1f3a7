# Acme's Seren cluster (Hu et al., NSDI 2024). Shares of jobs and of GPU time are read off the
# authors' curves, to about one point; the mean and longest run times are from their table.
# The spread of run times within a size, the limits, needs and profiles are assumptions.
version: 1
runtime: {mean: 1414, sigma: 2.0, min: 1, max: 1209604}
sizes:
  - {gpus: 1, weight: 54.0, gpu_time: 1.3}
  - {gpus: 2, weight: 11.4, gpu_time: 0.5}
  - {gpus: 4, weight: 2.5, gpu_time: 0.6}
  - {gpus: 8, weight: 28.8, gpu_time: 9.5, need: 2, profile: [dense, inference]}
  - {gpus: 16, weight: 1.2, gpu_time: 1.3, need: 2, profile: [dense, inference]}
  - {gpus: 32, weight: 0.9, gpu_time: 5.9, need: 2, profile: dense}
  - {gpus: 64, weight: 0.5, gpu_time: 8.5, need: 2, profile: dense}
  - {gpus: 128, weight: 0.3, gpu_time: 14.1, need: 16, profile: dense}
  - {gpus: 256, weight: 0.1, gpu_time: 14.6, need: 16, profile: dense}
  - {gpus: 512, weight: 0.2, gpu_time: 13.4, need: 16, profile: dense}
  - {gpus: 1024, weight: 0.1, gpu_time: 30.3, need: 16, profile: dense}
