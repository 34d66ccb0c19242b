"""A bundle on an engine: what `edgekit.load` returns."""

import time
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from edgekit.arrays import Picture
from edgekit.bundle import Bundle, Precision
from edgekit.datasets import Instances, Sample, open_dataset
from edgekit.datasets.fitting import fitted
from edgekit.datasets.stills import picture_of
from edgekit.engines import Backend, Engine, open_engine
from edgekit.errors import EdgekitError
from edgekit.tasks import task_of
from edgekit.tasks.base import MIN_SCORE
from edgekit.tasks.prepare import prepare
from edgekit.tasks.scoring import compare_all
from edgekit.tasks.segment import Segmentation

_TIMED_FRAMES, _TIMED_S = 16, 2


class Model:
    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self.bundle, self.engine, self.spec = bundle, engine, bundle.manifest.spec
        self.task = task_of(self.spec)

    def predict(
        self, frame: Picture | Image | str | PathLike[str], min_score: float = MIN_SCORE
    ) -> Segmentation | Instances:
        """`frame` is a file, a Pillow image, (H, W) grey of any depth, or (H, W, 3 | 4) uint8 RGB(A)."""
        pixels, fit = prepare(picture_of(frame), self.spec)
        result: Segmentation | Instances = self.task.decode(
            self.engine.infer(pixels[None])[0], fit, min_score
        )
        return result

    def held_out(self, data: Path | None = None, split: str = "test") -> list[Sample]:
        """A split of `data` or, with none, the frames that the bundle keeps from it."""
        if data:
            dataset = open_dataset(data, self.spec.task)
            return fitted(dataset, self.spec.classes, self.spec.keypoints).split(split)
        if not self.bundle.manifest.labelled:
            raise EdgekitError(f"{self.bundle.path}: it was made without labels. Give --data to score it on.")
        if split not in ("val", "test"):
            raise EdgekitError(
                f"{self.bundle.path}: it holds only val and test frames. Give --data for {split}."
            )
        manifest = self.bundle.manifest
        return self.bundle.samples(manifest.report if split == "test" else manifest.select)

    def evaluate(self, samples: Sequence[Sample]) -> dict[str, Any]:
        """What `edgekit eval --json` prints."""
        (frames,) = compare_all([self.engine.infer], self.task, samples)
        scores = {"frames": len(frames), "metrics": self.task.score(frames), **self.task.details(frames)}
        return {**scores, "model": self.describe()}

    def frames_per_second(self, samples: Sequence[Sample]) -> float:
        """One frame at a time, from a decoded picture to its mask or animals."""
        pictures = [sample.load()[0] for sample in samples[:_TIMED_FRAMES]]
        rates: list[float] = []
        deadline = time.perf_counter() + _TIMED_S
        while (start := time.perf_counter()) < deadline or len(rates) < 3:
            for picture in pictures:
                getattr(self.predict(picture), "mask", None)  # a mask is made on first use
            rates.append(len(pictures) / (time.perf_counter() - start))
        return float(np.median(rates))

    def describe(self) -> dict[str, str]:
        return {
            "name": self.bundle.manifest.name,
            "digest": self.bundle.digest,
            "precision": self.engine.precision,
            "backend": self.engine.backend,
            "reason": self.engine.reason,
        }

    def close(self) -> None:
        self.engine.close()


def load(
    path: str | PathLike[str],
    precision: Precision | None = None,
    backend: Backend = "auto",
    *,
    cameras: int = 0,
) -> Model:
    """Open a bundle on this machine's engine: TensorRT where there is a GPU, else the CPU.

    `cameras` is the number of streams that will be decoded beside it.
    """
    bundle = Bundle(Path(path))
    return Model(bundle, open_engine(bundle, precision, backend, cameras=cameras))
