# Acme's Kalos cluster (Hu et al., NSDI 2024). Shares of jobs and of GPU time are read off the
# authors' curves, to about one point; the mean and longest run times are from their table.
# The curves show no GPU time at 2 and 16 GPUs, so those have a token 0.01.
# The spread of run times within a size, the limits, needs and profiles are assumptions.
version: 1
runtime: {mean: 1260, sigma: 2.0, min: 1, max: 625740}
sizes:
  - {gpus: 1, weight: 86.3, gpu_time: 0.2}
  - {gpus: 2, weight: 2.1, gpu_time: 0.01}
  - {gpus: 8, weight: 5.5, gpu_time: 0.4, need: 2, profile: [dense, inference]}
  - {gpus: 16, weight: 0.4, gpu_time: 0.01, need: 2, profile: [dense, inference]}
  - {gpus: 32, weight: 0.3, gpu_time: 1.4, need: 2, profile: dense}
  - {gpus: 64, weight: 0.7, gpu_time: 1.3, need: 2, profile: dense}
  - {gpus: 128, weight: 0.4, gpu_time: 0.4, need: 16, profile: dense}
  - {gpus: 256, weight: 1.2, gpu_time: 21.2, need: 16, profile: dense}
  - {gpus: 512, weight: 2.0, gpu_time: 39.2, need: 16, profile: dense}
  - {gpus: 1024, weight: 1.1, gpu_time: 35.9, need: 16, profile: dense}
