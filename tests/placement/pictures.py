"""Clusters drawn as text: a word for each rack, "|" between groups and "||" between spines.

A node is "." or "O" if free, "#" if busy and "x" if down.
"""

import re
from itertools import count

from rackwise.model.cluster import Cluster, Node, Rack
from rackwise.model.topology import Switch

NODE = re.compile("[.O#x]")


def drawn(picture):
    """The cluster, its busy nodes and its down nodes."""
    states = {f"n{at:03}": state for at, state in enumerate(NODE.findall(picture), 1)}
    names, racks, groups, spines = iter(states), [], [], []
    for spine in picture.split("||"):
        first = len(groups)
        for group in spine.split("|"):
            nodes = []
            for word in group.split():
                racks.append(Rack(f"rack{len(racks) + 1:02}", tuple(next(names) for _ in word)))
                nodes += racks[-1].nodes
            groups.append(Switch(f"group{len(groups)}", tuple(nodes)))
        spines.append(Switch(f"spine{len(spines)}", children=tuple(g.name for g in groups[first:])))
    root = Switch("root", children=tuple(spine.name for spine in spines))
    cluster = Cluster(tuple(map(Node, states)), tuple(racks), (*groups, *spines, root))
    busy, down = ([node for node in states if states[node] == mark] for mark in "#x")
    return cluster, busy, down


def redraw(picture, chosen):
    """The picture with "O" on the chosen nodes alone."""
    numbers = count(1)
    return NODE.sub(
        lambda node: "O" if f"n{next(numbers):03}" in chosen else node[0].replace("O", "."), picture
    )
