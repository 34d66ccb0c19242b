"""Each side's models: trained on one core for the same time, quantised, and scored on the test split."""

import json
import pickle
import queue
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from benchmarks.race.material import SIZE, bgr, write_for_peer
from benchmarks.race.processes import CORES, call, edgekit, on, peer
from edgekit.bundle import Bundle
from edgekit.datasets import Instances, open_dataset
from edgekit.tasks import task_of

SETS = {"segment": "horse-masks", "detect": "sheep-voc", "pose": "cattle-keypoints"}
# The peer has no accuracy gate, so edgekit's returns no layer to float either. Both are scored as they run.
UNGATED = "--int8", "--max-drop", 100


@dataclass
class Job:
    task: str
    data: Path
    # What is made here is used again by the next run.
    folder: Path
    minutes: float

    @cached_property
    def dataset(self):
        return open_dataset(self.data, self.task)

    def bundle(self, start="scratch"):
        return self.folder / f"{start}.ekb"

    def peer_model(self, nms):
        """With its suppression of repeats, or with the head that needs none."""
        return self.folder / f"{'nms' if nms else 'direct'}_openvino_model"

    @property
    def heads(self):
        return (True,) if self.task == "segment" else (True, False)

    def make_ours(self, start, core):
        if not self.bundle(start).exists():
            options = ["--size", "{}x{}".format(*SIZE), "--minutes", self.minutes, "-o", self.folder / start]
            options += ["--from-scratch"] * (start == "scratch")
            call(on(core, edgekit("train", self.data, "--task", self.task, *options)))
            call(on(core, edgekit("export", self.folder / start, *UNGATED, "-o", self.bundle(start))))

    def make_peers(self, core):
        data, weights = self.folder / "data/data.yaml", self.folder / "run/weights/best.pt"
        if not (self.folder / "trained").exists():
            write_for_peer(self.dataset, data.parent)
            call(on(core, peer("train", task=self.task, data=data, minutes=self.minutes, folder=self.folder)))
            (self.folder / "trained").touch()
        for nms in self.heads:
            if not self.peer_model(nms).exists():
                settings = {
                    "format": "openvino",
                    "quantize": 8,
                    "split": "train",
                    "nms": None if nms else False,
                }
                call(
                    on(core, peer("export", weights=weights, data=data, to=self.peer_model(nms), **settings))
                )

    def accuracy(self):
        """Both sides' INT8 results go through one scorer. The peer is given its better head."""
        task = task_of(Bundle(self.bundle()).manifest.spec)
        samples, scores = [sample.load() for sample in self.dataset.split("test")], []
        pictures, output = self.folder / "pictures.pickle", self.folder / "results.pickle"
        pictures.write_bytes(pickle.dumps([bgr(picture) for picture, _ in samples]))
        for nms in self.heads:
            call(
                peer("results", task=self.task, model=self.peer_model(nms), pictures=pictures, output=output)
            )
            pairs = zip(pickle.loads(output.read_bytes()), samples, strict=True)
            scores.append(task.headline_score([_compared(found, label) for found, (_, label) in pairs]))
        figures = {"metric": task.headline, "frames": len(samples), "peer": max(scores)}
        for name, start in (("edgekit", "scratch"), ("edgekit_pretrained", "pretrained")):
            command = edgekit(
                "eval", self.bundle(start), "--data", self.data, "--precision", "int8", "--json"
            )
            figures[name] = json.loads(call(command))["metrics"][task.headline]
        return figures


def _compared(found, label):
    if not isinstance(label, Instances):
        return np.bincount((2 * label + found).ravel(), minlength=4).reshape(2, 2)
    boxes, points = found
    return Instances(boxes[:, :4], boxes[:, 5].astype(np.int64) + 1, np.float32(points), boxes[:, 4]), label


def make_all(jobs):
    """One training on each core at a time."""
    free = queue.SimpleQueue()
    for core in CORES:
        free.put(core)

    def work(make):
        core = free.get()
        try:
            make(core)
        finally:
            free.put(core)

    makers = [job.make_peers for job in jobs]
    makers += [partial(job.make_ours, start) for start in ("scratch", "pretrained") for job in jobs]
    with ThreadPoolExecutor(len(CORES)) as pool:
        list(pool.map(work, makers))
