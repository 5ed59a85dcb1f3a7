"""Steering on real slurmctld: 32 racks in 4 groups at 90% load. Needs root; takes 17 minutes.

    nice -n -10 python benchmarks/steering.py OUT [--seeds 1 2 3 4] [--seconds 840]
    python benchmarks/steering.py --report OUT [OUT...]

Every design and seed has a controller of its own, and they all run at once. Several OUT folders
are reported as repeats. OUT must be under /tmp, which is all that the labs share with the machine.
"""

import argparse
import json
import math
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from rackwise.formats.clusters import load_cluster
from rackwise.model.hostlist import expand_hosts
from rackwise.model.policy import BUILT_IN_POLICIES
from rackwise.model.settings import SchedulerSettings
from rackwise.model.workload import Workload
from rackwise.slurm.deployment import Choices, plan_deployment
from rackwise.slurm.rollout import export
from rackwise.slurm.site_conf import SiteConf

HERE = Path(__file__).resolve().parent
CLUSTER = load_cluster("gb200:32")
SIZES = {1: 20, 2: 15, 4: 15, 8: 15, 16: 14, 32: 11, 64: 7, 128: 3}  # nodes, and % of jobs
LOAD, LARGE, SEGMENT, WARM_UP = 0.9, 32, 16, 0.1

RULES, COMPACT = BUILT_IN_POLICIES["block-rules"], BUILT_IN_POLICIES["compact"]
CONSOLIDATING = (replace(RULES.rules[0], consolidate=True), *RULES.rules[1:])
DESIGNS = {
    "unsteered": RULES,
    "filter": COMPACT,
    "service": COMPACT,
    "consolidate": replace(RULES, name="consolidate", block_sizes=(18, 144), rules=CONSOLIDATING),
}
# A lab job's end does not wake the main scheduler, so it runs every second instead.
SETTINGS = SchedulerSettings(bf_interval=2, bf_resolution=1, sched_interval=1)
SLURM_CONF = """\
SchedulerParameters=bf_interval=2,bf_resolution=1,sched_interval=1,batch_sched_delay=0,bf_continue
PriorityType=priority/basic
DebugFlags=Hetjob
SlurmctldDebug=verbose
NodeName=n[001-576] CPUs=144 State=EXTERNAL
PartitionName=gb200 Nodes=ALL Default=YES OverSubscribe=EXCLUSIVE
"""


def make_jobs(seed, seconds):
    """Jobs of 30 to 90 s, with limits up to twice that, until they offer the load."""
    rng, jobs, work = random.Random(seed), [], LOAD * len(CLUSTER.nodes) * seconds
    while work > 0:
        nodes, runtime = rng.choices(list(SIZES), SIZES.values())[0], rng.uniform(30, 90)
        limit = 60 * math.ceil((runtime * rng.uniform(1.1, 2) + 3) / 60)
        due = rng.uniform(0, seconds)
        jobs.append({"due": due, "nodes": nodes, "runtime": runtime, "limit": limit})
        work -= nodes * runtime
    return sorted(jobs, key=lambda job: job["due"])


def start_lab(folder, design, jobs):
    etc = folder / "etc"
    etc.mkdir(parents=True)
    (etc / "slurm.conf").write_text(SLURM_CONF)
    (folder / "jobs.json").write_text(json.dumps(jobs))
    site, choices = SiteConf.read(etc), Choices(allow_splitting=True, run_dir=folder / "run")
    deployment = plan_deployment(CLUSTER, DESIGNS[design], site, choices)
    export(deployment, etc)
    for path, text in site.edited({}, move_nodes=DESIGNS[design] is COMPACT).items():
        path.write_text(text)
    replay = [HERE / "steering_replay.py", folder / "jobs.json", folder / "result.json"]
    service = [sys.executable, "-m", "rackwise", "slurm", "steer", "--apply", "--json"]
    service = [*service, "--run-dir", folder / "run"] if design == "service" else []
    lab = [HERE.parent / "tests/lab/slurm-lab", "run", etc, sys.executable]
    return subprocess.Popen([*lab, *replay, *service], cwd="/tmp")


def simulated(design, jobs):
    from rackwise.study.simulation import simulate

    columns = {name: [job[name] for job in jobs] for name in ("nodes", "runtime", "limit")}
    workload = Workload.of([job["due"] for job in jobs], **columns)
    result = simulate(replace(CLUSTER, settings=SETTINGS), workload, DESIGNS[design])
    return result.jobs.to_dicts()


