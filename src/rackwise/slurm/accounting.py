"""A live Slurm's recent jobs, and where its configuration is."""

import os
import re
from pathlib import Path

from rackwise.formats.traces.sacct import SACCT_FIELDS
from rackwise.slurm.commands import Runner, SlurmError

_SINCE_25_05 = ",SegmentSize,Exclusive"


def recent_jobs(run: Runner, days: int) -> str:
    """What sacct prints for everyone's jobs."""
    command = ["sacct", "--allusers", "--allocations", "--duplicates", "--parsable2", "--noconvert"]
    command += ["--starttime", f"now-{days}days", "--format"]
    try:
        return run([*command, SACCT_FIELDS])
    except SlurmError as error:
        if "invalid field" not in str(error).lower():
            raise
    return run([*command, SACCT_FIELDS.replace(_SINCE_25_05, "")])


def config_folder(run: Runner) -> Path | None:
    """The folder of the controller's slurm.conf."""
    if path := os.environ.get("SLURM_CONF"):
        return Path(path).parent
    reported = re.search(r"^SLURM_CONF\s*=\s*(\S.*)$", run(["scontrol", "show", "config"]), re.M)
    return Path(reported[1].strip()).parent if reported else None
