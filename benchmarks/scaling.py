"""Each command on a usual input and on ten times as much: python -m benchmarks.scaling FOLDER [CASE...]

It prints the CPU seconds and peak memory of the whole process. The inputs are SIMULATED and stay in FOLDER.
Run it on one core, since threads that wait for work count as busy.
"""

import json
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.page import fill, queries_ms
from edgekit.cli import main as commands
from edgekit.clips import write_clip
from edgekit.demo import MODELS
from edgekit.edge.store import STORE_FILE, Store
from edgekit.simulator import gait, parlour, walkway
from edgekit.simulator.recording import write_coco, write_dataset
from tests.helpers import EDGEKIT, write_site
from tests.served import served

# The usual input: labelled frames, frames of a clip, tables of a walk, and animals with a year of records.
FRAMES, CLIP_FRAMES, TABLES, ANIMALS = 300, 250, 100, 50
_DRAWN = 60
_TRAIN = "train masks --from-scratch --backbone mobilenetv4_conv_small -o out"
# In the order in which they need each other.
CASES = {
    "check-masks": "data check masks",
    "check-keypoints": "data check keypoints",
    "train-step": f"{_TRAIN} --minutes 0.0001",
    "train-epoch": f"{_TRAIN} --epochs 1",
    "export-masks": f"export '{MODELS['udder']}' --int8 --data masks -o masks.ekb",
    "export-keypoints": f"export '{MODELS['gait']}' --int8 --data keypoints -o keypoints.ekb",
    "eval-masks": "eval ../1/masks.ekb --data masks --split all",
    "eval-keypoints": "eval ../1/keypoints.ekb --data keypoints --split all",
    "predict-stills": "predict ../1/masks.ekb masks/images",
    "predict-clip": "predict ../1/keypoints.ekb walks.mp4",
    "gait": "gait tables/*.csv",
    "events": "events site.yaml",
    "events-animal": "events site.yaml --animal 7",
    "events-recent": "events site.yaml --since $(date +%F)",
    "run": "run site.yaml",
}
# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1], shell=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(done.returncode)
"""


def cost(arguments, folder):
    """CPU seconds and MB."""
    line = f"{shlex.join(EDGEKIT)} {arguments}"
    done = subprocess.run(
        [sys.executable, "-c", _METER, line], cwd=folder, capture_output=True, text=True, check=False
    )
    assert not done.returncode, done.stderr
    return tuple(map(float, done.stdout.split()))


def make(folder, drawn, times):
    """The frames are links to those that were `drawn`."""
    coco = json.loads((drawn / "labels.json").read_text())
    images, annotations = [], []
    for index in range(FRAMES * times):
        name, twin = f"{index:05}.png", index % _DRAWN
        for source, target in {"images": "masks/images", "masks": "masks/masks", ".": "keypoints"}.items():
            (folder / target).mkdir(parents=True, exist_ok=True)
            (folder / target / name).hardlink_to(drawn / source / f"{twin:05}.png")
        images.append(coco["images"][twin] | {"id": index, "file_name": name})
        annotations += [one | {"image_id": index} for one in coco["annotations"] if one["image_id"] == twin]
    annotations = [one | {"id": number} for number, one in enumerate(annotations)]
    (folder / "keypoints/labels.json").write_text(
        json.dumps(coco | {"images": images, "annotations": annotations})
    )

    scene = walkway.Walkway(1, seed=0)
    write_clip(
        folder / "walks.mp4", islice(cycle(scene.footage("gait", 25).frames()), CLIP_FRAMES * times), 25
    )
    walk = [found.keypoints[0].ravel() for found in map(gait.label, scene.figures(25)) if len(found)]
    head = ",".join(f"{name}_{axis}" for name in gait.SCHEMA.keypoints for axis in ("x", "y", "score"))
    rows = np.column_stack([np.arange(len(walk)), walk])
    np.savetxt(folder / "walk.csv", rows, "%g", ",", header=f"frame,{head}", comments="")
    for name in ("tables", "state"):
        (folder / name).mkdir()
    for index in range(TABLES * times):
        (folder / f"tables/{index}.csv").hardlink_to(folder / "walk.csv")

    with closing(Store(folder / "state" / STORE_FILE)) as store:
        store.open()
        fill(store, ANIMALS * times, days=365, metrics_days=3 * times)
    write_site(folder, folder.with_name("1") / "masks.ekb", {"parlour": drawn / "images/00000.png"})


def main(root, chosen):
    folders = {times: root / str(times) for times in (1, 10)}
    if not (drawn := root / "drawn").exists():
        write_dataset(drawn, parlour.stills(_DRAWN, seed=1))
        write_coco(drawn, gait.stills(_DRAWN, seed=1), gait.SCHEMA)
        for times, folder in folders.items():
            make(folder, drawn, times)
    for case in chosen or ["help", *CASES, "page"]:
        if case == "help":
            slowest = max((*cost(f"{name} --help", root), name) for name in ["", *commands.commands])
            print("help: at most {:.2f} s, {:.0f} MB ({})".format(*slowest), flush=True)
        elif case == "page":
            for times, folder in folders.items():
                (folder / "page").mkdir(exist_ok=True)
                if not (state := folder / "page/state").exists():
                    state.symlink_to(folder / "state")
                with served(folder / "page") as device:
                    print(f"page, {ANIMALS * times} animals, ms: {queries_ms(device)}", flush=True)
        else:
            (small_s, small_mb), (large_s, large_mb) = (
                cost(CASES[case], folder) for folder in folders.values()
            )
            print(
                f"{case}: {small_s:.2f} s, {small_mb:.0f} MB; tenfold {large_s:.2f} s, {large_mb:.0f} MB",
                flush=True,
            )
            for folder in folders.values():
                shutil.rmtree(folder / "out", ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
