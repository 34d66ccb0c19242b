import argparse
import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import stations
from benchmarks.race import report
from benchmarks.race.live import Day, many_cameras
from benchmarks.race.material import FRAMES, simulated_set, write_panned
from benchmarks.race.models import SETS, Job, make_all
from benchmarks.race.processes import CORES
from benchmarks.race.same_job import same_job, same_network
from edgekit.engines.cpu import cpu_platform
from edgekit.engines.cpu_overflow import overflows

TOP = Path(__file__).parents[2]
PARTS = "same_job", "same_network", "stations", "working_day", "cameras"
# Seconds between keyframes, and one frame in how many is wanted.
DAYS = (1, 2), (1, 5), (2, 2), (2, 5)

parser = argparse.ArgumentParser(description="edgekit against Ultralytics, side by side.")
parser.add_argument(
    "parts",
    nargs="*",
    metavar="PART",
    help=f"Of {', '.join(PARTS)}. With none, all run, and real data rewrites the docs.",
)
parser.add_argument("--json", type=Path, help="Also write the figures here, after each part.")
parser.add_argument("--minutes", type=float, default=3, help="Of training for each model.")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--data", type=Path, default=os.environ.get("EDGEKIT_DATA", TOP.parent / "shared/data"))
parser.add_argument(
    "--work", type=Path, default=TOP / "build/bench", help="Keeps models and clips for the next run."
)
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)}")

data, work = options.data.resolve(), options.work.resolve()
if simulated := not all((data / name).is_dir() for name in SETS.values()):
    print(f"{data} lacks one of {', '.join(SETS.values())}, so the simulator's animals stand in.")
    work /= "simulated"
jobs = {
    task: Job(
        task,
        simulated_set(task, work / f"{task}-data") if simulated else data / name,
        work / f"{task}-{options.minutes:g}",
        options.minutes,
    )
    for task, name in SETS.items()
}


def clip(task, frames=FRAMES):
    if not (path := work / f"{task}-{frames}.mp4").exists():
        write_panned(jobs[task].dataset, path, frames)
    return path


def working_day():
    day = Day(work)
    days = [day.compare(jobs["detect"], *settings) for settings in DAYS]
    return {"days": days, "held": day.hold(*DAYS[0], int(0.7 * days[0]["edgekit_cameras"]))}


measures = {
    "same_job": lambda: {
        task: same_job(job, clip(task), options.rounds) | {"accuracy": job.accuracy()}
        for task, job in jobs.items()
    },
    "same_network": lambda: same_network(jobs["detect"], clip("detect"), options.rounds),
    "stations": stations.measure,
    "working_day": working_day,
    "cameras": lambda: many_cameras(jobs["detect"].bundle(), clip("detect"), clip("detect", FRAMES // 4)),
}
kind = platform.machine() + ", no VNNI" * overflows()
figures = {
    "hardware": f"{len(CORES)} cores of {cpu_platform().partition('|')[2]} ({kind})",
    "ultralytics": version("ultralytics-opencv-headless"),
    "openvino": version("openvino"),
    "simulated": simulated,
    "minutes": options.minutes,
    "rounds": options.rounds,
}
print(f"{report.heading(figures)}\n\nTraining what {work} lacks...", flush=True)
make_all(jobs.values())
for part in options.parts or PARTS:
    figures[part] = measures[part]()
    print(f"\n{report.TABLES[part](figures[part])}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(report.summary(figures), indent=2))
if not (options.parts or simulated):
    report.write_docs(figures, TOP / "docs")
