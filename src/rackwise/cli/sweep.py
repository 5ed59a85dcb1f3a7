"""`rackwise sweep`."""

from collections import Counter
from itertools import product, starmap
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from rackwise.cli.common import Json, print_json
from rackwise.formats.policy_file import load_policy
from rackwise.formats.sweep_file import SweepFile, beside, load_sweep
from rackwise.formats.text import write_atomically
from rackwise.formats.workload_file import MIXES, load_spec
from rackwise.model.errors import InputError
from rackwise.model.policy import BUILT_IN_POLICIES
from rackwise.model.wording import count
from rackwise.slurm.sources import open_cluster
from rackwise.formats.traces.reader import load_trace
from rackwise.study.results import Options
from rackwise.study.run_store import RunStore
from rackwise.study.sweep import Grid, Setting, run_sweep
from rackwise.views.counter import counter
from rackwise.views.sweep import runs_csv, sweep_json, sweep_report
from rackwise.views.terminal import show, warn

Workers = Annotated[
    int | None,
    Parameter(help="Local simulations at once; by default one a core.", validator=validators.Number(gte=1)),
]
Scheduler = Annotated[
    str | None, Parameter(help="Run on the Dask cluster at this address, such as tcp://HOST:8786.")
]


def run(
    file: Path,
    /,
    *,
    out: Path | None = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Simulate a grid of policies, loads, failure rates and seeds. Run it again to resume.

    Parameters
    ----------
    file
        The sweep's YAML file.
    out
        The folder for result.json, runs.csv and finished runs. By default NAME-results,
        after the file, in the current folder.
    """
    grid = _grid(file, load_sweep(file))
    out = out or Path(f"{file.stem}-results")
    if scheduler:
        warn(f"Sending runs to {scheduler}. They wait there until it has workers.")
    with counter("runs") as progress:
        sweep = run_sweep(
            grid, RunStore(out / "runs"), scheduler=scheduler, workers=workers, progress=progress
        )
    result = sweep_json(sweep)
    write_atomically(out / "result.json", dumps(result, indent=2, allow_nan=False) + "\n")
    write_atomically(out / "runs.csv", runs_csv(sweep))
    if json:
        print_json(result)
    else:
        show(*sweep_report(sweep))
    warn(f"{count(len(sweep.runs), 'run')}, {sweep.reused:,} of them reused. Results are in {out}")


def _grid(file: Path, sweep: SweepFile) -> Grid:
    policies = tuple(load_policy(beside(file, name, BUILT_IN_POLICIES)) for name in sweep.policies)
    name, uses = Counter(policy.name for policy in policies).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{file}: {uses} policies are named {name!r}; give each its own name")
    cluster = open_cluster(beside(file, sweep.cluster, ["live"]), sweep.topology)
    if sweep.partition and (cluster.partitions or not sweep.trace):
        cluster = cluster.partition(sweep.partition)
    jobs = (
        load_trace(
            file.parent / Path(sweep.trace).expanduser(),
            partition=sweep.partition,
            fields=sweep.fields,
            cpus_per_node=sweep.cpus_per_node,
        )
        if sweep.trace
        else load_spec(beside(file, sweep.workload or "default", MIXES))
    )
    axes = product(sweep.loads, sweep.down_shares, sweep.failure_rates, sweep.slowdowns)
    options = Options(backfill=sweep.backfill, backfill_depth=sweep.backfill_depth)
    return Grid(cluster, jobs, policies, tuple(starmap(Setting, axes)), tuple(sweep.seeds), options)