def groups_of(nodes):
    return [CLUSTER.tiers[0][CLUSTER.rack_of[node]] for node in nodes]


def fewest_groups(size, free):
    """The groups that it takes to hold whole segments of a large job."""
    rooms = [0] * len(set(CLUSTER.tiers[0]))
    for rack, group in zip(CLUSTER.racks, CLUSTER.tiers[0], strict=True):
        rooms[group] += len(free.intersection(rack.nodes)) // SEGMENT * SEGMENT
    rooms.sort(reverse=True)
    return next(k for k in range(1, len(rooms) + 1) if sum(rooms[:k]) >= size or k == len(rooms))


def measure(jobs):
    """The same figures for a real run and a simulated one."""
    assert all(job.get("start") is not None for job in jobs), "a job never started"
    everything, last = set(CLUSTER.node_by_name), max(job["submit"] for job in jobs)
    for job in jobs:
        job.setdefault("end", job["start"] + job.get("runtime", 0))
        job["held"] = expand_hosts(job["nodelist"])
        job["work"] = job["nodes"] * max(
            0, min(job["end"], last) - max(job["start"], WARM_UP * last)
        )
    large = [job for job in jobs if job["nodes"] >= LARGE]
    for job in large:
        others = (j for j in jobs if j is not job and j["start"] <= job["start"] < j["end"])
        free = everything.difference(*(other["held"] for other in others))
        job["groups"] = len(set(groups_of(job["held"])))
        job["fewest"] = job["groups"] <= fewest_groups(job["nodes"], free)
    spreads = [job["groups"] / fewest_groups(job["nodes"], everything) for job in large]
    return {
        "spread": fmean(spreads, [job["work"] for job in large]),
        "fewest": 100 * fmean(job["fewest"] for job in large),
        "occupancy": 100 * sum(j["work"] for j in jobs) / (len(everything) * last * (1 - WARM_UP)),
        "wait": fmean(job["start"] - job["submit"] for job in jobs),
        "wait large": fmean(job["start"] - job["submit"] for job in large),
        "wait small": fmean(j["start"] - j["submit"] for j in jobs if j["nodes"] < LARGE),
    }


def print_row(name, runs, updates=""):
    means = "".join(f"{fmean(run[key] for run in runs):12.2f}" for key in runs[0])
    each = " ".join(f"{run['spread']:.2f}" for run in runs)
    print(f"{name:24}{means}{updates:>12}   {each}")


def report(folders):
    titles = ("spread", "fewest, %", "occupancy", "wait, s", "large", "small", "updates")
    print(f"{'':24}{''.join(f'{title:>12}' for title in titles)}   spread of each run")
    late = []
    for design in DESIGNS:
        files = [file for out in folders for file in sorted(out.glob(f"{design}-*/result.json"))]
        if not (results := [json.loads(file.read_text()) for file in files]):
            continue
        for job in (job for result in results for job in result["jobs"]):
            late.append(job["submit"] - job["due"])
            late += [job["end"] - job["start"] - job["runtime"]] if "end" in job else []
        updates = fmean((r["service"] or {}).get("updates", 0) / len(r["jobs"]) for r in results)
        print_row(design, [measure(result["jobs"]) for result in results], f"{updates:.2f}")
        if design != "filter":
            seeds = {file.parent.name: r["jobs"] for file, r in zip(files, results, strict=True)}
            print_row("  simulated", [measure(simulated(design, jobs)) for jobs in seeds.values()])
    late.sort()
    print(
        f"Submissions and ends were late by {fmean(late):.2f} s on average, "
        f"{late[len(late) * 99 // 100]:.2f} s at the 99th percentile and {late[-1]:.2f} s at worst."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4])
    parser.add_argument("--seconds", type=int, default=840)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--report", action="store_true", help="only report earlier runs")
    options = parser.parse_args()
    if not options.report:
        labs = [
            start_lab(options.out[0] / f"{design}-{seed}", design, make_jobs(seed, options.seconds))
            for design in options.designs
            for seed in options.seeds
        ]
        if any([lab.wait() for lab in labs]):  # noqa: C419 (wait for them all)
            sys.exit("a lab failed")
    report(options.out)


if __name__ == "__main__":
    main()
