"""The parts of slurm.conf that decide who starts when. Defaults are Slurm's; times are seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Partition:
    name: str
    nodes: tuple[str, ...]
    default: bool = False
    max_time: int | None = None
    default_time: int | None = None
    topology: str | None = None  # None is the cluster's default


@dataclass(frozen=True)
class SchedulerSettings:
    backfill: bool = True  # False under sched/builtin or bf_interval=-1
    bf_interval: int = 30
    bf_resolution: int = 60
    bf_window: int = 86_400
    bf_window_linear: int = 0
    bf_max_job_test: int = 500
    sched_interval: int = 60
    default_queue_depth: int = 100
    # With every weight at 0, as under priority/basic, the older job goes first.
    priority_weight_age: int = 0
    priority_weight_job_size: int = 0
    priority_max_age: int = 7 * 86_400
    priority_favor_small: bool = False
