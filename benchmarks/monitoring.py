"""What monitoring costs, and whether its frame rate is true: python -m benchmarks.monitoring BUNDLE STILLS

BUNDLE is an udder model, and STILLS a folder of frames for it. Costs are shares of the process's CPU time.
"""

import contextlib
import io
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from edgekit.clips import write_clip
from edgekit.datasets.folder import Folder
from edgekit.edge import clock
from edgekit.edge.labels.sampler import Sampler
from edgekit.edge.monitor.accuracy import Scorer
from edgekit.edge.monitor.camera import CameraMonitor
from edgekit.edge.monitor.hardware import Sensors
from edgekit.edge.monitor.sight import Sight
from edgekit.edge.monitor.speed import SpeedMeter
from edgekit.edge.service import Service
from edgekit.edge.site import read_site
from edgekit.edge.stations.udder import UdderStation
from tests.helpers import stored, write_site

LIVE = "gst:videotestsrc is-live=true pattern=ball ! video/x-raw,width=640,height=480,framerate=25/1"
PARTS = {
    "speed": [(SpeedMeter, "count"), (CameraMonitor, "report_speed"), (Sensors, "read")],
    "health and sampling": [(CameraMonitor, "see"), (Sight, "flush")],
    "accuracy": [(Scorer, "step")],
    "writing samples": [(Sampler, "flush")],
}
spent, frames = Counter(), []


def timed(part, method):
    def call(*arguments, **options):
        began = time.thread_time()
        result = method(*arguments, **options)
        spent[part] += time.thread_time() - began
        return result

    return call


def measure(title, folder, bundle, source, seconds=None):
    """A file is not kept waiting for its replay pass, and a live camera's is timed apart."""
    folder.mkdir()
    site = read_site(write_site(folder, bundle, {"a": source}))
    with contextlib.redirect_stdout(io.StringIO()), Service.open(site) as service:
        scorer = service._groups[0].scorer
        began = time.process_time()
        while seconds and scorer.pending:
            scorer.step()
        a_pass = time.process_time() - began
        service._scoring = lambda: False
        if seconds:
            threading.Timer(seconds, service.stop).start()
        spent.clear()
        frames.clear()
        began = time.process_time()
        service.run()
        total = time.process_time() - began
    shares = ", ".join(f"{part} {spent[part] / total:.2%}" for part in PARTS)
    print(f"{title}: {len(frames)} frames, {total:.1f} s of CPU; {sum(spent.values()) / total:.2%}: {shares}")
    if seconds:
        print(f"  one pass of replay: {a_pass:.1f} s of CPU")
    for message in stored(folder, "metrics")[:-1]:
        end = clock.from_iso(message["time"])
        counted = sum(end - message["interval_s"] < at <= end for at in frames) / message["interval_s"]
        print(
            f"  reported {message['fps']:.2f} fps, counted {counted:.2f}; {message['frames_dropped']} dropped"
        )


def main(bundle, stills):
    for part, methods in PARTS.items():
        for owner, name in methods:
            setattr(owner, name, timed(part, getattr(owner, name)))
    frame = UdderStation.frame
    UdderStation.frame = lambda *given: frames.append(time.time()) or frame(*given)
    with tempfile.TemporaryDirectory() as name:
        pictures = (cv2.resize(cv2.imread(str(file), 0), (640, 480)) for file in Folder(stills).pictures[:40])
        swaying = (np.roll(picture, step, 1) for picture in pictures for step in range(75))
        write_clip(clip := Path(name, "a.mp4"), swaying, 25)
        measure("A clip, flat out", Path(name, "clip"), bundle, clip)
        measure("Stills, flat out", Path(name, "stills"), bundle, stills)
        measure("Live at 25 fps", Path(name, "live"), bundle, LIVE, 31)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
