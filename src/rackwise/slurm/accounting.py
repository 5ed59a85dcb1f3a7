"""A live Slurm's recent jobs, and where its configuration is."""

import os
import re
from pathlib import Path

from rackwise.slurm.commands import Runner, SlurmError

_FIELDS = (
    "JobID,Partition,State,Submit,Eligible,Start,End,Timelimit,NNodes,ReqTRES,AllocTRES,NodeList"
)
_SINCE_25_05 = "SegmentSize,Exclusive"


def recent_jobs(run: Runner, days: int) -> str:
    """What sacct prints for everyone's jobs. It has no job names and no users."""
    command = ["sacct", "--allusers", "--allocations", "--parsable2", f"--starttime=now-{days}days"]
    try:
        return run([*command, f"--format={_FIELDS},{_SINCE_25_05}"])
    except SlurmError as error:
        if "invalid field" not in str(error).lower():
            raise
    return run([*command, f"--format={_FIELDS}"])


def config_folder(run: Runner) -> Path | None:
    """The folder of the controller's slurm.conf."""
    if path := os.environ.get("SLURM_CONF"):
        return Path(path).parent
    reported = re.search(r"^SLURM_CONF\s*=\s*(\S.*)$", run(["scontrol", "show", "config"]), re.M)
    return Path(reported[1].strip()).parent if reported else None
