"""Camera faults and a soak, on the real service and RTSP servers: python -m benchmarks.cameras faults|soak"""

import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path

import click
import cv2
import numpy as np
import psutil

from edgekit.clips import h264, write_clip
from edgekit.demo.broker import free_port, mosquitto
from edgekit.demo.farm import SCENES
from edgekit.simulator import parlour
from tests.helpers import background, stored, wait_for, write_site

FPS = 5
SIZES = (320, 240), (256, 144)
# `hang` freezes the camera and then replaces it, as a watchdog in the camera would.
FAULTS = "kill", "freeze", "resize", "hang"
_SMALL_H264 = h264("speed-preset=ultrafast key-int-max=10 bitrate=60")


def write_clips(folder: Path, seconds: float, sizes=SIZES) -> list[Path]:
    """Simulated milkings, small and slow."""
    frames = [frame for frame, _ in islice(parlour.milkings(2, seed=4), 0, None, parlour.FPS // FPS)]
    for size in sizes:
        small = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]
        write_clip(folder / f"{size[0]}.mp4", islice(cycle(small), round(seconds * FPS)), FPS, _SMALL_H264)
    return [folder / f"{size[0]}.mp4" for size in sizes]


class Camera:
    """An RTSP server in a process of its own."""

    def __init__(self, name: str, clips: list[Path], log: Path) -> None:
        self.name, self._clips, self._log, self._port = name, list(clips), log, free_port()
        self.url = f"rtsp://127.0.0.1:{self._port}/stream"
        self._start()

    def connections(self) -> int:
        return self._log.read_text().count(f"{self.name}: receiving")

    def fail(self, fault: str, away_s: float) -> float:
        """Stay away for `away_s` after the service has noticed. Return the seconds from return to a frame."""
        before, warning = self.connections(), f"Warning: {self.name}: rtsp"
        warnings = self._log.read_text().count(warning)
        self._process.send_signal(signal.SIGSTOP if fault in ("freeze", "hang") else signal.SIGKILL)
        wait_for(lambda: self._log.read_text().count(warning) > warnings)
        time.sleep(away_s)
        if fault == "freeze":
            self._process.send_signal(signal.SIGCONT)
        else:
            self.close()
            if fault == "resize":
                self._clips.reverse()
            self._start()
        returned = time.monotonic()
        wait_for(lambda: self.connections() > before)
        return time.monotonic() - returned

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _start(self) -> None:
        command = [sys.executable, "-m", "tests.rtsp_server", self._clips[0], str(self._port), "h264"]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1])
        assert self._process.stdout.readline() == b"ready\n"


@contextmanager
def barn(folder: Path, bundle: Path, clips: list[Path], count: int) -> Iterator[tuple[psutil.Process, list]]:
    """The service with default settings, a broker, and cameras that have all connected."""
    log, port = folder / "log", free_port()
    with ExitStack() as stack:
        cameras = []
        for index in range(count):
            cameras.append(Camera(f"camera{index}", clips, log))
            stack.callback(cameras[-1].close)
        site = write_site(folder, bundle, {camera.name: camera.url for camera in cameras}, port)
        stack.enter_context(mosquitto(folder, port))
        service = stack.enter_context(background("run", site, log=log))
        wait_for(lambda: all(camera.connections() for camera in cameras))
        try:
            yield psutil.Process(service.pid), cameras
        except AssertionError:
            print(f"The service's status is {service.poll()}.", log.read_text()[-9000:], file=sys.stderr)
            raise
        service.terminate()
        assert service.wait(30) == 0
    assert "Restarting the process" not in log.read_text()


def usage(service: psutil.Process) -> list[float]:
    """The kernel may drop mapped files from the resident set and so hide a leak, but not from the heap."""
    memory = service.memory_info()
    sizes = memory.rss, memory.rss - memory.shared
    return [service.num_threads(), service.num_fds(), *(round(size / 2**20, 1) for size in sizes)]


def trend(samples: list[list[float]]) -> dict[str, list[float]]:
    """The first, highest and last of each."""
    columns = zip(("threads", "descriptors", "rss_mib", "heap_mib"), zip(*samples, strict=True), strict=True)
    return {name: [values[0], max(values), values[-1]] for name, values in columns}


def rates(folder: Path, names: list[str]) -> dict[str, float]:
    metrics = [[each for each in stored(folder, "metrics") if each["camera"] == name] for name in names]
    fps = [each["fps"] for camera in metrics for each in camera[1:-1]] or [np.nan]
    return {
        "fps_min": min(fps),
        "fps_median": float(np.median(fps)),
        **{key: sum(camera[-1][key] for camera in metrics) for key in ("frames_inferred", "frames_dropped")},
    }


def run_faults(folder: Path, bundle: Path, rounds: int, count: int, longest_away_s: float) -> dict:
    """In each round, `count` cameras fail together while one more runs on."""
    rng, recoveries, samples = random.Random(0), {fault: [] for fault in FAULTS}, []
    clips = write_clips(folder, 120 + rounds * (20 + longest_away_s))
    with (
        barn(folder, bundle, clips, count + 1) as (service, (steady, *cameras)),
        ThreadPoolExecutor(count) as pool,
    ):
        for turn in range(rounds):
            faults = [FAULTS[(turn + index) % len(FAULTS)] for index in range(count)]
            away = [rng.uniform(0, longest_away_s) for _ in cameras]
            for fault, seconds in zip(faults, pool.map(Camera.fail, cameras, faults, away), strict=True):
                recoveries[fault].append(seconds)
            time.sleep(1)
            samples.append(usage(service))
            print(turn, samples[-1], file=sys.stderr)
        reconnects = steady.connections() - 1
    return {
        "faults": rounds * count,
        "recovery_s": {
            fault: {"median": round(float(np.median(times)), 2), "max": round(max(times), 2)}
            for fault, times in recoveries.items()
        },
        # The first fifth is the warm-up.
        **trend(samples[rounds // 5 :]),
        "steady": {"reconnects": reconnects, **rates(folder, [steady.name])},
    }


def run_soak(folder: Path, bundle: Path, seconds: float, warm_up_s: float) -> dict:
    clips, samples = write_clips(folder, 120 + seconds, SIZES[:1]), []
    with barn(folder, bundle, clips, 4) as (service, cameras):
        time.sleep(warm_up_s)
        samples.append(usage(service))
        for _ in range(55):
            time.sleep((seconds - warm_up_s) / 55)
            samples.append(usage(service))
            print(samples[-1], file=sys.stderr)
        reconnects = sum(camera.connections() - 1 for camera in cameras)
    return {
        **trend(samples),
        "rss_growth_percent": round(100 * (samples[-1][2] / samples[0][2] - 1), 2),
        "reconnects": reconnects,
        "records": len(stored(folder, "udder")),
        **rates(folder, [camera.name for camera in cameras]),
    }


@click.command()
@click.argument("kind", type=click.Choice(["faults", "soak"]))
def main(kind: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bundle = SCENES["parlour"].export(folder / "udder.ekb")
        if kind == "faults":
            result = run_faults(folder, bundle, rounds=40, count=5, longest_away_s=8)
        else:
            result = run_soak(folder, bundle, seconds=3600, warm_up_s=300)
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
