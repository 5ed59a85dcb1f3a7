"""Each published claim, and what the study's runs say about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rackwise.model.wording import duration, listing, percent
from rackwise.study.figures import Summary
from rackwise.study.intervals import Interval
from rackwise.study.published.plan import Part, Topic

Outcome = Literal["holds", "holds in part", "does not hold"]

_ABOUT_ONE_POINT = 0.015
_CLAIMED_GAIN = 0.15


@dataclass(frozen=True)
class Claim:
    statement: str
    outcome: Outcome
    evidence: list[str]


def judge_claims(parts: Sequence[Part]) -> list[Claim]:
    return [
        _near_the_bound(parts),
        _adds_utilisation(parts),
        _helps("Blocks smaller than a rack raise utilisation.", "sub-rack", parts),
        _helps("Rounding requests up raises utilisation.", "rounding", parts),
        _consolidating_costs_waits(parts),
    ]


def _outcome(tests: Sequence[bool]) -> Outcome:
    return "holds" if all(tests) else "holds in part" if any(tests) else "does not hold"


def _on(topic: Topic, parts: Sequence[Part]) -> Iterator[tuple[str, dict[str, Summary]]]:
    """Each job mix of a topic, at its first setting."""
    return ((p.jobs, p.sweep.cells[0].policies) for p in parts if p.topic == topic)


def _points(change: Interval) -> str:
    margin = "" if change.margin is None else f" ± {100 * change.margin:.1f}"
    return f"{100 * change.mean:+.1f}{margin}"


def _near_the_bound(parts: Sequence[Part]) -> Claim:
    _, ours = next(_on("reconstruction", parts))
    gaps = {jobs: p["block-rules"].differences["occupancy"] for jobs, p in _on("mixes", parts)}
    gap = ours["block-rules"].differences["occupancy"]
    return Claim(
        "Segment rules keep occupancy within about 1% of ignoring topology (here, 1.5 points).",
        _outcome([found.mean >= -_ABOUT_ONE_POINT for found in (gap, *gaps.values())]),
        [
            f"In the reconstruction, block-rules reaches "
            f"{percent(ours['block-rules'].mean('occupancy'))} and flat "
            f"{percent(ours['flat'].mean('occupancy'))}: {_points(gap)} points.",
            "Saturated, by job mix: "
            f"{listing([f'{jobs} {_points(found)}' for jobs, found in gaps.items()])}.",
        ],
    )


def _gain(policies: dict[str, Summary], figure: str) -> float:
    """The better of the two block policies over the worse alternative: the claim's best case."""
    with_blocks = max(policies[name].mean(figure) or 0 for name in ("block", "block-rules"))
    without = min(policies[name].mean(figure) or 0 for name in ("flat", "tree"))
    return with_blocks / without - 1 if without else 0


def _adds_utilisation(parts: Sequence[Part]) -> Claim:
    measured = {jobs: _gain(policies, "occupancy") for jobs, policies in _on("mixes", parts)}
    cells = next(part for part in parts if part.topic == "goodput").sweep.cells
    modelled = {cell.setting.slowdown: _gain(cell.policies, "goodput") for cell in cells}
    return Claim(
        "Block scheduling adds 15 to 25% utilisation.",
        _outcome([gain >= _CLAIMED_GAIN for gain in (*measured.values(), modelled[1])]),
        [
            "Occupancy, with the better of block and block-rules against the worse of flat and "
            f"tree: {listing([f'{jobs} {gain:+.1%}' for jobs, gain in measured.items()])}.",
            "Goodput, which is a prediction, on the default mix: "
            f"{listing([f'{gain:+.1%} at penalty x{x:g}' for x, gain in modelled.items()])}.",
        ],
    )


def _helps(statement: str, topic: Topic, parts: Sequence[Part]) -> Claim:
    tests, evidence = [], []
    for jobs, policies in _on(topic, parts):
        for name, summary in list(policies.items())[1:]:
            occupancy, whole = (summary.differences[f] for f in ("occupancy", "nvlink_whole"))
            tests.append(occupancy.above_zero)
            evidence.append(
                f"{name} against block-rules on the {jobs} mix: occupancy {_points(occupancy)} "
                f"points, NVLink-whole {_points(whole)}."
            )
    return Claim(statement, _outcome(tests), evidence)


def _consolidating_costs_waits(parts: Sequence[Part]) -> Claim:
    _, policies = next(_on("consolidate", parts))
    changes = policies["consolidate"].differences
    spread, wait = changes.get("spread"), changes.get("wait_large")
    return Claim(
        "--consolidate-segments buys locality with waits.",
        _outcome([bool(spread and spread.below_zero), bool(wait and wait.above_zero)]),
        [
            f"{name}: spread {policies[name].mean('spread') or 1:.2f}, and jobs of 32 nodes or "
            f"more wait {duration(policies[name].mean('wait_large'))}."
            for name in ("block-rules", "consolidate", "compact")
        ],
    )
