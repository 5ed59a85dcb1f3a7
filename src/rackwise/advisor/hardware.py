"""The hardware that advice and audits assume."""

from dataclasses import replace

from rackwise.model.cluster import Cluster
from rackwise.perf.systems import System, load_system


def system_for(cluster: Cluster | None, name: str | None) -> System:
    """The named system, or else the cluster's. The cluster's own racks and nodes come first."""
    system = load_system(name or (cluster.system if cluster else "gb200"))
    if cluster is None:
        return system
    rack_size = cluster.rack_size or system.rack_size
    return replace(system, rack_size=rack_size, gpus_per_node=cluster.gpus_per_node)


def largest_segment(cluster: Cluster | None, system: System) -> int:
    """The most nodes that the scheduler will keep in one rack."""
    if cluster is None or cluster.topology.kind != "block":
        return system.rack_size
    inside = [size for size in cluster.topology.effective_block_sizes if size <= system.rack_size]
    return max(inside, default=system.rack_size)
