"""The pasture station against SIMULATED herds: python -m benchmarks.pasture [SEED...]"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from edgekit import load
from edgekit.clips import write_clip
from edgekit.datasets import Instances
from edgekit.demo.farm import SCENES
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.stations.pasture import PastureSettings
from edgekit.edge.stations.tracker import Tracker
from edgekit.simulator import pasture
from edgekit.tasks import ModelSpec
from edgekit.tasks.base import MIN_SCORE
from edgekit.tasks.detect import overlaps
from edgekit.tasks.prepare import Fit
from tests.helpers import edgekit, write_site

SPEC = ModelSpec(task="detect", classes=("background", "goat", "dog"), width=320, height=192, channels=4)
GOATS = 8
# Frames a second, and the share of them that is lost.
RATES = [(25, 0), (15, 0), (10, 0), (25, 0.2)]


def through_the_service(folder, bundle, footage, lost=0):
    """The herd's measures and each track's, from `edgekit run` on an H.264 clip."""
    write_clip(folder / "clip.mp4", footage.frames(), footage.fps)
    losing = f"gst:filesrc location=clip.mp4 ! qtdemux ! avdec_h264 ! identity drop-probability={lost}"
    camera = {"station": footage.station, "precision": "int8"}
    site = write_site(folder, bundle, {"paddock": losing if lost else "clip.mp4"}, camera=camera)
    records = [json.loads(line) for line in edgekit("run", site, cwd=folder).stdout.splitlines()]
    (herd,) = (record for record in records if record["kind"] == "herd")
    assert herd["model"]["precision"] == "int8" and herd["quality"]["usable"]
    return herd["measures"], [record["measures"] for record in records if record["kind"] == "pasture"]


def paired(tracks, truth):
    """Each goat with the track that ends nearest to it."""
    found, true = (np.array([[each["x_m"], each["y_m"]] for each in side]) for side in (tracks, truth))
    rows, columns = linear_sum_assignment(np.linalg.norm(true[:, None] - found, axis=2))
    return [(truth[row], tracks[column]) for row, column in zip(rows, columns, strict=True)]


def identity_f1(frames, fps):
    """IDF1 of edgekit's tracker and of `trackers`' ByteTrack. `frames` are true and detected boxes."""
    import supervision
    import trackers
    from trackers.eval import compute_identity_metrics

    ours = Tracker(MIN_SCORE, lost_s=60)
    theirs = trackers.ByteTrackTracker(
        frame_rate=fps, track_activation_threshold=MIN_SCORE, high_conf_det_threshold=MIN_SCORE
    )
    sides = [], []
    for index, (true, found) in enumerate(frames):
        ids = ours.update(found, index / fps)
        sides[0].append((np.arange(len(true)), ids[ids > 0], overlaps(true, found[ids > 0])))
        tracked = theirs.update(supervision.Detections(found.boxes, confidence=found.scores))
        tracked = tracked[tracked.tracker_id >= 0]
        sides[1].append((np.arange(len(true)), tracked.tracker_id, overlaps(true, goats(tracked.xyxy))))
    return [compute_identity_metrics(*map(list, zip(*side, strict=True)))["IDF1"] for side in sides]


def goats(boxes, scores=0.8):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    ones = np.ones(len(boxes), np.float32)
    return Instances(boxes, ones.astype(np.int64), np.zeros((len(boxes), 0, 3), np.float32), ones * scores)


def frame_at(time_s, size=pasture.SIZE, image=None):
    return Frame(np.empty(0), Fit.of(size, SPEC.size), time_s, 1e9 + time_s, 0, image)


def _row(folder, bundle, seeds, fps, lost):
    herds, pairs, tracks, crossed = [], [], 0, np.zeros(2, int)
    for seed in seeds:
        footage = pasture.footage(GOATS, seed, fps)
        herd, found = through_the_service(folder, bundle, footage, lost)
        herds.append(herd["distance_m"] / sum(goat["distance_m"] for goat in footage.truth) - 1)
        pairs += paired(found, footage.truth)
        tracks += herd["tracks"]
        crossed += [
            sum(each["line_middle_in"] + each["line_middle_out"] for each in side)
            for side in ([herd], footage.truth)
        ]
    true_m, got_m = np.array([[each["distance_m"] for each in pair] for pair in pairs]).T
    rested, true_m, got_m = got_m[true_m == 0].max(), true_m[true_m > 0], got_m[true_m > 0]
    walked = abs(got_m / true_m - 1)
    off = {
        key: np.median([abs(got[key] - true[key]) for true, got in pairs])
        for key in ("x_m", "y_m", "activity", "zone_trough_s")
    }
    print(
        f"{fps} fps, {lost:.0%} lost: herd distance {min(herds):+.1%} to {max(herds):+.1%}; "
        f"a goat's is off by {np.median(walked):.1%} (at worst {abs(got_m - true_m).max():.2f} m), "
        f"{(walked <= 0.1).sum()} of {len(walked)} within 10%, "
        f"and the rest walked {true_m[walked > 0.1].round(1)} m; resting at most {rested} m; "
        f"{tracks} tracks for {GOATS * len(seeds)} goats; {crossed[0]} of {crossed[1]} crossings; "
        "median errors: " + ", ".join(f"{key} {error:.2f}" for key, error in off.items()),
        flush=True,
    )


def main(seeds):
    with tempfile.TemporaryDirectory() as name:
        bundle = SCENES["pasture"].export(Path(name, "pasture.ekb"))
        for fps, lost in RATES:
            _row(Path(name), bundle, seeds, fps, lost)
        model, floor = load(bundle), PastureSettings.decode_from
        herds = (pasture.Herd(pasture.MAX_GOATS, seed).frames(10) for seed in seeds)
        scores = [
            identity_f1(((true, model.predict(rgb, floor)) for rgb, true in herd), 10) for herd in herds
        ]
        print("IDF1: edgekit {:.3f}, trackers {:.3f}".format(*np.mean(scores, axis=0)))


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or range(200, 205))
