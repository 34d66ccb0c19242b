"""Reading a bundle. Members are checked, read into memory and never unpacked to disk."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from edgekit.arrays import Bytes, Floats
from edgekit.bundle.frames import decode_label
from edgekit.bundle.manifest import (
    CHECK_INPUTS,
    FORMAT,
    MANIFEST,
    MAX_MANIFEST_BYTES,
    FrameSet,
    Manifest,
    Precision,
    Typing,
    graph_name,
    reference_name,
)
from edgekit.datasets import Sample
from edgekit.errors import EdgekitError, explain

_MAX_BYTES = 4 * 2**30
# ONNX names another file of weights under this key. Its tag and length may each be padded with a zero byte.
_OUTSIDE_FILE = b"\x0a\x08location", b"\x00location", b"\x00\x08location"
_ZIP_ERRORS = (zipfile.BadZipFile, OSError, EOFError, RuntimeError, ValueError)


class Bundle:
    """An open .ekb file. It stays readable if a new export replaces it on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise EdgekitError(f"{path}: no such file. Make a bundle with edgekit export.")
        try:
            self._archive = zipfile.ZipFile(path)
        except PermissionError as error:
            raise EdgekitError(f"{path}: {error.strerror}. Let this user read it.") from error
        except _ZIP_ERRORS as error:
            raise self._damaged("it is cut short, or not a bundle") from error
        if sum(member.file_size for member in self._archive.infolist()) > _MAX_BYTES:
            raise self._damaged(f"it holds more than {_MAX_BYTES >> 30} GiB")
        listing = self._unchecked(MANIFEST, MAX_MANIFEST_BYTES)
        self.manifest = self._parse(listing)
        # The manifest holds every other member's checksum, so this names the whole bundle.
        self.digest = hashlib.sha256(listing).hexdigest()[:12]
        for name in self.manifest.files:
            self.read(name)

    def read(self, name: str) -> bytes:
        content = self._unchecked(name, _MAX_BYTES)
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise self._damaged(f"{name} does not match its checksum")
        return content

    def graph(self, precision: Precision, typing: Typing) -> bytes:
        content = self.read(graph_name(precision, typing))
        if any(key in content for key in _OUTSIDE_FILE):
            raise self._damaged("a graph refers to a file outside it")
        return content

    def checks(self, precision: Precision) -> tuple[Bytes, Floats]:
        """A few (N, H, W, C) inputs, and what the FP32-typed graph gave for them on the workstation."""
        inputs, outputs = self._array(CHECK_INPUTS), self._array(reference_name(precision))
        if inputs.shape[1:] != self.manifest.spec.input_shape or not 0 < len(inputs) == len(outputs):
            raise self._damaged("its check frames do not fit its model")
        return inputs, outputs

    def samples(self, frames: FrameSet) -> list[Sample]:
        """`frames` is the manifest's `select` or `report`."""
        return [
            Sample(
                frame.name,
                _Member(self, frame.image),
                partial(decode_label, _Member(self, frame.label), self.manifest.spec),
            )
            for frame in frames.frames
        ]

    def _array(self, name: str) -> NDArray[Any]:
        try:
            return np.asarray(np.load(io.BytesIO(self.read(name)), allow_pickle=False))
        except (ValueError, EOFError, MemoryError) as error:
            raise self._damaged(f"{name} is not a plain array") from error

    def _unchecked(self, name: str, limit: int) -> bytes:
        try:
            member = self._archive.getinfo(name)
            if member.compress_type != zipfile.ZIP_STORED:
                raise self._damaged(f"{name} has been repacked")
            if member.file_size > limit:
                raise self._damaged(f"{name} is over {limit >> 20} MiB")
            return self._archive.read(member)
        except KeyError as error:
            raise self._damaged(f"it has no {name}") from error
        except _ZIP_ERRORS as error:
            raise self._damaged(f"{name} is corrupt") from error

    def _parse(self, listing: bytes) -> Manifest:
        try:
            fields = json.loads(listing)
            if fields["format"] > FORMAT:
                raise EdgekitError(
                    f"{self.path}: it has format {fields['format']}, and this edgekit reads up to {FORMAT}. "
                    "Upgrade edgekit."
                )
            return Manifest.model_validate(fields)
        except ValidationError as error:
            raise self._damaged(f"in {MANIFEST}, {explain(error)}") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self._damaged(f"{MANIFEST} is not a manifest") from error

    def _damaged(self, cause: str) -> EdgekitError:
        return EdgekitError(f"{self.path}: the bundle is damaged ({cause}). Copy or export it again.")


@dataclass(frozen=True)
class _Member:
    bundle: Bundle
    name: str

    def read_bytes(self) -> bytes:
        return self.bundle.read(self.name)

    def __str__(self) -> str:
        return f"{self.bundle.path}: {self.name}"
