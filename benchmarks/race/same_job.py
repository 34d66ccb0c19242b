"""From a clip to results, with every frame inferred."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.race.material import FRAMES
from benchmarks.race.models import UNGATED
from benchmarks.race.processes import (
    CORES,
    call,
    edgekit,
    lines_a_second,
    on,
    peer,
    spread,
    stored,
    write_site,
)


def fastest_peer(job, clip, **settings):
    """Its name, and a function that times it: the best of one process or one a core, with either head."""
    trials = {}
    for nms in job.heads:
        command = peer("stream", task=job.task, model=job.peer_model(nms), source=clip, **settings)
        head = "" if nms else ", no NMS"
        trials[f"one process{head}"] = [command]
        trials[f"a process a core{head}"] = [on(core, command) for core in CORES]
    rates = {name: lines_a_second(commands) for name, commands in trials.items()}
    best = max(rates, key=rates.get)
    return best, rates, lambda: lines_a_second(trials[best])


def serve(bundle, clips):
    """Each camera's last metrics, from `edgekit run` with a pasture station, which tracks."""
    with tempfile.TemporaryDirectory() as name:
        call(edgekit("run", write_site(Path(name), clips, bundle, {"kind": "pasture"}, every_s=3600)))
        return stored(Path(name), "metrics")


def predict(bundle, clip):
    return lines_a_second([edgekit("predict", bundle, clip, "--precision", "int8", "--backend", "cpu")])


def same_job(job, clip, rounds):
    def ours(start):
        if job.task != "detect":
            return predict(job.bundle(start), clip)
        (metrics,) = serve(job.bundle(start), [clip])
        assert metrics["frames_inferred"] == FRAMES
        return metrics["fps"]

    name, trials, theirs = fastest_peer(job, clip)
    mine, its, pretrained = np.transpose(
        [(ours("scratch"), theirs(), ours("pretrained")) for _ in range(rounds)]
    )
    return {
        **spread(mine / its, "ratio"),
        "edgekit_fps": spread(mine),
        "peer_fps": spread(its),
        "pretrained": {**spread(pretrained / its, "ratio"), "fps": spread(pretrained)},
        "peer": name,
        "peer_trials": trials,
    }


def same_network(job, clip, rounds):
    """The floor is that of the same cores, all decoding and scaling and then all inferring."""
    graph, bundle = job.folder / "yolo.onnx", job.folder / "yolo.ekb"
    if not bundle.exists():
        call(peer("export", weights=job.folder / "run/weights/best.pt", to=graph, format="onnx"))
        call(edgekit("export", graph, *UNGATED, "--data", job.data, "-o", bundle))
    rounds_ms = []
    for _ in range(rounds):
        rates = [_decoding(clip)]
        for model in (job.peer_model(nms=True), bundle):
            rates.append(lines_a_second([on(core, peer("network", model=model)) for core in CORES]))
        rounds_ms.append(1000 * len(CORES) / np.array([*rates, predict(bundle, clip)]))
    decoding, theirs, ours, whole = np.transpose(rounds_ms)
    return {
        **spread((decoding + theirs) / whole, "ratio"),
        "of_own_floor": spread((decoding + ours) / whole),
        "decoding_ms": spread(decoding),
        "peer_network_ms": spread(theirs),
        "edgekit_network_ms": spread(ours),
        "predict_ms": spread(whole),
    }


def _decoding(clip):
    """Frames a second of GStreamer alone, less the time that it takes to start."""
    scaling = "videoscale ! videoconvert dither=none ! video/x-raw,format=RGBA,width=640,height=360"
    elements = f"! qtdemux ! h264parse ! avdec_h264 max-threads=1 ! {scaling} ! fakesink".split()

    def seconds(*limit):
        command, began = (
            ["gst-launch-1.0", "filesrc", f"location={clip}", *elements, *limit],
            time.monotonic(),
        )
        with ThreadPoolExecutor(len(CORES)) as pool:
            list(pool.map(call, [on(core, command) for core in CORES]))
        return time.monotonic() - began

    return len(CORES) * FRAMES / (seconds() - seconds("num-buffers=1"))
