"""Live cameras over RTSP: a working day, and one to sixteen busy ones."""

import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from itertools import chain, cycle, islice, repeat
from pathlib import Path

import cv2
import psutil

from benchmarks.race.material import CAMERA, FPS, write_noisy
from benchmarks.race.models import UNGATED
from benchmarks.race.processes import CORES, call, edgekit, on, peer, running, stored, write_site
from benchmarks.race.same_job import serve
from edgekit.simulator import lane
from edgekit.simulator.broadcast import Broadcast
from edgekit.simulator.footage import Footage
from edgekit.simulator.recording import write_dataset
from edgekit.simulator.rtsp import RtspServer

# The simulated lane fills this band of the picture, at the scale of a 640-pixel input.
_BAND_TOP, _BAND_HEIGHT = 156, 768
_REGION = [0, _BAND_TOP / CAMERA[1], 1, (_BAND_TOP + _BAND_HEIGHT) / CAMERA[1]]
_SHARE_IN_VIEW, _PHASES, _SETTLING_S = 0.2, 5, 10


class Day:
    """A loop in which one simulated cow crosses, and the lane is empty for four times as long."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._footage = folder, lane.footage(1, seed=3)
        (self._truth,) = self._footage.truth
        # In whole keyframe intervals.
        self.loop_s = 2 * round((self._truth["end_s"] - self._truth["start_s"]) / _SHARE_IN_VIEW / 2)
        self.bundle = folder / "lane.ekb"
        if not self.bundle.exists():
            write_dataset(folder / "lane", lane.stills(200, seed=1))
            options = "--size", "640x256", "--from-scratch", "--epochs", 40, "-o", folder / "run"
            call(edgekit("train", folder / "lane", *options))
            call(edgekit("export", folder / "run", *UNGATED, "-o", self.bundle))

    def clip(self, keyframe_s: int) -> Path:
        if not (path := self._folder / f"day-{keyframe_s}.mp4").exists():
            frames = chain(self._footage.frames(), repeat(next(self._footage.frames())))
            write_noisy(path, map(_in_view, islice(frames, self.loop_s * FPS)), keyframe_s)
        return path

    def compare(self, job, keyframe_s: int, stride: int):
        """Cameras are the cores over the processor time that one camera takes."""
        with _cameras(self.clip(keyframe_s), self.loop_s) as urls:
            command = {"task": "detect", "model": job.peer_model(nms=True), "vid_stride": stride}
            with ExitStack() as stack:
                commands = [on(core, peer("stream", source=urls[0], **command)) for core in CORES]
                processes = [stack.enter_context(running(each)) for each in commands]
                time.sleep(_SETTLING_S)
                theirs = len(CORES) ** 2 / _cores_used(processes, _SETTLING_S)
            figures = self._serve(urls, stride)
            ours = len(CORES) * len(urls) / figures["cores"]
        return {
            "keyframe_s": keyframe_s,
            "fps": FPS / stride,
            "ratio": ours / theirs,
            "edgekit_cameras": ours,
            "peer_cameras": theirs,
            **figures,
        }

    def hold(self, keyframe_s: int, stride: int, count: int):
        """That many cameras at once, with their server on the same cores."""
        with _cameras(self.clip(keyframe_s), self.loop_s) as urls:
            return {"cameras": count, **self._serve(list(islice(cycle(urls), count)), stride)}

    def _serve(self, urls, stride):
        """Any stretch of one loop holds the start of one passage at each camera."""
        station = {"kind": "lane", "px_per_m": 3 * self._footage.station["px_per_m"]}
        with _service(urls, self.bundle, station, max_fps=FPS / stride, region=_REGION) as (process, folder):
            began = time.time()
            cores = _cores_used([process], self.loop_s)
            time.sleep(self.loop_s * _SHARE_IN_VIEW + 4)
            passages = [
                record
                for record in stored(folder, "lane")
                if 0
                <= datetime.fromisoformat(record["time"][:-1] + "+00:00").timestamp() - began
                < self.loop_s
            ]
            latest = {each["camera"]: each for each in stored(folder, "metrics")}.values()
        speeds = [each["measures"]["speed_m_s"] for each in passages if each["quality"]["usable"]]
        return {
            "cores": cores,
            "passages": len(urls),
            "counted": len(passages),
            "usable": len(speeds),
            "worst_speed_error": max(
                (abs(speed / self._truth["speed_m_s"] - 1) for speed in speeds), default=None
            ),
            "frames_dropped": sum(each["frames_dropped"] for each in latest),
        }


def _in_view(picture):
    band = cv2.resize(picture, (CAMERA[0], _BAND_HEIGHT))
    return cv2.copyMakeBorder(
        band, _BAND_TOP, CAMERA[1] - _BAND_TOP - _BAND_HEIGHT, 0, 0, cv2.BORDER_REPLICATE
    )


def many_cameras(bundle: Path, clip: Path, short_clip: Path):
    """Files at full speed, then live cameras that never idle."""
    rows = []
    for count in (1, 2, 4, 8, 16):
        files = serve(bundle, [clip if count < 4 else short_clip] * count)
        with (
            _cameras(clip, 0) as urls,
            _service([urls[0]] * count, bundle, {"kind": "pasture"}, idle_s=0) as (process, folder),
        ):
            time.sleep(_SETTLING_S)
            megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
            live = list({each["camera"]: each for each in stored(folder, "metrics")}.values())
        rates = [each["fps"] for each in live]
        drops = [each["frames_dropped"] / each["frames_offered"] for each in live]
        seconds = max(each["interval_s"] for each in files)
        rows.append({
            "cameras": count,
            "files_fps": sum(each["frames_inferred"] for each in files) / seconds,
            "live_fps": sum(rates),
            "slowest_to_fastest": min(rates) / max(rates),
            "latency_p99_ms": max(each["latency_p99_ms"] for each in live),
            "dropped_share": statistics.fmean(drops),
            "megabytes": megabytes,
        })  # fmt: skip
    return rows


@contextmanager
def _cameras(clip: Path, loop_s: float):
    """URLs that loop the clip, evenly out of step."""
    stop, phases = threading.Event(), _PHASES if loop_s else 1
    with closing(RtspServer(0)) as server, tempfile.TemporaryDirectory() as name:
        urls, threads = [], []
        for phase in range(phases):
            (link := Path(name, f"{phase}.mp4")).symlink_to(clip)
            broadcast = Broadcast(server, link, Footage(FPS, iter, {}, [], []))
            start = time.monotonic() - loop_s * phase / phases
            threads.append(threading.Thread(target=broadcast.play, args=(start, stop, print)))
            threads[-1].start()
            urls.append(broadcast.url)
        try:
            yield urls
        finally:
            stop.set()
            for thread in threads:
                thread.join()


@contextmanager
def _service(urls, bundle, station, **camera):
    with tempfile.TemporaryDirectory() as name:
        site = write_site(Path(name), urls, bundle, station, every_s=5, **camera)
        with running(edgekit("run", site)) as process:
            time.sleep(_SETTLING_S)
            yield process, Path(name)


def _cores_used(processes: list[subprocess.Popen], seconds: float) -> float:
    def used():
        assert all(process.poll() is None for process in processes), "a process has ended"
        return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds
