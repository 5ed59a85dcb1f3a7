"""`tune`: search on the earlier jobs, then check the winner on the later ones."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rackwise.model.errors import InputError
from rackwise.model.policy import Policy
from rackwise.model.wording import count, percent
from rackwise.study.figures import Ranking, Summary, rank, summarise
from rackwise.study.parallel import cores
from rackwise.study.results import Backfill
from rackwise.study.scenario import Scenario
from rackwise.study.sweep import compile_simulator
from rackwise.study.tuning.goal import MEASURES, Effort, Goal, Objective, gain
from rackwise.study.tuning.replays import Replays
from rackwise.study.tuning.search import Candidate, Judge, search
from rackwise.study.tuning.space import Space

LEAST_JOBS = 30
_FINALISTS = 6
_FINAL_REPLAYS = 4
_LEAST_CHECKS, _MOST_CHECKS = 4, 10
_PENALTIES = (0.5, 1, 2)


@dataclass(frozen=True)
class Check:
    """The search's winner against the present policy, on the jobs held out."""

    policy: Policy
    present: Summary
    candidate: Summary
    replays: int
    backfill: Backfill
    objections: list[str]  # why it is not proposed; empty if it is
    rankings: list[Ranking]  # as the modelled penalty varies; empty if no job has a profile


@dataclass(frozen=True)
class Tuning:
    present: Policy
    goal: Goal
    objective: Objective
    tuned_jobs: int
    unseen_jobs: int
    search_backfill: Backfill
    baseline: Candidate  # the present policy on the jobs tuned on
    candidates: list[Candidate]  # the best first
    check: Check | None  # None if the search found nothing worth checking
    notes: list[str]

    @property
    def better(self) -> Policy | None:
        return self.check.policy if self.check and not self.check.objections else None

    def trade_offs(self) -> list[Candidate]:
        """The best policy for each aim, within the limits and regardless of them."""
        within = [candidate for candidate in self.candidates if not candidate.breaches]
        found = {}
        for figure, sign, *_ in (MEASURES[self.objective], *MEASURES.values(), ("nvlink_whole", 1)):
            for among in (within, self.candidates):
                best = max([self.baseline, *among], key=lambda c: sign * (c.figures[figure] or 0))
                # A gain of under half a percent is no reason to show a policy.
                new, old = best.figures[figure] or 0, self.baseline.figures[figure] or 0
                if abs(new - old) > 0.005 * old:
                    found[best.policy] = best
        return list(found.values())


