"""Paths and skips that tests share."""

import os
import shutil
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
THIRD_PARTY = Path(os.environ.get("RACKWISE_TEST_DATA", ROOT.parent / "shared"))


def third_party(name):
    """A path in the data that belongs to others; the test skips if it is absent."""
    if not (THIRD_PARTY / name).exists():
        pytest.skip(f"third-party data {name} is absent; see CONTRIBUTING.md")
    return THIRD_PARTY / name


def unavailable(reason):
    """Skip for want of a real service. In CI that would hide a gap, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def need_root(service):
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        unavailable(f"installing and starting {service} needs root on a Debian system")


def eventually(check, seconds=120, pause=0.03):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return found
