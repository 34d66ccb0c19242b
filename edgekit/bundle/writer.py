"""Writing a bundle."""

import hashlib
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgekit.bundle.frames import encode_label, encode_picture
from edgekit.bundle.manifest import MANIFEST, MAX_FRAMES, Frame, Manifest
from edgekit.datasets import Sample
from edgekit.datasets.subsets import draw
from edgekit.files import replacing

_MAX_SET_BYTES = 64 * 2**20


@contextmanager
def writing_bundle(path: Path) -> Iterator["BundleWriter"]:
    """The file appears only if the block ends without an error."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        yield BundleWriter(archive)


class BundleWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._files: dict[str, str] = {}

    def add(self, name: str, content: bytes) -> None:
        self._files[name] = hashlib.sha256(content).hexdigest()
        # Undated, so that the same export gives the same file.
        self._archive.writestr(zipfile.ZipInfo(name), content)

    def add_array(self, name: str, array: NDArray[Any]) -> None:
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        self.add(name, content.getvalue())

    def add_frames(self, folder: str, samples: Sequence[Sample]) -> dict[int, Frame]:
        """Add a random draw of `samples`, as many as a set may hold. The keys are their indices."""
        frames: dict[int, Frame] = {}
        used = 0
        for index in draw(range(len(samples)), MAX_FRAMES):
            sample = samples[index]
            picture, truth = sample.load()
            kind, image = encode_picture(sample, picture)
            used += len(image)
            if used > _MAX_SET_BYTES and frames:
                break
            suffix, label = encode_label(truth)
            frame = frames[index] = Frame(
                name=sample.name,
                image=f"{folder}/{index}{kind}",
                label=f"{folder}/{index}.label{suffix}",
            )
            self.add(frame.image, image)
            self.add(frame.label, label)
        return dict(sorted(frames.items()))

    def finish(self, manifest: Manifest) -> None:
        self.add(
            MANIFEST,
            manifest.model_copy(update={"files": dict(self._files)}).model_dump_json(indent=1).encode(),
        )
