"""A live Slurm's recent jobs."""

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
