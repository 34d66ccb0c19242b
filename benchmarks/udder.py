"""The udder figures of docs/benchmarks.md that no edgekit command prints.

Run it on an idle machine: python -m benchmarks.udder udder.ekb DATA
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import edgekit
from benchmarks.empty_stalls import empty_stalls
from edgekit.bundle import Bundle
from edgekit.clips import write_clip
from edgekit.datasets import open_dataset
from edgekit.demo.broker import HOST, free_port, mosquitto, subscription
from edgekit.engines.cpu import CpuEngine
from edgekit.tasks.prepare import to_channels

EMPTY_FRAMES, ROUNDS, VISITS, FPS = 300, 5, 40, 25


def spread(values, digits=2):
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def absence(bundle, data):
    model, masked = edgekit.load(bundle), Counter()
    for kind, frame in empty_stalls(data, EMPTY_FRAMES):
        masked[kind] += model.predict(frame).area_px > 0
    for kind, count in masked.items():
        print(f"empty, {kind}: no mask on {EMPTY_FRAMES - count} of {EMPTY_FRAMES}")


def engine_speed(path):
    bundle = Bundle(path)
    frames = bundle.checks("int8")[0].repeat(100, axis=0)

    def milliseconds(engine):
        start = time.perf_counter()
        engine.infer(frames)
        return 1000 * (time.perf_counter() - start) / len(frames)

    for threads in (1, 2):
        engines = [CpuEngine(bundle, precision, threads) for precision in ("float", "int8")]
        # The first round warms up.
        rounds = [[milliseconds(engine) for engine in engines] for _ in range(ROUNDS + 1)][1:]
        full, int8 = zip(*rounds, strict=True)
        ratios = [slow / fast for slow, fast in rounds]
        print(f"{threads} thread(s): FP32 {spread(full)} ms, INT8 {spread(int8)} ms, ratio {spread(ratios)}")


def milkings(data):
    """Each visit is 100 different real frames, followed by 3 s of an empty stall."""
    real = [to_channels(sample.load()[0], 1) for sample in open_dataset(data).split("test")]
    real = [frame for frame in real if frame.shape[:2] == (480, 640)]
    empty = [frame[..., None] for kind, frame in empty_stalls(data, 25) if kind == "mirrored stall"]
    for visit in range(VISITS):
        yield from (real[(visit * 100 + step) % len(real)] for step in range(100))
        yield from (empty[step % len(empty)] for step in range(3 * FPS))


def service_speed(bundle, data):
    """Timed by a subscriber: from the service's `online` to its last record, and for the whole command."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        write_clip(folder / "clip.mp4", milkings(data), FPS)
        camera = {"source": "clip.mp4", "model": str(bundle.resolve()), "station": {"kind": "udder"}}
        site = {
            "site": "bench",
            "device": "a",
            "mqtt": {"host": HOST, "port": port},
            "cameras": {"parlour": camera},
        }
        (folder / "site.yaml").write_text(json.dumps(site))
        running, whole, frames = [], [], VISITS * (100 + 3 * FPS)
        for _ in range(ROUNDS):
            with mosquitto(folder, port), subscription(port) as inbox:
                started, arrivals, payload = time.perf_counter(), [], {}
                command = [sys.executable, "-m", "edgekit", "run", folder / "site.yaml"]
                with subprocess.Popen(command, stderr=subprocess.DEVNULL):
                    while payload.get("state") != "offline":
                        _, payload = inbox.get(timeout=120)
                        arrivals.append((time.perf_counter(), payload))
                whole.append(frames / (time.perf_counter() - started))
            records = [moment for moment, payload in arrivals if payload.get("kind") == "udder"]
            assert len(records) == VISITS
            assert max(payload.get("frames_inferred", 0) for _, payload in arrivals) == frames
            running.append(frames / (records[-1] - arrivals[0][0]))
    print(
        f"{frames} frames, {VISITS} records: {spread(running, 0)} frames/s; whole command {spread(whole, 0)}"
    )


if __name__ == "__main__":
    bundle_path, data_path = map(Path, sys.argv[1:])
    absence(bundle_path, data_path)
    engine_speed(bundle_path)
    service_speed(bundle_path, data_path)