def tune(
    scenario: Scenario,
    present: Policy,
    goal: Goal | None = None,
    effort: Effort | None = None,
    *,
    name: str = "tuned",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Tuning:
    """Look for a policy that beats `present`. It reads and writes nothing."""
    goal, effort = goal or Goal(), effort or Effort()
    earlier, unseen = _split(scenario, effort)
    # Slurm's backfill costs tens of times as much as EASY, so it is kept for the check.
    quick: Backfill = "none" if scenario.options.backfill == "none" else "easy"
    earlier = earlier.with_options(backfill=quick)
    compile_simulator(scenario.cluster)

    start = time.monotonic()
    end = start + effort.budget
    if not (figures := earlier.run_each([present], start + effort.budget / 8)[0]):
        raise _too_short(effort)
    judge = Judge(goal, goal.objective or _objective(figures["saturated"], scenario), figures)
    if figures[MEASURES[judge.objective].figure] is None:
        raise InputError(f"this cluster and these jobs have no {judge.objective} to improve; "
                         "choose another --objective")  # fmt: skip
    unseen = _affordable(unseen, present, quick, effort)
    space = Space(scenario.cluster, earlier.scenario.workload, present, goal)
    found = search(space, earlier, judge, name=name, trials=effort.trials,
                   deadline=start + 0.5 * effort.budget, progress=progress)  # fmt: skip
    winner = _winner(found, present, earlier, judge, start + 0.65 * effort.budget)
    check = _check(winner, present, unseen, judge, quick, end) if winner else None
    return Tuning(
        present,
        goal,
        judge.objective,
        len(earlier.scenario.workload),
        len(unseen.scenario.workload),
        quick,
        judge(present, {}, figures),
        found,
        check,
        _notes(scenario, space, present, goal, check),
    )


def _split(scenario: Scenario, effort: Effort) -> tuple[Replays, Replays]:
    jobs = scenario.workload
    if not scenario.cluster.rack_size:
        raise InputError(f"{scenario.cluster.name} has no racks to tune for; give one that has")
    if len(jobs) < LEAST_JOBS:
        raise InputError(
            f"{jobs.name} has {count(len(jobs), 'job')}, too few to tune on and check; "
            f"give at least {LEAST_JOBS}, and better some thousands"
        )
    order = np.argsort(jobs.submit, kind="stable")
    cut = round(len(jobs) * (1 - effort.hold_out))
    whole = Replays(scenario, effort.workers)
    return whole.of_jobs(order[:cut]), whole.of_jobs(order[cut:])


def _too_short(effort: Effort) -> InputError:
    return InputError(
        f"{effort.budget:g} s is too short to simulate these jobs several times; "
        "raise --budget, or give a shorter trace"
    )


def _objective(saturated: float | None, scenario: Scenario) -> Objective:
    if not saturated:
        return "wait"
    return "goodput" if scenario.options.slowdown else "occupancy"


def _affordable(unseen: Replays, present: Policy, quick: Backfill, effort: Effort) -> Replays:
    """The jobs held out, under the site's own backfill if the check's share of the time allows."""
    if unseen.scenario.options.backfill == quick:
        return unseen
    rounds = -(-2 * _LEAST_CHECKS // (effort.workers or cores()))
    in_time = unseen.run_each([present], time.monotonic() + 0.25 * effort.budget / max(2, rounds))
    return unseen if in_time[0] else unseen.with_options(backfill=quick)


def _winner(
    found: list[Candidate], present: Policy, jobs: Replays, judge: Judge, deadline: float
) -> Policy | None:
    """The best of many is partly the luckiest, so the leaders are replayed before one is chosen."""
    leaders = [c for c in found if not c.breaches and c.gain >= 1][:_FINALISTS]
    if not leaders:
        return None
    baseline, *rest = jobs.run([present, *(c.policy for c in leaders)], _FINAL_REPLAYS, deadline)
    if baseline:
        judge = replace(judge, present=summarise(baseline, baseline).means)
        leaders = [
            judge(leader.policy, leader.point, summarise(runs, baseline).means)
            for leader, runs in zip(leaders, rest, strict=True)
        ]
    best = max(leaders, key=lambda leader: leader.score)
    close = [c for c in leaders if not c.breaches and c.gain >= max(1, best.gain - 0.25)]
    return min(close, key=lambda leader: leader.changes, default=best).policy


def _check(
    winner: Policy, present: Policy, jobs: Replays, judge: Judge, quick: Backfill, deadline: float
) -> Check:
    now = time.monotonic()
    before, after = jobs.run([present, winner], _MOST_CHECKS, now + 0.8 * (deadline - now))
    old, new = summarise(before, before), summarise(after, before)
    measure = MEASURES[judge.objective]
    change = new.differences.get(measure.figure)
    objections = [breach.message for breach in judge.goal.breaches(new.means, old.means)]
    if len(before) < 2:
        objections = ["the time ran out before it could be checked; raise --budget"]
    elif change is None or gain(judge.objective, new.means, old.means) < 1:
        objections.append("it gains too little, or nothing")
    elif not (change.above_zero if measure.sign > 0 else change.below_zero):
        objections.append("its gain is within what luck alone gives")
    rankings = _rankings(winner, present, jobs.with_options(backfill=quick), deadline)
    backfill = jobs.scenario.options.backfill
    return Check(winner, old, new, len(before), backfill, objections, rankings)


def _rankings(winner: Policy, present: Policy, jobs: Replays, deadline: float) -> list[Ranking]:
    if not jobs.scenario.workload.profile.any():
        return []
    rankings = []
    for factor in _PENALTIES:
        slowdown = factor * (jobs.scenario.options.slowdown or 1)
        old, new = jobs.with_options(slowdown=slowdown).run([present, winner], 3, deadline)
        if old:
            pair = {"present": summarise(old, old), "candidate": summarise(new, old)}
            rankings.append(rank(slowdown, pair))
    return rankings


def _notes(
    scenario: Scenario, space: Space, present: Policy, goal: Goal, check: Check | None
) -> list[str]:
    notes = list(scenario.notes)
    if not goal.below_need and (share := space.share_below_need(present)):
        notes.append(
            f"{present.name} gives {percent(share)} of the jobs a segment below their need, which "
            "shortens waits. The search does so only with --below-need."
        )
    if check and check.backfill != scenario.options.backfill:
        notes.append("Slurm's backfill was too slow for this budget, so the check used EASY too.")
    if check and any(rule.align == "round" for rule in set(check.policy.rules) - {*present.rules}):
        notes.append("Rounding changes a job's world size; --keep-sizes adds no such rule.")
    if check and not scenario.workload.profile.any():
        notes.append("No job has a profile, so goodput models no penalty for placement.")
    return notes
