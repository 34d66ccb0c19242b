"""Starting each side as its users do, and timing it from outside."""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import yaml

CORES = sorted(os.sched_getaffinity(0))
# Results that are not timed, since the peer warms up on its first frames.
_WARM_UP = 50


def edgekit(*arguments):
    return [sys.executable, "-u", "-m", "edgekit", *map(str, arguments)]


def peer(job, **arguments):
    return [sys.executable, "-m", "benchmarks.race.peer", job, json.dumps(arguments, default=str)]


def on(core, command):
    return ["env", "OMP_NUM_THREADS=1", "taskset", "-c", str(core), *command]


def call(command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


@contextmanager
def running(command, stdout=subprocess.DEVNULL):
    with subprocess.Popen(command, stdout=stdout, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def lines_a_second(commands):
    """Of commands that print a line for each frame, over the time in which all of them were at work."""
    with ExitStack() as stack, ThreadPoolExecutor(len(commands)) as pool:
        processes = [stack.enter_context(running(command, subprocess.PIPE)) for command in commands]
        times = list(pool.map(lambda process: [time.monotonic() for _ in process.stdout], processes))
        for process in processes:
            if process.wait():
                call(process.args)  # again, for its message
    start, end = max(each[_WARM_UP] for each in times), min(each[-1] for each in times)
    return sum(start < moment <= end for each in times for moment in each) / (end - start)


def write_site(folder: Path, sources, bundle: Path, station, every_s=60, **camera):
    """All else is as by default: the store, the page, camera health, label samples and accuracy."""
    settings = {"model": str(bundle), "precision": "int8", "station": station, **camera}
    cameras = {f"camera-{at}": {"source": str(source), **settings} for at, source in enumerate(sources)}
    site = {"site": "race", "device": "a", "backend": "cpu", "web": {"port": 0}, "cameras": cameras}
    (folder / "site.yaml").write_text(yaml.safe_dump(site | {"monitor": {"metrics_every_s": every_s}}))
    return folder / "site.yaml"


def stored(folder: Path, kind: str):
    with closing(sqlite3.connect(f"file:{folder}/state/edgekit.db?mode=ro", uri=True)) as store:
        messages = [
            json.loads(text) for (text,) in store.execute("SELECT payload FROM messages ORDER BY seq")
        ]
    return [message for message in messages if message["kind"] == kind]


def spread(values, name="median"):
    return {name: statistics.median(values), "min": min(values), "max": max(values)}
