from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rackwise.cli.common import Json, print_json
from rackwise.discovery.fabric import Fabric
from rackwise.discovery.providers import PROVIDERS, discover, gaps, provider_named
from rackwise.discovery.query import Region
from rackwise.formats.presets import SYSTEMS
from rackwise.model.cluster import Cluster
from rackwise.model.errors import InputError, suggest
from rackwise.model.hostlist import expand_hosts, fold_sorted
from rackwise.model.topology_diff import compare
from rackwise.slurm.sources import LIVE, open_cluster
from rackwise.views.terminal import printable, warn
from rackwise.views.topology import show_topology, topology_json

_CHANGES_SHOWN = 20


def run(
    *,
    provider: str,
    input: list[Path] | None = None,
    nodes: str | None = None,
    region: list[str] | None = None,
    param: list[str] | None = None,
    credentials: Path | None = None,
    racks_provider: str | None = None,
    racks_input: list[Path] | None = None,
    system: str | None = None,
    out: Path | None = None,
    allow_shrink: bool = False,
    json: Json = False,
) -> None:
    """Read the topology from a cloud or a fabric.

    Parameters
    ----------
    provider
        For saved output: infiniband, nvidia-smi. Live: infiniband-bm, infiniband-k8s, nvidia-smi,
        netq, dra, aws, gcp, oci, oci-imds, nebius, nscale, lambdai. For a model: test, aws-sim...
    input
        Saved output or a model: a file, or a folder of files. Repeat it for several.
    nodes
        The nodes to place, as a host list, or 'live' for all that Slurm knows. In a cloud each
        is asked for its instance ID over pdsh. Without it, all that the provider can see.
    region
        A cloud region (for gcp, a zone) to list in full. Repeat it for several.
    param
        A parameter of the provider as KEY=VALUE, such as trimTiers=1. Dots nest, and a repeated
        key makes a list.
    credentials
        A YAML file of the provider's credentials.
    racks_provider
        Take the NVLink domains from a second provider, such as nvidia-smi or dra.
    racks_input
        Saved output for the second provider, which is then nvidia-smi unless another is named.
    system
        The hardware: gb200, gb300, nvl36, vera-rubin or hgx. Without it, what --out already
        says, or else gb200 (hgx for nodes with 8 GPUs).
    out
        The cluster file to write. The one that it replaces is kept beside it.
    allow_shrink
        Replace that file even if over a quarter of its nodes, racked nodes or cabled nodes go.
    """
    from rackwise.discovery.cluster_store import stored_cluster  # pydantic is slow to import
    from rackwise.discovery.credentials import read_credentials

    racks_provider = racks_provider or ("nvidia-smi" if racks_input else None)
    for name in filter(None, (provider, racks_provider)):
        provider_named(name)
    if system and (system := system.lower()) not in SYSTEMS:
        raise InputError(f"unknown system {system!r}; {suggest(system, SYSTEMS)}")
    old = stored_cluster(out) if out else None
    params, secrets = _params(param or ()), read_credentials(credentials) if credentials else {}

    def ask(name: str, files: Sequence[Path] | None, names: Sequence[str]) -> Fabric:
        if files and not PROVIDERS[name].reads_files:
            readers = [known for known, kind in PROVIDERS.items() if kind.reads_files]
            raise InputError(f"{name} reads no saved output; {suggest(name, readers)}")
        own = params | {"input": list(map(str, files))} if files else params
        return discover(name, own, secrets, _regions(name, own, secrets, names, region or ()))

    wanted = _node_names(nodes) if nodes is not None else []
    fabric = ask(provider, input, wanted)
    if not fabric.instances:
        raise InputError(f"{provider} found no nodes; check the source")
    if racks_provider:
        known = [instance.name for instance in fabric.instances]
        fabric = fabric.with_racks_of(
            ask(racks_provider, racks_input, wanted if racks_input else known)
        )
    fabric = gaps(fabric)
    for finding in fabric.findings:
        warn(printable(f"{finding.severity}: {finding}"))
    cluster = fabric.to_cluster(old.name if old else "cluster", system or (old and old.system))
    if out:
        _write(out, old, cluster, allow_shrink)
    if json:
        extra = {"unplaced": fold_sorted(fabric.unplaced), "rails": fabric.named_rails()}
        print_json(topology_json(cluster) | extra | {"findings": [*map(asdict, fabric.findings)]})
    else:
        show_topology(cluster)


def _params(settings: Sequence[str]) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for setting in settings:
        path, equals, value = setting.partition("=")
        # The keys of a node selector are labels, which have dots of their own.
        *sections, key = path.split(".", 1 if path.lower().startswith("nodeselector.") else 8)
        table: Any = params
        for section in sections:
            table = table.setdefault(section, {}) if isinstance(table, dict) else None
        if not (equals and key and isinstance(table, dict)) or isinstance(table.get(key), dict):
            raise InputError(f"--param {path[:80]!r} is no KEY=VALUE, or clashes with another")
        before = table.get(key, [])
        values = [*before, value] if isinstance(before, list) else [before, value]
        table[key] = values if len(values) > 1 else value
    return params


def _node_names(nodes: str) -> list[str]:
    names = list(open_cluster(LIVE).node_by_name) if nodes == LIVE else expand_hosts(nodes)
    if not names:
        raise InputError("--nodes names no node; give a host list such as 'n[01-72]', or 'live'")
    return list(dict.fromkeys(names))


def _regions(
    provider: str,
    params: dict[str, Any],
    secrets: dict[str, Any],
    names: Sequence[str],
    regions: Sequence[str],
) -> Sequence[Region]:
    from rackwise.discovery.identity import identify_hosts

    if names:
        return identify_hosts(provider, params, secrets, names)
    return [Region(name) for name in dict.fromkeys(regions)]


def _write(out: Path, old: Cluster | None, cluster: Cluster, allow_shrink: bool) -> None:
    from rackwise.discovery.cluster_store import store_cluster

    if not store_cluster(out, old, cluster, allow_shrink=allow_shrink):
        warn(f"{out} is up to date")
        return
    changes = [change.message for change in compare(old, cluster)] if old else []
    for message in changes[:_CHANGES_SHOWN]:
        warn(printable(f"changed: {message}"))
    if len(changes) > _CHANGES_SHOWN:
        warn(f"changed: {len(changes) - _CHANGES_SHOWN:,} more")
    warn(f"Wrote {out}")
