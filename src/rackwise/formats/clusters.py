"""Everything that names a cluster without a live scheduler: presets, files and folders."""

from pathlib import Path

from rackwise.formats.presets import preset
from rackwise.model.cluster import Cluster


def load_cluster(source: str | Path, topology: str | None = None) -> Cluster:
    cluster = preset(str(source))
    return cluster.placed_by(topology) if topology else cluster
