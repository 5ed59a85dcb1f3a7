"""An InfiniBand fabric, from `ibnetdiscover` saved or run on the hosts."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from rackwise.discovery.errors import BadParameters, LocalFailure
from rackwise.discovery.fabric import Fabric
from rackwise.discovery.hosts import hosts_of, run_on
from rackwise.discovery.ibnetdiscover import Capture
from rackwise.discovery.query import Query
from rackwise.discovery.saved import saved_outputs
from rackwise.discovery.switch_graph import to_fabric
from rackwise.model.errors import Finding
from rackwise.model.hostlist import name_order
from rackwise.model.wording import count

# Runs ibnetdiscover on these hosts: the output of those that gave one, and any complaint.
Sweep = Callable[[Sequence[str]], tuple[Mapping[str, str], str]]

SWEEP_SECONDS = 600
_MAX_AT_ONCE = 16
_MAX_FRUITLESS = 64


def read_saved(query: Query) -> Fabric:
    capture = Capture((query.wanted or {}).values())
    for path, text in saved_outputs(query):
        capture.add(text, str(path))
    return _fabric(capture, query)


def read_hosts(query: Query) -> Fabric:
    def sweep(hosts: Sequence[str]) -> tuple[Mapping[str, str], str]:
        replies = run_on(hosts, "sudo ibnetdiscover", seconds=SWEEP_SECONDS)
        return replies.output, replies.complaint

    return explore(query, sweep)


def explore(query: Query, sweep: Sweep) -> Fabric:
    """Sweep from each node that no earlier output named: it may be on another fabric.

    A sweep loads the whole fabric, so it starts on one node and widens only while nodes fail.
    """
    waiting = sorted(hosts_of(query).values(), key=name_order)
    capture, width, repeats, complaint = Capture(waiting), 1, 0, ""
    while waiting and repeats < _MAX_FRUITLESS:
        hosts, waiting = waiting[:width], waiting[width:]
        before = len(capture.cabling.ports)
        outputs, complaint = sweep(hosts)
        for host, output in outputs.items():
            try:
                capture.add(output, host)
            except BadParameters as error:
                complaint = complaint or str(error)
        if len(capture.cabling.ports) > before:
            named = {port.host for port in capture.cabling.ports}
            waiting, width = [host for host in waiting if host not in named], 1
        else:
            # Hosts whose adapters bear no name would each sweep the same fabric again.
            repeats += len(outputs)
            width = min(2 * width, _MAX_AT_ONCE)
    if not capture.cabling.ports:
        raise LocalFailure(f"ibnetdiscover failed on every node that was tried: {complaint}")
    return _fabric(capture, query)


def _fabric(capture: Capture, query: Query) -> Fabric:
    fabric = to_fabric(capture.cabling, query)
    if not capture.unnamed:
        return fabric
    kinds = Counter(sorted(capture.unnamed.values())).most_common(8)
    message = (
        f"no host name on {count(len(capture.unnamed), 'adapter')} "
        f"({', '.join(f'{times} x {text!r}' for text, times in kinds)}); "
        "run rdma-ndd on those hosts"
    )
    return fabric.noting(Finding("warning", message))
