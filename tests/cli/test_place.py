import subprocess
import sys

import pytest

from tests.support import ROOT

FOUR_RACKS = ("place", "--cluster", "gb200:4")


def test_it_draws_the_racks(cli):
    done = cli(*FOUR_RACKS, "-N", 32, "--segment", 16, "--busy", "n[001-020]", "--down", "n037")
    assert done.code == 0
    assert done.out.splitlines()[:6] == [
        "Placed on 32 nodes in 2 racks and 1 group: n[021-036,038-053]",
        "",
        "group 1   rack01  ##################   0 free",
        "group 1   rack02  ##OOOOOOOOOOOOOOOO   0 free  16 for this job",
        "group 1   rack03  xOOOOOOOOOOOOOOOO.   1 free  16 for this job",
        "group 1   rack04  ..................  18 free",
    ]


def test_a_refusal_exits_with_one(cli):
    done = cli(*FOUR_RACKS, "-N", 72, "--down", "n001", "--json")
    assert (done.code, done.json["status"], done.json["nodes"]) == (1, "pending", [])
    assert done.json["reason"] == "needs 72 free nodes, and the cluster has 71"


def test_it_takes_sbatch_spellings(cli):
    done = cli(*FOUR_RACKS, "-N2", "--exclusive=topo", "-x", "n[055-072]", "--busy=n037", "--json")
    assert done.json["racks"] == {"rack02": "n[019-020]"}


def test_a_snapshot_brings_its_state(cli):
    snapshot = ROOT / "examples" / "snapshot.json"
    free = cli("status", "--cluster", snapshot, "--json").json["free_nodes"]
    reason = cli("place", "--cluster", snapshot, "-N", 144, "--json").json["reason"]
    assert f"the cluster has {free}" in reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-N", 0), "nodes must be a whole number from 1 up"),
        (("-N", 2, "--busy", "n[01-02]"), "no node n[01-02]; its nodes are n[001-072]"),
        (("-N", 2, "--partition", "gpu"), "no partition 'gpu'"),
        (("-N", 2, "--placer", "best"), "compact"),
    ],
)
def test_bad_input_is_named(cli, options, message):
    done = cli(*FOUR_RACKS, *options)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], {"numpy", "cyclopts"}), ([*FOUR_RACKS, "-N2"], {"numba", "polars", "altair"})],
)
def test_one_shot_commands_import_nothing_heavy(arguments, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "rackwise", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "rackwise.cli.main" in imported
    assert not imported & heavy
