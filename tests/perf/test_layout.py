import itertools
from collections import defaultdict

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rackwise.model.errors import InputError
from rackwise.perf.collectives import Span
from rackwise.perf.layout import DEFAULT_ORDER, KINDS, Layout, Seating

sizes = st.sampled_from([1, 2, 3, 4])


def plain_groups(layout, gpus, kind):
    """Give each rank its coordinates, and group those that differ only along the kind's axes."""
    if kind in ("etp", "ep", "edp"):
        axes, varying = {"etp": layout.etp, "ep": layout.ep}, {"dp" if kind == "edp" else kind}
    else:
        axes, varying = {"tp": layout.tp, "cp": layout.cp}, {"dp", "cp"} if kind == "dp" else {kind}
    inner, outer = axes.values()
    rest = {"dp": gpus // (inner * outer * layout.pp), "pp": layout.pp}
    axes |= {name: rest[name] for name in layout.order.split("-")[-2:]}
    slowest_first = list(axes)[::-1]
    groups = defaultdict(list)
    for rank, place in enumerate(itertools.product(*(range(axes[a]) for a in slowest_first))):
        key = tuple(
            at for axis, at in zip(slowest_first, place, strict=True) if axis not in varying
        )
        groups[key].append(rank)
    return sorted(groups.values())


@given(sizes, sizes, sizes, sizes, sizes, sizes, st.sampled_from([DEFAULT_ORDER, "tp-cp-ep-pp-dp"]))
def test_groups_match_a_plain_grid(tp, cp, ep, pp, etp, copies, order):
    assume(order == DEFAULT_ORDER or ep == 1 or pp == 1 or tp * cp == etp * ep)
    layout = Layout(tp, cp, ep, pp, etp=etp, order=order)
    gpus = layout.replica * copies
    for kind in KINDS:
        groups = sorted(sorted(group) for group in layout.groups(kind, range(gpus)))
        assert groups == plain_groups(layout, gpus, kind)
        assert {len(group) for group in groups} == {layout.size(kind, gpus)}


def test_spans_show_how_groups_lie():
    spans = Seating((0, 0, 0, 1), 4, tiers=((0, 1),)).spans(Layout(tp=4, ep=8))
    assert spans["tp"] == {Span((4,))}
    assert spans["ep"] == {Span((8,)), Span((4, 4), (2,))}
    assert spans["dp"] == {Span((1, 3), (2,))}


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"tp": 0}, "--tp must be"),
        ({"tp": 1009, "ep": 1013}, "over 1,000,000 GPUs"),
        ({"ep": 8, "pp": 2, "order": "tp-cp-ep-pp-dp"}, "different pipelines"),
    ],
)
def test_impossible_layouts(sizes, cause):
    with pytest.raises(InputError, match=cause):
        Layout(**sizes)
