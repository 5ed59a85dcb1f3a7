"""Live commands and the live page on real slurmctld: 5,004 nodes, 500 pending jobs. Needs root.

    python benchmarks/live.py commands [--save SNAPSHOT]    status and why; about 3 minutes
    python benchmarks/live.py viewers [--seconds 600]       50 viewers and a scraper

The controller keeps Slurm's default scheduler settings, so its backfill is busy half of the time.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
RACKWISE = [sys.executable, "-m", "rackwise"]
NODES, PENDING, DRAINED = 5004, 500, 60
RUNNING_SIZES = {1: 25, 2: 15, 4: 15, 8: 20, 12: 5, 16: 12, 32: 6, 64: 2}  # nodes, and % of jobs
PENDING_SIZES = (16, 16, 18, 32, 32, 64, 128)
SLURM_CONF = f"""\
GresTypes=gpu
NodeName=n[0001-{NODES}] Sockets=2 CoresPerSocket=72 RealMemory=900000 Gres=gpu:4 State=EXTERNAL
PartitionName=gb200 Nodes=ALL Default=YES OverSubscribe=EXCLUSIVE
"""


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def jobs_in(state):
    return output("squeue", "-h", "-t", state, "-S", "i", "-o", "%i").split()


def submit(rng, nodes):
    options = [f"-N{nodes}", f"-t{rng.randint(60, 1440)}", "--gpus-per-node=4"]
    options += ["--segment=16"] if nodes >= 32 else []
    return output("sbatch", "--external", "--parsable", f"-Jtrain-{nodes}n", *options).strip()


def fill(rng):
    """About 90% full, with holes where small jobs have ended, and a long queue of large jobs."""
    drained = ",".join(f"n{n:04}" for n in rng.sample(range(1, NODES + 1), DRAINED))
    output("scontrol", "update", f"NodeName={drained}", "State=DRAIN", "Reason=GPU XID 79")
    sizes = {}
    while sum(sizes.values()) < 0.97 * NODES:
        nodes = rng.choices(list(RUNNING_SIZES), RUNNING_SIZES.values())[0]
        sizes[submit(rng, nodes)] = nodes
    deadline = time.time() + 70
    while len(jobs_in("PD")) > 10 and time.time() < deadline:
        time.sleep(1)
    output("scancel", *(job for job, nodes in sizes.items() if nodes < 12 and rng.random() < 0.25))
    while (missing := PENDING - len(jobs_in("PD"))) > 0:
        output("scontrol", "update", "PartitionName=gb200", "State=DOWN")  # or backfill slows this
        for _ in range(missing):
            submit(rng, rng.choice(PENDING_SIZES))
        output("scontrol", "update", "PartitionName=gb200", "State=UP")
        time.sleep(5)
    while "PartitionDown" in output("squeue", "-h", "-o", "%r"):  # until a scheduler has looked
        time.sleep(2)


def measure(*arguments):
    """Elapsed seconds, CPU seconds and peak MB of one run with an empty cache, and its output."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as out:
        env, began = os.environ | {"HOME": home, "XDG_CACHE_HOME": home}, time.monotonic()
        process = subprocess.Popen([*RACKWISE, *arguments], env=env, stdout=out)
        _, status, usage = os.wait4(process.pid, 0)  # its usage includes Slurm's commands
        process.returncode, elapsed = status, time.monotonic() - began
        assert status == 0, arguments
        out.seek(0)
        return (elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024), out.read()


def commands(rng):
    pending = jobs_in("PD")
    runs = {"status": [], "why": []}
    for job in pending[:: len(pending) // 19][:19] + pending[-1:]:  # from first to last
        time.sleep(rng.uniform(0, 2))  # so that runs fall anywhere in backfill's cycle
        figures, text = measure("why", job, "--json")
        assert json.loads(text)["job"] == job
        runs["why"].append(figures)
        runs["status"].append(measure("status")[0])
    print("command  runs  elapsed s (median, worst)  CPU s (median, worst)  peak MB")
    for name, figures in runs.items():
        elapsed, cpu, memory = zip(*figures, strict=True)
        times = "".join(f"{median(each):14.2f} {max(each):9.2f}" for each in (elapsed, cpu))
        print(f"{name:8} {len(figures):4} {times} {max(memory):12.0f}")
    print(f"load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def in_a_lab():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "slurm.conf").write_text(SLURM_CONF)
        topology = output(*RACKWISE, "topology", "export", "gb200:278", "--to", "yaml")
        Path(folder, "topology.yaml").write_text(topology)
        lab = [HERE.parent / "tests/lab/slurm-lab", "run", folder]
        return subprocess.run([*lab, sys.executable, *sys.argv], check=False).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["commands", "viewers"])
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--save", help="also save the cluster as this snapshot file")
    options = parser.parse_args()
    if "SLURM_LAB_ETC" not in os.environ:
        return in_a_lab()
    fill(rng := random.Random(1))
    print(f"{len(jobs_in('R'))} jobs running, {len(jobs_in('PD'))} pending", flush=True)
    if options.save:
        output(*RACKWISE, "snapshot", "--out", options.save)
    if options.part == "commands":
        return commands(rng)
    from live_viewers import watch

    return watch(RACKWISE, options.seconds)


if __name__ == "__main__":
    sys.exit(main())
