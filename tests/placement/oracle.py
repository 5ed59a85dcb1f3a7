"""Comparing our placements with a real controller's."""

from rackwise.model.hostlist import expand_hosts
from rackwise.model.request import Request


def disagreements(site, cases):
    wrong = []
    for case in cases:
        state = {key: expand_hosts(case.get(key, "")) for key in ("busy", "down", "busy_exclusive")}
        ours, slurm = site.place(Request(**case["request"]), **state), case["result"]
        same = ours.status == slurm["status"] and ours.nodes == expand_hosts(slurm["nodes"] or "")
        if not same or bool(ours.reason) == (ours.status == "placed"):
            wrong.append((case, ours))
    return wrong
