"""Talking to a live Slurm controller."""
