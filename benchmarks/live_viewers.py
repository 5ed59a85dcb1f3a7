"""Viewers and a scraper against `rackwise serve`, through a controller restart; see live.py.

A viewer makes the requests that the page makes, at the page's rate, on a connection of its own.
"""

import os
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import quantiles

import httpx

VIEWERS, SCRAPE_SECONDS, OUTAGE_SECONDS = 50, 15, 45


class Audience:
    def __init__(self, url):
        self.url, self.stop = url, threading.Event()
        self.latencies, self.errors = [], []
        self.seen = {}  # for each viewer and the scraper, its runs of "fresh" and "stale"

    def get(self, client, path):
        began = time.monotonic()
        response = client.get(path).raise_for_status()
        self.latencies.append(time.monotonic() - began)
        return response

    def note(self, who, stale):
        runs, state = self.seen.setdefault(who, []), "stale" if stale else "fresh"
        if runs[-1:] != [state]:
            runs.append(state)

    def view(self, client, number):
        for asset in re.findall(r'"(live/[\w.]+)"', self.get(client, "/").text):
            self.get(client, asset)
        version = None
        while True:
            state = self.get(client, "live/state").json()
            if state["version"] != version:
                assert len(self.get(client, "live/reading").json()["racks"]) == 278
            version = state["version"]
            self.note(number, state["stale"])
            yield min(max(state["interval"] / 2, 0.5), 5)  # as in page.js

    def scrape(self, client, _number):
        while True:
            text = self.get(client, "metrics").text
            stale = "rackwise_snapshot_stale 1.0" in text
            assert stale or "rackwise_whole_racks " in text
            self.note("scraper", stale)
            yield SCRAPE_SECONDS

    def attend(self, role, number):
        time.sleep(number * 5 / VIEWERS)
        with httpx.Client(base_url=self.url, timeout=20, trust_env=False) as client:
            while not self.stop.is_set():
                try:
                    for pause in role(client, number):
                        if self.stop.wait(pause):
                            return
                except (httpx.HTTPError, AssertionError, ValueError) as error:
                    self.errors.append(repr(error))
                    self.stop.wait(2)


@contextmanager
def server(rackwise):
    command = [*rackwise, "serve", "--cluster", "live", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(m[0] for line in process.stderr if (m := re.search(r"http://\S+", line)))
            while httpx.get(f"{url}/live/state", trust_env=False, timeout=20).json()["stale"]:
                time.sleep(1)
            yield process.pid, url
        finally:
            process.terminate()
            print(f"The server's log:\n{process.stderr.read()}")


def usage(pid):
    """Resident MB and CPU seconds."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])
    return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 2**20, ticks / os.sysconf("SC_CLK_TCK")


def restart_controller():
    subprocess.run(["scontrol", "shutdown"], check=True)
    time.sleep(OUTAGE_SECONDS)
    subprocess.Popen(["slurmctld", "-D"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def watch(rackwise, seconds):
    with server(rackwise) as (pid, url):
        audience, samples = Audience(url), [usage(pid)]
        roles = [(audience.scrape, 0), *((audience.view, number) for number in range(VIEWERS))]
        threads = [threading.Thread(target=audience.attend, args=role) for role in roles]
        threads.append(threading.Timer(0.4 * seconds, restart_controller))
        for thread in threads:
            thread.start()
        for _ in range(10):
            time.sleep(seconds / 10)
            samples.append(usage(pid))
        audience.stop.set()
        for thread in threads:
            thread.join()
        metrics = httpx.get(f"{url}/metrics", trust_env=False, timeout=20).text
    cuts, worst = quantiles(audience.latencies, n=100), max(audience.latencies)
    stories = Counter(" > ".join(runs) for runs in audience.seen.values())
    print(f"{len(audience.latencies):,} requests, {len(audience.errors)} errors")
    print(
        f"latency: median {cuts[49]:.3f} s, 99th percentile {cuts[98]:.3f} s, worst {worst:.3f} s"
    )
    print("resident MB at each tenth:", *(f"{memory:.0f}" for memory, _ in samples))
    print(f"server CPU: {(samples[-1][1] - samples[0][1]) / seconds:.1%} of a core")
    print(*re.findall(r"^rackwise_snapshot_\w+_total .*", metrics, re.MULTILINE), sep="\n")
    print("what clients saw:", dict(stories), *audience.errors[:5])
    print(f"load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(bool(audience.errors) or set(stories) != {"fresh > stale > fresh"})
