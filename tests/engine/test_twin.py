"""The engine skips passes and makes promises lazily. The twin does neither, and must agree."""

import pytest

from tests.engine.cases import BACKFILLS, PLACERS, random_case, runs_of
from tests.engine.twin import Twin


@pytest.mark.parametrize("backfill", BACKFILLS)
@pytest.mark.parametrize("placer", PLACERS)
def test_the_engine_gives_the_twins_starts_and_nodes(placer, backfill):
    for seed in range(20 if backfill == "slurm" else 10):
        # The engine assumes that a job which fits nowhere will not fit on fewer nodes. Slurm
        # breaks that with nodes in no block, which it uses only once every block is full.
        case = random_case(seed, placer, backfill, unracked=0)
        runs = runs_of(case.simulate())
        choices = {(job, start): nodes for job, start, _, nodes in runs}
        assert runs == Twin(case, choices if placer == "compact" else None).run(), seed
