"""How much a placement stretches a job's run time. A prediction: no measurement backs it.

A profile stands for one typical job, which the step model times under each placement.
"""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from rackwise.model.errors import InputError, suggest
from rackwise.model.workload import PROFILES
from rackwise.perf.collectives import Span
from rackwise.perf.layout import Spans
from rackwise.perf.profiles import typical_job
from rackwise.perf.step import Step
from rackwise.perf.systems import System, load_system


def stretch_factors(
    system: str, profile: str, nodes: int, need: int, groups: int, *, fewest: int = 1
) -> NDArray[np.float64]:
    """Run time factors, by needs whole (row 0) or split (row 1) and by 1 to `groups` groups.

    The best placement keeps needs whole in `fewest` groups, and has the factor 1.
    """
    if profile not in PROFILES:
        raise InputError(f"unknown profile {profile!r}; {suggest(profile, PROFILES)}")
    if profile == "none" or nodes < 2:
        return np.ones((2, groups))
    seconds = _step_seconds(system, profile, nodes, max(1, min(need, nodes)), groups)
    return np.maximum(1.0, seconds / seconds[0, min(fewest, groups) - 1])


@lru_cache(maxsize=4096)
def _step_seconds(
    name: str, profile: str, nodes: int, need: int, groups: int
) -> NDArray[np.float64]:
    system = _system(name)
    need = min(need, system.rack_size)
    recipe, layout = typical_job(profile, need, system)
    copies = max(1, round(nodes / need))
    step = Step(recipe, layout, copies * layout.replica, system)
    per_rack = system.rack_size // need

    def seconds(split: bool, touched: int) -> float:
        def inside(size: int) -> Span:
            """A group that spans the whole need, which a split cuts near its middle."""
            first = size * (need // 2 | 1) // need
            return Span((first, size - first)) if split and 0 < first < size else Span((size,))

        def across(each: int) -> Span:
            """A group with `each` ranks in every need."""
            racks = max(-(-copies // per_rack), touched)
            return Span((each * max(1, copies // racks),) * min(racks, copies), (touched,))

        spans: Spans = {
            "tp": {Span((layout.tp,))},
            "etp": {Span((1,))},
            "cp": {inside(layout.cp)},
            "ep": {inside(layout.ep)},
            "pp": {inside(layout.pp)},
            "dp": {across(layout.replica // (layout.tp * layout.pp))},
            "edp": {across(1)},
        }
        return step.on(spans).seconds

    # Groups are counted on the fewest racks, so that the factor shows the fabric alone.
    most = min(groups, -(-copies // per_rack))
    whole = [seconds(False, touched) for touched in range(1, most + 1)]
    whole += whole[-1:] * (groups - most)
    return np.array([whole, np.add(whole, max(0.0, seconds(True, 1) - whole[0]))])


@cache
def _system(name: str) -> System:
    return load_system(name)
