"""Job traces: Slurm accounting, SWF, the Philly and Acme layouts, and our own CSV."""
