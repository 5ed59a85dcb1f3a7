"""AccaSim's EASY on a gzipped SWF trace: accasim_easy.py TRACE NODES. Prints CPU seconds."""

import collections.abc
import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

collections.Mapping = collections.abc.Mapping  # AccaSim predates Python 3.10


def with_memory(swf):
    """AccaSim divides by each job's memory, so every job asks for a token amount."""
    rows = (line.split() for line in swf.splitlines() if not line.startswith(";"))
    return "".join(" ".join([*row[:6], "1", *row[7:9], "1", *row[10:]]) + "\n" for row in rows)


def main(trace, nodes):
    from accasim.base.allocator_class import FirstFit
    from accasim.base.scheduler_class import EASYBackfilling
    from accasim.base.simulator_class import Simulator

    system = {
        "groups": {"node": {"core": 1, "mem": 2**30}},
        "resources": {"node": int(nodes)},
        "equivalence": {"processor": {"core": 1}},
        "start_time": 0,
    }
    with tempfile.TemporaryDirectory() as folder:
        jobs, config = Path(folder, "jobs.swf"), Path(folder, "system.json")
        jobs.write_text(with_memory(gzip.decompress(Path(trace).read_bytes()).decode()))
        config.write_text(json.dumps(system))
        scheduler = EASYBackfilling(FirstFit())
        simulator = Simulator(str(jobs), str(config), scheduler, RESULTS_FOLDER_PATH=folder)
        began = time.process_time()
        simulator.start_simulation()
        seconds = time.process_time() - began
        scheduled = len(Path(folder, "sched-jobs.swf").read_text().splitlines())
    print(f"{scheduled} jobs in {seconds:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
