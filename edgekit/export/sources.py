"""What the MODEL of `edgekit export` names."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgekit.arrays import Size
from edgekit.datasets.pictures import read_picture
from edgekit.datasets.subsets import spread
from edgekit.errors import EdgekitError, needs_extra
from edgekit.export.data import first_frames
from edgekit.ready import READY
from edgekit.tasks.prepare import size_for
from edgekit.training.run import GRAPH, RUN_FILE, Run

log = logging.getLogger(__name__)

HUB = "hf:"
# The smallest that DETR was trained on.
_HUB_SHORT_SIDE = 480


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    # Gives the ONNX file's content.
    read: Callable[[], bytes]
    # The datasets that a run was trained on.
    data: tuple[Path, ...] = ()


def find_source(model: Path) -> Source:
    if (model / RUN_FILE).exists():
        return _from_run(model)
    # A ready model's name wins over a folder, since a dataset is often called the same.
    path = READY.get(str(model), model)
    if not path.is_file():
        cause = f"this folder has no {RUN_FILE}" if model.is_dir() else "no such file or folder"
        raise EdgekitError(
            f"{model}: {cause}. Give a run, an ONNX file, {HUB}NAME or a ready model ({', '.join(READY)})."
        )
    return Source(path.resolve().parent.name if path.name == GRAPH else path.stem, path, path.read_bytes)


def hub_source(model: Path, data: Sequence[Path], size: Size | None) -> Source:
    """By default, its input has the shape of the pictures in the first of `data`."""
    name = str(model).removeprefix(HUB)

    def read() -> bytes:
        with needs_extra("train"):
            from edgekit.training.nets import hub_detector
            from edgekit.training.to_onnx import to_onnx
        return to_onnx(hub_detector.load(name, size or _usual_size(data[0])), credit=str(model))

    return Source(Path(name).name, model, read)


def _usual_size(data: Path) -> Size:
    shapes = [read_picture(sample.image).shape for sample in spread(first_frames(data), 16)]
    aspect = float(np.clip(np.median([shape[1] / shape[0] for shape in shapes]), 1 / 3, 3))
    return size_for(aspect, _HUB_SHORT_SIDE * max(aspect, 1 / aspect))


def _from_run(folder: Path) -> Source:
    run, path = Run.read(folder), folder / GRAPH

    def read() -> bytes:
        if not run.finished:
            log.warning("%s has not finished; exporting its best weights so far", folder)
        elif path.is_file():
            return path.read_bytes()
        with needs_extra("train"):
            from edgekit.training.to_onnx import best_net, to_onnx
        return to_onnx(best_net(folder, run.recipe), run.recipe.credit)

    return Source(folder.resolve().name, path, read, (run.recipe.data, *run.recipe.site))
