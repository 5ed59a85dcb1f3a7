"""The queue's claims on nodes: the scheduler's own plan, filled in as its backfill would."""

from collections.abc import Iterable
from math import inf

from rackwise.model.snapshot import Job
from rackwise.placement.outlook import Claim, Outlook

# Nodes looked at, over all tries of one plan. It keeps an answer quick at any size.
EFFORT = 750_000
_SMALLEST_TRY = 750


class Plan:
    """Jobs are added in the queue's order. One that the effort does not reach gets no claim."""

    def __init__(self, outlook: Outlook) -> None:
        self.outlook = outlook
        self.claims: list[Claim] = []
        self.unplanned = 0  # jobs that the effort did not reach
        self._tries = EFFORT // max(_SMALLEST_TRY, len(outlook.snapshot.cluster.nodes))

    @classmethod
    def of(cls, outlook: Outlook, jobs: Iterable[Job]) -> "Plan":
        plan = cls(outlook)
        for job in jobs:
            plan.add(job)
        return plan

    def add(self, job: Job, *, replan: bool = False) -> Claim | None:
        """Claim what the scheduler promised the job, or, with `replan`, its earliest nodes."""
        if job.gate:
            return None
        outlook, settings = self.outlook, self.outlook.snapshot.cluster.settings
        claim = None if replan else self.promised(job)
        claim = claim or self.earliest(job)
        if claim and claim.start <= outlook.now + settings.bf_window:
            self.claims.append(claim)
        if not settings.backfill and (not claim or claim.start > outlook.now):
            self._block_those_behind(job, claim)
        return claim

    def _block_those_behind(self, job: Job, claim: Claim | None) -> None:
        outlook = self.outlook
        for scope in outlook.scopes(job):
            if claim or outlook.find(job, scope, scope.up):
                nodes = frozenset(scope.cluster.node_by_name)
                self.claims.append(Claim(outlook.now, claim.start if claim else inf, nodes, job))

    def promised(self, job: Job) -> Claim | None:
        if job.start is None or not job.planned_nodes:
            return None
        return self._claim(job, max(job.start, self.outlook.now), frozenset(job.planned_nodes))

    def earliest(self, job: Job) -> Claim | None:
        """The job's first start that delays no claim, as far as the effort reaches."""
        outlook = self.outlook
        if self._tries <= 0:
            self.unplanned += 1
            return None
        before = outlook.searches
        soonest = outlook.soonest(job)
        self._tries -= 1 + outlook.searches - before
        if soonest is None:
            return None
        moments = {*outlook.moments, *(claim.end for claim in self.claims)}
        for at in sorted(moment for moment in moments if soonest <= moment < inf):
            if nodes := outlook.fit(job, at, self.claims):
                return self._claim(job, at, nodes)
            self._tries -= 1
            if self._tries <= 0:
                self.unplanned += 1
                break
        return None

    def _claim(self, job: Job, start: float, nodes: frozenset[str]) -> Claim:
        return Claim(
            start, start + self.outlook.limit(job), self.outlook.footprint(job, nodes), job
        )


def unseen_claim(outlook: Outlook, *, but: Job | None = None) -> list[Claim]:
    """Nodes promised to jobs that cannot be seen. With no times known, they count from now on."""
    snapshot = outlook.snapshot
    nodes = snapshot.planned.difference(but.planned_nodes if but else ())
    return [Claim(outlook.now, inf, nodes)] if snapshot.jobs_hidden and nodes else []
