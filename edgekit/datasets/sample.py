"""The types that every label reader produces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgekit.arrays import Bytes, Picture
from edgekit.datasets.pictures import Readable, read_picture
from edgekit.errors import EdgekitError

# The class index of pixels that count neither in the loss nor in a score.
IGNORE = 255


@dataclass(frozen=True)
class Sample:
    """One labelled frame. Nothing is read until `load`."""

    name: str
    image: Readable
    mask: Readable
    read_mask: Callable[[Readable], Bytes]
    # Frames of one clip or day share a group, and a split that edgekit makes keeps them together.
    group: str = ""

    def load(self) -> tuple[Picture, Bytes]:
        """Return the picture and its (H, W) uint8 class indices."""
        picture, mask = read_picture(self.image), self.read_mask(self.mask)
        if picture.shape[:2] != mask.shape:
            raise EdgekitError(
                f"{self.mask}: the mask is {mask.shape[1]}x{mask.shape[0]} but its image is "
                f"{picture.shape[1]}x{picture.shape[0]}. Export both at one size and orientation."
            )
        return picture, mask


@dataclass(frozen=True)
class Dataset:
    root: Path
    # Class 0 is the background.
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]

    def split(self, name: str) -> list[Sample]:
        """Return `train`, `val`, `test` or `all`; an empty split is an error."""
        if name == "all":
            return [sample for samples in self.splits.values() for sample in samples]
        if not self.splits.get(name):
            held = ", ".join(f"{len(samples)} {split}" for split, samples in self.splits.items())
            raise EdgekitError(
                f"{self.root}: no frames for the {name} split (it has {held}). "
                f"Add images/{name} and masks/{name}."
            )
        return self.splits[name]

    def check_classes(self, classes: Sequence[str]) -> None:
        """Refuse a model whose class indices would mean something else in these masks."""
        reordered = sorted(classes) == sorted(self.classes) and tuple(classes) != self.classes
        if len(classes) != len(self.classes) or reordered:
            raise EdgekitError(
                f"{self.root}: its classes are {', '.join(self.classes)}, but the model's are "
                f"{', '.join(classes)}. Use data that is labelled as the model's was."
            )
