"""Workloads, simulations, metrics, sweeps, tuning and capacity."""
