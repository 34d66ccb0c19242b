"""Labelled data, read as it lies into one sample type."""

import logging
from pathlib import Path

from edgekit.datasets.conversion import to_samples
from edgekit.datasets.folder import Folder
from edgekit.datasets.formats import coco, deeplabcut, label_studio, mask_folders, sleap, via, voc, yolo
from edgekit.datasets.sample import IGNORE, Dataset, Instances, Label, Sample, Schema, TaskName
from edgekit.datasets.splits import complete_splits
from edgekit.errors import EdgekitError

__all__ = ["IGNORE", "Dataset", "Instances", "Label", "Sample", "Schema", "TaskName", "open_dataset"]

log = logging.getLogger(__name__)

# The first that finds labels wins.
_READERS = {
    "SLEAP": sleap.read,
    "COCO": coco.read,
    "Label Studio": label_studio.read,
    "VIA": via.read,
    "DeepLabCut": deeplabcut.read,
    "Pascal VOC": voc.read,
    "YOLO": yolo.read,
}


class NoLabelsError(EdgekitError):
    """The folder has no labels for the task, as against faulty ones."""


def open_dataset(path: Path, task: TaskName | None = None) -> Dataset:
    """`path` is a folder, or one label file in it. With no `task`, the labels decide."""
    folder = Folder(path)
    name, found = "masks", mask_folders.read(folder) if task in (None, "segment") else None
    kinds: set[str] = set()
    for candidate, read in _READERS.items():
        if found is None and (labels := read(folder)).pages:
            name, found = candidate, to_samples(folder, labels, task)
            kinds = {page.source.suffix.lower() for page in labels.pages}
    for file, error in folder.unreadable.items():
        if found is None or file.suffix.lower() in kinds:
            raise error
        folder.fault("other files cannot be read and are passed over", file)
    notes = [f"{len(places)} {fault}: {_some(places)}" for fault, places in folder.faults.items()]
    if found is None:
        if not notes and (tables := folder.label_files(".csv", ".json", ".xml")):
            notes = [f"check the format and header of {_some(list(map(folder.name, tables)))}"]
        raise (EdgekitError if folder.faults else NoLabelsError)(
            f"{path}: found {len(folder.pictures)} pictures and no labels{f' to {task}' if task else ''} "
            f"that edgekit can use{''.join(f'; {note}' for note in notes)}. See docs/workstation/datasets.md."
        )
    for note in notes:
        log.warning("%s", note)
    schema, samples = found
    return Dataset(path, name, schema, complete_splits(samples), dict(folder.faults))


def _some(places: list[str]) -> str:
    return ", ".join(places[:3]) + (", ..." if len(places) > 3 else "")
