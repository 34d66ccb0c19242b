"""Labelled data, read as it lies into one sample type."""

from pathlib import Path

from edgekit.datasets.mask_folders import read_mask_folders
from edgekit.datasets.sample import IGNORE, Dataset, Sample
from edgekit.datasets.splits import complete_splits
from edgekit.errors import EdgekitError

__all__ = ["IGNORE", "Dataset", "Sample", "open_dataset"]


def open_dataset(root: Path) -> Dataset:
    if not root.is_dir():
        cause = "this is a file" if root.exists() else "no such folder"
        raise EdgekitError(f"{root}: {cause}. Give the folder that holds the images and masks.")
    classes, samples = read_mask_folders(root)
    return Dataset(root, classes, complete_splits(samples))
