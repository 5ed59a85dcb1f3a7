import pytest


def test_usable_share_by_segment(cli):
    shares = cli("capacity", "--down-share", 0.025, "--json").json["usable_share"]
    assert shares["18"] == pytest.approx(0.975**18)
    assert len(shares) == 18


def test_spares_for_a_job_on_a_cluster(cli):
    arguments = ("capacity", "--cluster", "gb200:2", "-N", 36)
    job = cli(*arguments, "--json").json["job"]["18"]
    assert job["start_chance"] == pytest.approx(0.975**36)
    assert "40.19%" in cli(*arguments).out


def test_a_racks_failure_under_a_policy(cli, tmp_path):
    rows = "".join(f"{job},{job},1000,1000,6\n" for job in range(4))
    (tmp_path / "jobs.csv").write_text(f"job_id,submit,runtime,limit,nodes\n{rows}9,500,1,1,1\n")
    done = cli("capacity", "--cluster", "gb200:2", "--trace", tmp_path / "jobs.csv")
    assert "hits 2.0 jobs on average and 3 at most" in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--down-share 2.5", "2.5% is 0.025"),
        ("--down-share nan", "from 0 to 1"),
        ("--segment 19", "from 1 to 18"),
        ("-N 9 --segment 2", "divides 9"),
        ("-N 0", "from 1 to"),
        ("-N 8 --probability 1", "up to 0.999999"),
        ("--cluster flat:10", "no racks"),
    ],
)
def test_bad_input(cli, arguments, message):
    done = cli("capacity", *arguments.split())
    assert done.code == 2
    assert message in done.err
