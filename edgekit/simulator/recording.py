"""Simulated frames as a labelled dataset."""

from collections.abc import Iterable
from pathlib import Path

from edgekit.arrays import Bytes
from edgekit.datasets.pictures import encode_png


def write_dataset(folder: Path, frames: Iterable[tuple[Bytes, Bytes]]) -> None:
    """`frames` are pictures with 0/1 masks."""
    for index, (picture, mask) in enumerate(frames):
        for role, pixels in (("images", picture), ("masks", mask * 255)):
            (folder / role).mkdir(parents=True, exist_ok=True)
            (folder / role / f"{index:05}.png").write_bytes(encode_png(pixels))
