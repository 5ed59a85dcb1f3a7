"""NVLink domains from nvidia-smi, collected over the hosts or saved."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from rackwise.discovery.errors import BadParameters, LocalFailure
from rackwise.discovery.fabric import Fabric, Instance, about_nodes
from rackwise.discovery.hosts import hosts_of, run_on, split_by_host
from rackwise.discovery.nvlink import HostDomain, host_domain
from rackwise.discovery.query import Query
from rackwise.discovery.saved import saved_outputs

# Only the XML has the health fields on every driver. The rest of it, 50 kB, stays on the host.
COMMAND = "nvidia-smi -q -x | sed -n '/<fabric>/,/<\\/fabric>/p'"
_SUFFIXES = (".gz", ".xml", ".csv", ".txt", ".out", ".log")


def read(query: Query) -> Fabric:
    if not query.params.get("input"):
        return _collect(hosts_of(query))
    found = _read_saved(query)
    return _fabric(query.wanted or {host: host for host in found}, found)


def racks_of_hosts(_query: Query, fabric: Fabric) -> Fabric:
    return _collect({instance.id: instance.name for instance in fabric.instances})


def _collect(wanted: Mapping[str, str]) -> Fabric:
    replies = run_on(set(wanted.values()), COMMAND)
    found = {host: host_domain(output) for host, output in replies.output.items()}
    if wanted and not any(found.values()):
        raise LocalFailure(f"nvidia-smi described the NVLink of no host: {replies.complaint}")
    return _fabric(wanted, found)


def _read_saved(query: Query) -> dict[str, HostDomain | None]:
    found: dict[str, HostDomain | None] = {}
    for path, text in saved_outputs(query):
        labelled = {host: host_domain(output) for host, output in split_by_host(text).items()}
        hosts = labelled if any(labelled.values()) else {_host_named_by(path): host_domain(text)}
        if twice := found.keys() & hosts.keys():
            raise BadParameters(f"{path}: another file also describes {min(twice)}; keep one")
        found |= hosts
    if not any(found.values()):
        raise BadParameters(
            f"{query.params.texts('input')[0]}:1: no GPU's fabric is described here; save "
            "`pdsh -w HOSTS nvidia-smi -q -x`, or a file for each host that is named after it"
        )
    return found


def _host_named_by(path: Path) -> str:
    while path.suffix.lower() in _SUFFIXES:
        path = path.with_suffix("")
    return path.name


def _fabric(wanted: Mapping[str, str], found: Mapping[str, HostDomain | None]) -> Fabric:
    instances, troubled = [], defaultdict(list)
    for id_, name in wanted.items():
        host = found.get(name) or HostDomain(trouble="with no usable answer from nvidia-smi")
        instances.append(Instance(id_, name, domain=host.domain, gpus=host.gpus))
        if host.trouble:
            troubled[host.trouble].append(name)
    findings = [f for trouble in sorted(troubled) for f in about_nodes(troubled[trouble], trouble)]
    return Fabric(tuple(instances), findings=tuple(findings))
