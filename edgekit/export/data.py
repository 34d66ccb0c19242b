"""What each `--data` names: a labelled set, a folder of pictures or clips, or a clip."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import cv2

from edgekit.arrays import Picture, Size
from edgekit.datasets import Dataset, NoLabelsError, Sample, open_dataset
from edgekit.datasets.fitting import fitted
from edgekit.datasets.folder import find_files, printable
from edgekit.datasets.pictures import SUFFIXES, encode_png
from edgekit.datasets.sample import no_label
from edgekit.datasets.site_frames import not_held_out
from edgekit.datasets.splits import complete_splits, groups_of
from edgekit.errors import EdgekitError
from edgekit.tasks import ModelSpec
from edgekit.tasks.prepare import Fit, to_eight_bits
from edgekit.thermal.flir import SEQUENCES, read_frames

log = logging.getLogger(__name__)

_CLIPS = {".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", *SEQUENCES}
# From the clips of one source, and at least this from each.
_CLIP_FRAMES, _FROM_EACH = 400, 4


@dataclass
class Data:
    """Every `--data` together."""

    # To calibrate on, a list for each source.
    train: list[list[Sample]] = field(default_factory=list)
    # With labels.
    val: list[Sample] = field(default_factory=list)
    test: list[Sample] = field(default_factory=list)
    # Kept out of calibration, with labels or without, a list for each source.
    unseen: list[list[Sample]] = field(default_factory=list)


def gather(paths: Sequence[Path], spec: ModelSpec, strict: bool) -> Data:
    """`strict` refuses labels that do not fit the model, where otherwise their frames count as unlabelled."""
    data = Data()
    for path in paths:
        splits, labelled = _open(path, spec, strict)
        if len(paths) > 1:
            prefix = printable(Path(path.resolve().name))
            splits = {
                name: [replace(one, name=f"{prefix}/{one.name}") for one in split]
                for name, split in splits.items()
            }
        train, val = (not_held_out(splits[name]) for name in ("train", "val"))
        if not train:
            raise EdgekitError(f"{path}: all its frames are held out, so none may calibrate. Give others.")
        data.train.append(train)
        data.unseen.append(val)
        if labelled:
            data.val += val
            data.test += splits["test"]
    # A site's held-out frames give its own figure, which is not to be mixed with the bundle's.
    data.test = not_held_out(data.test) or data.test
    return data


def first_frames(path: Path) -> list[Sample]:
    """Enough of a source to tell the shape of its pictures."""
    return _unlabelled(path, (256, 256), _FROM_EACH)["train"]


def _open(path: Path, spec: ModelSpec, strict: bool) -> tuple[dict[str, list[Sample]], bool]:
    if dataset := _labelled(path, lambda: open_dataset(path, spec.task)):
        try:
            dataset = fitted(dataset, spec.classes, spec.keypoints)
        except EdgekitError as error:
            if strict:
                raise
            log.warning("%s Its frames count as unlabelled; --classes sheep=NAME renames a class.", error)
        else:
            return {name: dataset.split(name) for name in ("train", "val", "test")}, True
    elif dataset := _labelled(path, lambda: open_dataset(path)):
        log.warning(
            "%s: its labels are to %s, not to %s, so its frames count as unlabelled.",
            path,
            dataset.schema.task,
            spec.task,
        )
    # A set's own test frames stay out of every choice, even so.
    return (
        {**dataset.splits, "train": dataset.split("train")}
        if dataset
        else _unlabelled(path, spec.size, _CLIP_FRAMES)
    ), False


def _labelled(path: Path, read: Callable[[], Dataset]) -> Dataset | None:
    try:
        return None if path.suffix.lower() in _CLIPS | SUFFIXES and path.is_file() else read()
    except NoLabelsError:
        return None


def _unlabelled(path: Path, size: Size, clip_frames: int) -> dict[str, list[Sample]]:
    files, root = ([path], path.parent) if path.is_file() else (find_files(path), path)
    pictures = [file.relative_to(root) for file in files if file.suffix.lower() in SUFFIXES]
    groups = groups_of([(file.parts[:-1], file.stem) for file in pictures])
    samples = [
        Sample(printable(file), root / file, no_label, group)
        for file, group in zip(pictures, groups, strict=True)
    ]
    clips = [file for file in files if file.suffix.lower() in _CLIPS or (file == path and not pictures)]
    for clip in clips:
        samples += _from_clip(
            clip, printable(clip.relative_to(root)), size, max(_FROM_EACH, clip_frames // len(clips))
        )
    if not samples:
        cause = "it holds no pictures or clips" if path.exists() else "no such folder or clip"
        raise EdgekitError(f"{path}: {cause}. Give a dataset, a folder of pictures or a clip.")
    # Nothing is reported on these, so both held-out parts can check.
    splits = complete_splits({"train": samples})
    return {"train": splits["train"], "val": splits["val"] + splits["test"], "test": []}


@dataclass(frozen=True)
class _Decoded:
    content: bytes

    def read_bytes(self) -> bytes:
        return self.content


def _sequence_frames(path: Path, count: int) -> Iterator[tuple[float, Picture]]:
    """Up to `count` frames of a FLIR recording, with their times in seconds."""
    stamps = [stamp for _, stamp in read_frames(path)]
    for thermogram, stamp in islice(read_frames(path), 0, None, len(stamps) // count + 1):
        yield stamp - stamps[0], thermogram.counts


def _from_clip(path: Path, name: str, size: Size, count: int) -> list[Sample]:
    from edgekit.export.clip_frames import clip_frames  # loads GStreamer

    samples = []
    frames = _sequence_frames if path.suffix.lower() in SEQUENCES else clip_frames
    for seconds, picture in frames(path, count):
        # Scaled as the model will see it, so that hundreds fit in memory.
        scaled = cv2.resize(to_eight_bits(picture), Fit.of((picture.shape[1], picture.shape[0]), size).scaled)
        samples.append(Sample(f"{name}@{seconds:.2f}s.png", _Decoded(encode_png(scaled)), no_label, name))
    return samples
