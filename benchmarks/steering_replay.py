"""Replay jobs against the lab that this runs in; `steering.py` starts it.

    python steering_replay.py JOBS.json RESULT.json [SERVICE COMMAND...]

Times come from the controller's log. It stops when the last job has started.
"""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

EVENTS = {
    "start": re.compile(r"sched: Allocate JobId=(\d+) NodeList=(\S+)"),
    "backfill": re.compile(r"Started JobId=(\d+) in \S+ on (\S+)"),
    "submit": re.compile(r"_slurm_rpc_submit_batch_job: JobId=(\d+)"),
    "end": re.compile(r"REQUEST_KILL_JOB JobId=(\d+)"),
}
PATIENCE = 600  # seconds after the last submission


def read_event(line, jobs, zero):
    for event, pattern in EVENTS.items():
        if match := pattern.search(line):
            job = jobs[int(match[1]) - 1]
            moment = datetime.fromisoformat(line[1 : line.index("]")]).timestamp() - zero
            if event in ("start", "backfill"):
                job.update(start=moment, nodelist=match[2], backfilled=event == "backfill")
                return int(match[1]), moment + job["runtime"]
            job[event] = moment
    return None


def submit_all(jobs, zero):
    for number, job in enumerate(jobs, 1):
        time.sleep(max(0, zero + job["due"] - time.time()))
        size = [f"-N{job['nodes']}", f"-t{job['limit'] // 60}"]
        done = subprocess.run(["sbatch", "--external", "--parsable", *size], capture_output=True)
        assert done.stdout.strip() == b"%d" % number, done.stderr


def end_all(jobs, zero, log):
    rest, started, ends, cancels = "", 0, {}, []
    while started < len(jobs) and (now := time.time() - zero) < jobs[-1]["due"] + PATIENCE:
        if over := [job for job, end in ends.items() if end <= now]:
            cancels.append(subprocess.Popen(["scancel", *map(str, over)]))
            ends = {job: end for job, end in ends.items() if end > now}
        *lines, rest = (rest + log.read()).split("\n")
        for start in filter(None, (read_event(line, jobs, zero) for line in lines)):
            ends[start[0]] = start[1]
            started += 1
        cancels = [cancel for cancel in cancels if cancel.poll() is None]
        time.sleep(0.05)


def replay(jobs, log):
    """On two threads, so that a slow submission delays no job's end."""
    with ThreadPoolExecutor() as threads:
        submitting = threads.submit(submit_all, jobs, zero := time.time())
        end_all(jobs, zero, log)
        submitting.result()


def main(jobs_file, result_file, *service_command):
    jobs = json.loads(Path(jobs_file).read_text())
    log_file, result = Path(os.environ["SLURM_LAB_LOG"]), Path(result_file)
    with log_file.open() as log, result.with_name("service.log").open("w") as said:
        service = service_command and subprocess.Popen(
            service_command, stdout=subprocess.PIPE, stderr=said
        )
        time.sleep(15)  # for all the labs to start
        replay(jobs, log)
        if service:
            service.terminate()
        reported = json.loads(service.communicate()[0]) if service else None
    result.with_name("slurmctld.log").write_text(log_file.read_text())
    updates = len(re.findall(r"_slurm_rpc_update_job: (?:complete )?JobId", log_file.read_text()))
    result.write_text(json.dumps({"jobs": jobs, "service": reported, "logged_updates": updates}))


if __name__ == "__main__":
    main(*sys.argv[1:])
