"""Uncompiled, NumPy checks every index, which the compiled kernels do not."""

import os
import pickle
import subprocess
import sys

from tests.engine.cases import BACKFILLS, PLACERS, random_case, runs_of
from tests.support import ROOT


def schedules():
    cases = [(placer, backfill) for placer in PLACERS for backfill in BACKFILLS]
    return [runs_of(random_case(seed, *case).simulate()) for seed, case in enumerate(2 * cases)]


def test_the_uncompiled_engine_gives_the_same_schedules(tmp_path):
    program = (
        "import pickle, sys; from tests.engine.test_uncompiled import schedules; "
        "sys.stdout.buffer.write(pickle.dumps(schedules()))"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", program]
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True)
    assert not list(tmp_path.rglob("*.nbc"))
    assert pickle.loads(done.stdout) == schedules()
