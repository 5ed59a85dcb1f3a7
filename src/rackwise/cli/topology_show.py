from rackwise.cli.common import ClusterSource, Json, TopologyName, print_json
from rackwise.slurm.sources import open_cluster
from rackwise.views.topology import show_topology, topology_json


def run(cluster: ClusterSource, *, topology: TopologyName = None, json: Json = False) -> None:
    """List racks, block sizes and switches, as Slurm reads them."""
    opened = open_cluster(cluster, topology)
    if json:
        print_json(topology_json(opened))
    else:
        show_topology(opened)
