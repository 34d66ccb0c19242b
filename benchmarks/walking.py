"""The lane and gait stations through `edgekit run`, on simulated clips with the demo's INT8 models.

python -m benchmarks.walking FOLDER [PASSAGES [SEED]]
"""

import json
import sys
from pathlib import Path

import numpy as np

from edgekit.clips import H264, write_clip
from edgekit.demo.farm import SCENES
from tests.helpers import edgekit, write_site

# Frames a second, and the share of them that is lost.
RATES = ((25, 0), (15, 0), (10, 0), (25, 0.2), (10, 0.2))
# The errors of such measures are differences, and those of the rest are shares.
NEAR_ZERO = ("tracking", "arch", "head", "asymmetry", "risk")


def run(folder, bundle, footage, lost=0.0):
    """The records that the service prints."""
    folder.mkdir(parents=True)
    encoder = f"identity drop-probability={lost} ! {H264}"
    write_clip(folder / "clip.mp4", footage.frames(), footage.fps, encoder)
    site = write_site(
        folder, bundle, {"lane": "clip.mp4"}, camera={"station": footage.station, "precision": "int8"}
    )
    lines = edgekit("run", site).stdout.splitlines()
    return [record for record in map(json.loads, lines) if record["kind"] == footage.station["kind"]]


def worst_errors(measured, expected):
    """For each number that both have. A measure that is missing gives NaN."""
    errors = {}
    for key in measured[0].keys() & expected[0].keys() - {"direction", "frames", "frames_per_stride"}:
        ours, theirs = (np.array([each[key] for each in side], float) for side in (measured, expected))
        if np.isfinite(theirs).any():
            errors[key] = round(
                float(np.max(abs(ours - theirs) / (1 if any(word in key for word in NEAR_ZERO) else theirs))),
                4,
            )
    return dict(sorted(errors.items()))


def main(folder, count=8, seed=200):
    for kind in ("lane", "gait"):
        bundle, first = SCENES[kind].export(folder / f"{kind}.ekb"), None
        for fps, lost in RATES:
            footage = SCENES[kind].footage(count, seed, fps)
            records = run(folder / f"{kind}-{seed}-{fps}-{lost}", bundle, footage, lost)
            measures = [record["measures"] for record in records]
            usable = sum(record["quality"]["usable"] for record in records)
            print(
                f"{kind}, {fps} frames/s, {lost:.0%} lost: {len(records)} records of {count}, {usable} usable"
            )
            if len(records) == count:
                first = first or measures
                print("  worst against the truth:", worst_errors(measures, footage.truth))
                print("  worst against the first:", worst_errors(measures, first), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
