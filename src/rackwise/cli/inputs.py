"""The cluster and the trace of a command that replays jobs."""

from pathlib import Path

from rackwise.model.cluster import Cluster
from rackwise.model.errors import InputError
from rackwise.model.workload import Workload
from rackwise.views.terminal import printable, warn


def nodes_for(cluster: Cluster, partition: str | None, *, traced: bool) -> Cluster:
    """A trace may name a partition that the cluster lacks, as the history of an older one does."""
    if partition and (not traced or any(p.name == partition for p in cluster.partitions)):
        return cluster.partition(partition)
    if partition and cluster.partitions:
        warn(printable(f"{cluster.name} has no partition {partition}, so all its nodes are used."))
    return cluster


def jobs_of(
    trace: Path | None, partition: str | None, fields: str | None, cpus_per_node: int
) -> Workload | None:
    if trace:
        from rackwise.formats.traces.reader import load_trace

        return load_trace(trace, partition=partition, fields=fields, cpus_per_node=cpus_per_node)
    if fields or cpus_per_node != 1:
        raise InputError("--fields and --cpus-per-node describe a trace; add --trace")
    return None
