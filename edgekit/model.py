"""A bundle on an engine: what `edgekit.load` returns."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from edgekit.arrays import Picture
from edgekit.bundle import Bundle, Precision
from edgekit.datasets import Sample
from edgekit.datasets.pictures import read_picture
from edgekit.engines import Backend, Engine, open_engine
from edgekit.tasks.prepare import prepare
from edgekit.tasks.scoring import compare_all
from edgekit.tasks.segment import Segmentation, score


class Model:
    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self.bundle, self.engine, self.spec = bundle, engine, bundle.manifest.spec

    def predict(self, frame: Picture | str | PathLike[str]) -> Segmentation:
        """Segment a picture file, or an array: (H, W) grey of any depth, or (H, W, 3 | 4) uint8 RGB(A)."""
        picture = read_picture(Path(frame)) if isinstance(frame, str | PathLike) else np.asarray(frame)
        pixels, fit = prepare(picture, self.spec)
        return Segmentation(self.engine.infer(pixels[None])[0], fit)

    def evaluate(self, samples: Sequence[Sample]) -> dict[str, float]:
        return score(compare_all([self.engine.infer], self.spec, samples)[0])

    def describe(self) -> dict[str, str]:
        return {
            "name": self.bundle.manifest.name,
            "digest": self.bundle.digest,
            "precision": self.engine.precision,
            "backend": self.engine.backend,
        }

    def close(self) -> None:
        self.engine.close()


def load(path: str | PathLike[str], precision: Precision | None = None, backend: Backend = "auto") -> Model:
    """Open a bundle on this machine's engine: TensorRT where there is a GPU, else the CPU."""
    bundle = Bundle(Path(path))
    return Model(bundle, open_engine(bundle, precision, backend))
