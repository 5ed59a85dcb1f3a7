"""Reading real controllers."""

from dataclasses import replace

import pytest

from rackwise.model.hostlist import fold_sorted
from rackwise.model.snapshot import Share
from tests.slurm.queues import EXCLUSIVE, Queue, racks
from tests.slurm.recorded import HOSTILE

pytestmark = pytest.mark.lab

TOPOLOGIES = """\
- topology: racks
  cluster_default: true
  block:
    block_sizes: [18]
    blocks:
      - {block: rack1, nodes: "n[001-018]"}
      - {block: rack2, nodes: "n[019-036]"}
      - {block: rack3, nodes: "n[037-054]"}
- topology: any
  flat: true
"""


def test_partitions_shared_nodes_reservations_and_names(tmp_path, cli, monkeypatch):
    shared = "PartitionName=loose Nodes=n[001-036] Topology=any PriorityTier=2\n"
    with racks(tmp_path, 3, EXCLUSIVE + shared, topology=TOPOLOGIES) as queue:
        run = queue.lab.run
        run("scontrol", "update", "NodeName=n018", "State=DRAIN", "Reason=fan a=b, tray 2")
        reservation = "ReservationName=r StartTime=now Duration=60 Nodes=n036 Users=root"
        run("scontrol", "create", "reservation", *reservation.split())
        # It ends last, or the stuck job could be planned on its rack, where no node is free.
        queue.submit("-w n[037-040] --exclusive=topo -t 600", runs=True)
        queue.submit("-w n[019-024] -t 60", runs=True)
        queue.submit("-p loose -w n001 --gpus-per-node=1 -c 2 --mem=1000 -t 60", runs=True)
        stuck = queue.submit(["-N17", "-t60", "-J", HOSTILE, "--comment", HOSTILE])
        loose = queue.submit("-p loose -N17 -t5 --exclusive --hold")
        queue.settle()
        snapshot = queue.snapshot()
        monkeypatch.setenv("PATH", queue.lab.env["PATH"])
        answer = cli("why", stuck, "--json").json
        assert "fits the free nodes" in cli("why", loose).out

    assert snapshot.down == {"n018": "fan a=b, tray 2"}
    assert snapshot.shared == {"n001": Share(3, 6, 7000)}
    assert fold_sorted(snapshot.blocked) == "n[041-054]"
    assert snapshot.reserved == {"n036"}
    assert fold_sorted(snapshot.free) == "n[002-017,025-035]"
    assert snapshot.planned
    assert [(job.id, job.tier) for job in snapshot.pending] == [(loose, 2), (stuck, 1)]
    assert (answer["cause"], answer["name"]) == ("fragmentation", HOSTILE)
    assert answer["estimate_basis"] == "scheduler"


def test_an_ordinary_user_under_private_data(tmp_path, tmp_path_factory, cli, monkeypatch):
    with racks(tmp_path, 2, f"{EXCLUSIVE}PrivateData=jobs,reservations\n") as queue:
        queue.submit("-w n[001-010] -t 60 -J secret", runs=True)
        queue.submit("-w n[019-028] -t 120 -J secret", runs=True)
        env = queue.as_nobody(tmp_path_factory.mktemp("tools"))
        own = Queue(replace(queue.lab, env=env)).submit("-N16 -t30")
        queue.settle()
        assert not queue.snapshot().jobs_hidden
        monkeypatch.setenv("PATH", env["PATH"])
        answer, status = cli("why", own, "--json").json, cli("status", "--json").json
        others = cli("why", 1)

    assert (answer["cause"], answer["in_the_way"]) == ("fragmentation", [])
    assert answer["fixes"][0]["options"] == ["--segment=8"]
    assert not answer["fixes"][0]["starts_now"]
    assert "PrivateData=jobs" in answer["notes"][0]
    assert (status["free_nodes"], status["running_jobs"]) == (16, 0)
    assert others.code == 2
    assert "PrivateData" in others.err
