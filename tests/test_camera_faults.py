"""Short forms of benchmarks/cameras.py, and the faults that it leaves out."""

import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from benchmarks import cameras
from edgekit.edge.cameras import video
from edgekit.edge.cameras.capture import capture_thread
from edgekit.edge.cameras.feed import Feed, Gap
from edgekit.edge.cameras.sources import parse_source
from edgekit.tasks import ModelSpec
from tests.helpers import EDGEKIT, background, live, stored, wait_for, write_site

LIVE = live(5, (160, 120))
SLOW = f"{LIVE} ! identity sleep-time=300000"
# An element that does not return, so that neither frames nor the teardown get past it.
STUCK = f"{LIVE} ! identity sleep-time=1000000000"


def test_cameras_fail_alone_and_return(tmp_path, bundle):
    result = cameras.run_faults(tmp_path, bundle, rounds=2, count=4, longest_away_s=0.5)
    assert max(times["max"] for times in result["recovery_s"].values()) < 10
    assert result["steady"]["reconnects"] == 0
    states = [each["state"] for each in stored(tmp_path, "state") if each["camera"] == "camera1"]
    assert states[-5:] == ["up", "down", "up", "down", "up"]
    assert result["descriptors"][-1] <= result["descriptors"][0] + 2
    assert result["rss_mib"][-1] < 1.05 * result["rss_mib"][0]


@pytest.mark.slow
def test_a_short_soak_is_flat(tmp_path, bundle):
    result = cameras.run_soak(tmp_path, bundle, seconds=30, warm_up_s=15)
    assert (result["rss_growth_percent"] < 5, result["reconnects"]) == (True, 0)
    assert result["records"] >= 16


@pytest.mark.slow
def test_a_hung_teardown_restarts_the_process(tmp_path, bundle):
    """By itself or, under systemd, by leaving."""
    sites = []
    for name in ("alone", "supervised"):
        (tmp_path / name).mkdir()
        sites.append(write_site(tmp_path / name, bundle, {"a": STUCK, "b": LIVE}, camera={"timeout_s": 1}))
    log, supervised = tmp_path / "log", os.environ | {"NOTIFY_SOCKET": str(tmp_path / "notify")}
    with background("run", sites[0], log=log):
        done = subprocess.run([*EDGEKIT, "run", sites[1]], env=supervised, capture_output=True, timeout=90)
        wait_for(lambda: "b: receiving" in log.read_text().partition("Restarting the process")[2])
    assert done.returncode == os.EX_TEMPFAIL
    assert b"cameras.a: its pipeline has hung" in done.stderr


@contextmanager
def capturing(source, feed=None, delay_s=0):
    """Yield the growing list of all that the camera puts on its feed."""
    feed, items = feed or Feed(threading.Event()), []
    feed.put = lambda item: (items.append(item), time.sleep(delay_s))
    spec = ModelSpec(classes=("background", "udder"), width=64, height=64, channels=1)
    thread = capture_thread("a", parse_source(source, Path), spec, feed)
    thread.start()
    try:
        yield items
    finally:
        feed.close()
        thread.join()


def first_gap(items):
    wait_for(lambda: any(isinstance(item, Gap) for item in items))
    return next(item for item in items if isinstance(item, Gap))


def test_late_frames_keep_their_capture_time():
    with capturing(SLOW) as frames:
        wait_for(lambda: len(frames) > 4)
    assert np.diff([frame.time for frame in frames[:4]]) == pytest.approx([0.2] * 3, abs=0.001)
    assert min(frame.arrived - frame.time for frame in frames[:4]) > 0.25


def test_a_pipeline_that_keeps_falling_behind_is_rebuilt(monkeypatch):
    monkeypatch.setattr(video, "_BEHIND_S", 0.3)
    with capturing(SLOW) as items:
        assert "behind" in first_gap(items).cause


def test_an_overloaded_decoder_skips_to_keyframes_and_counts_the_loss(monkeypatch):
    monkeypatch.setattr(video, "_SHED_S", 0.3)
    encoder = "x264enc tune=zerolatency key-int-max=10 ! queue max-size-time=0 max-size-buffers=0"
    with capturing(f"{live(50)} ! {encoder}", feed := Feed(threading.Event()), delay_s=0.06) as frames:
        wait_for(lambda: len(frames) > 60)
    # With no skipping, the last would be 2.4 s late.
    assert max(frame.arrived - frame.time for frame in frames[40:60]) < 1.5
    assert feed.dropped > 60


def test_a_camera_that_never_answered_is_an_outage_with_a_cause():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with capturing(f"rtsp://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/hunter2") as items:
            cause = first_gap(items).cause
    assert cause
    assert "hunter2" not in cause
