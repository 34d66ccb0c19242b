"""Batching and sharing. The engine here is a stand-in for a GPU's, and shows only the order of events."""

import threading
import time

import numpy as np

from edgekit.edge.runner import Runner
from edgekit.engines import Engine
from tests.helpers import background, live, stored, wait_for, write_site


class Echo(Engine):
    batch, depth = 3, 2

    def __init__(self):
        self.sizes, self.finish = [], threading.Event()

    def start(self, frames):
        self.sizes.append(len(frames))
        return lambda: self.finish.wait() and np.float32(frames)

    def close(self):
        pass


def test_full_batches_start_at_once_and_two_are_in_flight():
    runner = Runner(engine := Echo())
    for number in range(6):
        assert runner.has_room
        runner.add(number, np.uint8([number]))
    assert engine.sizes == [3, 3] and not runner.has_room
    assert list(runner.results()) == []
    engine.finish.set()
    assert [(tag, output[0]) for tag, output, *_ in runner.results(leave=0)] == [(at, at) for at in range(6)]
    assert runner.has_room and not runner.busy
    runner.close()


def test_a_lone_frame_goes_at_its_deadline():
    runner = Runner(engine := Echo(), ready := threading.Event())
    engine.finish.set()
    runner.add("alone", np.uint8([1]))
    assert engine.sizes == [] and runner.patience(1) <= 0.01
    time.sleep(runner.patience(1))
    done = list(runner.results())
    assert engine.sizes == [1] and ready.wait(10)
    assert [tag for tag, *_ in [*done, *runner.results()]] == ["alone"]
    runner.close()


def test_overloaded_cameras_share_fairly_and_a_slow_one_holds_up_none(tmp_path, bundle):
    sources = {name: live(500, (64, 48)) for name in "abcd"} | {"slow": live(1)}
    site = write_site(tmp_path, bundle, sources, monitor={"metrics_every_s": 2})
    with background("run", site, log=tmp_path / "log"):
        wait_for(lambda: (tmp_path / "log").read_text().count("slow:") >= 4)
    latest = {each["camera"]: each for each in stored(tmp_path, "metrics")}
    slow = latest.pop("slow")
    rates = [each["fps"] for each in latest.values()]
    assert min(rates) > 0.7 * max(rates) and min(rates) > 3 * slow["fps"]
    assert slow["frames_inferred"] and not slow["frames_dropped"]
    for each in latest.values():
        assert each["stages"]["queue"]["p99_ms"] < 1000
        # The rest are queued, or in the engine.
        assert 0 <= each["frames_offered"] - each["frames_inferred"] - each["frames_dropped"] < 20
