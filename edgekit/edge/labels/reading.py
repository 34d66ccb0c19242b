"""Reading a labelling tool's file against the frames that were exported."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.datasets import Instances, Label
from edgekit.datasets.conversion import NO_OUTLINE, to_samples
from edgekit.datasets.fitting import fitted
from edgekit.datasets.folder import BAD_LABELS, Folder
from edgekit.datasets.formats import coco, label_studio
from edgekit.datasets.sample import Dataset
from edgekit.datasets.shapes import Page, Shape
from edgekit.errors import EdgekitError
from edgekit.tasks import ModelSpec
from edgekit.texts import fold

# What a tool's rounding can change: a share of a mask, and pixels of a box or keypoint.
_SAME_MASK, _SAME_PLACE = 0.01, 1.0


def labels_in(path: Path, content: Any, pictures: list[Path], spec: ModelSpec) -> dict[str, Label]:
    """By the picture's name. `content` is that of `path`. One faulty label refuses the whole file."""
    if isinstance(content, dict):
        content = {**content, "info": {}}  # a file that was corrected in place still says model-labelled
    with tempfile.TemporaryDirectory() as name:
        # The readers take a folder that holds both the labels and the pictures.
        for picture in pictures:
            Path(name, picture.name).symlink_to(picture.resolve())
        Path(name, "labels.json").write_text(json.dumps(content))
        try:
            return _read(Folder(Path(name)), spec)
        except EdgekitError as error:
            cause = str(error).replace(f"{name}/labels.json: ", "").replace(f"{name}: ", "")
            raise EdgekitError(f"{path}: {cause}") from error


def _read(folder: Folder, spec: ModelSpec) -> dict[str, Label]:
    labels = coco.read(folder)
    labels = labels if labels.pages else label_studio.read(folder)
    pages, names = list(labels.pages), {shape.name for page in labels.pages for shape in page.shapes}
    if unknown := {name for name in names if fold(name) not in map(fold, spec.classes[1:])}:
        raise EdgekitError(f"the model has no class {min(unknown)}. Use {', '.join(spec.classes[1:])}.")
    # A file may lack a class, a keypoint or any animal. One more page, which has them all, sets its schema.
    keypoints = tuple(dict.fromkeys((*labels.keypoints, *spec.keypoints)))
    for shape in (shape for page in pages for shape in page.shapes if len(shape.keypoints)):
        shape.keypoints = np.pad(shape.keypoints, ((0, len(keypoints) - len(shape.keypoints)), (0, 0)))
    whole = Shape(spec.classes[1], polygons=[[0, 0, 1, 0, 1, 1]], keypoints=np.ones((len(keypoints), 3)))
    labels.pages.append(Page(folder.root, "", folder.root / "labels.json", shapes=[whole]))
    labels.classes, labels.keypoints = list(spec.classes[1:]), keypoints
    found = to_samples(folder, labels, spec.task)
    assert found
    for fault, cause in ((BAD_LABELS, "is malformed"), (NO_OUTLINE, "has a box with no outline")):
        if places := folder.faults.get(fault):
            where = places[0].removeprefix("labels.json").strip() or "it"
            raise EdgekitError(f"{where} {cause}. Correct that, and import the file again.")
    dataset = fitted(Dataset(folder.root, "", *found), spec.classes, spec.keypoints)
    return {sample.name: sample.load()[1] for sample in dataset.split("all") if sample.name}


def same(first: Label, second: Label) -> bool:
    if not (isinstance(first, Instances) and isinstance(second, Instances)):
        return bool(np.count_nonzero(first != second) <= _SAME_MASK * np.count_nonzero(np.asarray(first)))
    if len(first) != len(second) or not len(first):
        return len(first) == len(second)
    # A tool may put the animals in another order.
    ours, theirs = (
        np.column_stack(
            [found.boxes, 9 * found.classes, (found.keypoints * (1, 1, 9)).reshape(len(found), -1)]
        )
        for found in (first, second)
    )
    return bool(np.abs(ours[:, None] - theirs).max(axis=2).min(axis=1).max() <= _SAME_PLACE)
