"""The compact placer: the fewest groups, then the nodes that cost future jobs the least."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rackwise.engine.block import hall_span
from rackwise.engine.compact_groups import choose_groups, narrow_to_groups
from rackwise.engine.jit import kernel
from rackwise.engine.layout import BLOCK, NEVER, TIERS, Ints, Layout, Masks, Shape
from rackwise.engine.scratch import (
    CHOSEN,
    COUNT,
    FREE,
    NARROWED,
    PICKED,
    PRICE,
    ROOM,
    SHARE,
    Scratch,
)
from rackwise.engine.sets import clear, copy, count_by_unit, take

_USUAL_MIX = {16: 0.8, 4: 0.05, 2: 0.1, 1: 0.05}  # shares of the work, until jobs have been seen


class Outlook(NamedTuple):
    """What a live controller knows of the future."""

    worth: NDArray[np.float64]  # the use that the jobs seen so far could make of so many free nodes
    due: Ints  # when each block's last job reaches its limit
    knobs: NDArray[np.float64]


KNOBS = np.zeros(12)


def new_outlook(layout: Layout) -> Outlook:
    outlook = Outlook(np.zeros(layout.largest + 2), np.zeros(layout.unit_count + 1, np.int64), KNOBS)
    for piece, share in _USUAL_MIX.items():
        note_demand(outlook.worth, min(piece, layout.base), share)
    return outlook


@kernel
def note_demand(worth: NDArray[np.float64], piece: int, work: float) -> None:
    """Add work that comes in pieces of that size. The last entry is the total."""
    for free in range(len(worth) - 1):
        worth[free] += work * (free - free % piece)
    worth[-1] += work


@kernel
def improve(
    layout: Layout,
    scratch: Scratch,
    outlook: Outlook,
    shape: Shape,
    pool: Masks,
    free: Masks,
    now: int,
    until: int,
) -> None:
    """Replace Slurm's answer in CHOSEN with a better one from the same pool."""
    if layout.plugin != BLOCK:
        return
    if shape.piece > layout.base:
        narrow_to_groups(layout, scratch, shape, pool)
        return
    tallies, group_of = scratch.tallies, layout.units[TIERS]
    count_by_unit(layout.cells, pool, tallies[COUNT])
    count_by_unit(layout.cells, free, tallies[FREE])
    pieces, span = shape.nodes // shape.piece, hall_span(layout, shape)

    best_hall, fewest, least = -1, NEVER, NEVER
    for hall in range(0, layout.unit_count if span < layout.unit_count else 0, span):
        room = _measure_room(tallies, group_of, shape, hall, min(hall + span, layout.unit_count))
        if room >= pieces:
            groups = choose_groups(layout.units, tallies, pieces, outlook.knobs)
            if groups < fewest or (groups == fewest and room < least):
                best_hall, fewest, least = hall, groups, room
    first = max(best_hall, 0)
    end = min(first + span, layout.unit_count)
    if _measure_room(tallies, group_of, shape, first, end) < pieces:
        return  # Slurm's answer is nodes outside every block

    groups = choose_groups(layout.units, tallies, pieces, outlook.knobs)
    # One group will do: try each that has room, and see which is hurt least.
    if groups == 1:
        first, end = _cheapest_group(tallies, group_of, outlook, shape, first, end, now, until)
    _share_out(tallies, group_of, outlook, shape, first, end, now, until)
    copy(pool, scratch.sets[NARROWED])
    clear(scratch.sets[CHOSEN])
    for block in range(first, end):
        if tallies[SHARE, block]:
            wanted = tallies[SHARE, block]
            take(layout, scratch.sets[NARROWED], scratch.sets[CHOSEN], block, wanted, NEVER)


@kernel
def _measure_room(tallies: Ints, group_of: Ints, shape: Shape, first: int, end: int) -> int:
    """Fill ROOM with the pieces that each group can hold in a range of blocks; return the total."""
    total = 0
    for group in range(len(group_of)):
        tallies[ROOM, group] = 0
    for block in range(first, end):
        if tallies[COUNT, block] >= shape.piece:
            pieces = 1 if shape.spread else tallies[COUNT, block] // shape.piece
            tallies[ROOM, group_of[block]] += pieces
            total += pieces
    return total


@kernel
def _cheapest_group(
    tallies: Ints, group_of: Ints, outlook: Outlook, shape: Shape, first: int, end: int, now: int, until: int
) -> tuple[int, int]:
    """Leave only the best group in PICKED, and return the range of blocks that it lies in."""
    starts, ends = tallies[PRICE], tallies[PRICE + 1]
    groups = 0
    for block in range(first, end):
        ends[group_of[block]] = block + 1
        groups = max(groups, group_of[block] + 1)
    for block in range(end - 1, first - 1, -1):
        starts[group_of[block]] = block
    for group in range(groups):
        tallies[PICKED, group] = 0
    best, least = -1, np.inf
    for group in range(groups):
        if tallies[ROOM, group] * shape.piece < shape.nodes:
            continue
        tallies[PICKED, group] = 1
        cost = _share_out(tallies, group_of, outlook, shape, starts[group], ends[group], now, until)
        tallies[PICKED, group] = 0
        whole, busy, apart = 0.0, 0.0, 0.0
        for block in range(starts[group], ends[group]):
            if group_of[block] == group:
                whole += outlook.worth[tallies[FREE, block]] / outlook.worth[-1]
                if tallies[FREE, block] < 16:
                    left = max(outlook.due[block] - now, 1)
                    busy += 1
                    apart += min(left, until - now) / max(left, until - now)
        cost += outlook.knobs[0] * whole / 16 - outlook.knobs[1] * (apart / busy if busy else 0.0)
        if cost < least:
            best, least = group, cost
    tallies[PICKED, best] = 1
    return starts[best], ends[best]


@kernel
def _share_out(
    tallies: Ints, group_of: Ints, outlook: Outlook, shape: Shape, first: int, end: int, now: int, until: int
) -> float:
    """Fill SHARE with the nodes to take from each block of the PICKED groups; return the cost."""
    share, worth, knobs = tallies[SHARE], outlook.worth, outlook.knobs
    for block in range(first, end):
        share[block] = 0
    wanted, cost = shape.nodes, 0.0
    while wanted:
        best, best_nodes, least = -1, 0, np.inf
        for block in range(first, end):
            most = min(wanted, tallies[COUNT, block] - share[block])
            if most < shape.piece or not tallies[PICKED, group_of[block]]:
                continue
            if shape.spread:
                most = 0 if share[block] else shape.piece
            free = tallies[FREE, block] - share[block]
            outlasts = 0.0
            if until > now:
                outlasts = max(0, until - max(now, outlook.due[block])) / (until - now)
            for nodes in range(shape.piece, most + 1, shape.piece):
                price = (worth[free] - worth[free - nodes]) / (worth[-1] * nodes)
                price += knobs[2] * (free - nodes) + knobs[3] * tallies[ROOM, group_of[block]] * shape.piece / 16
                if free < 16:
                    price += knobs[4] * outlasts + knobs[7] * outlasts * (free > 2)
                else:
                    price += knobs[5]
                if price < least:
                    best, best_nodes, least = block, nodes, price
        share[best] += best_nodes
        wanted -= best_nodes
        cost += least * best_nodes
    return cost
