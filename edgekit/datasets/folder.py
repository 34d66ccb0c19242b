"""A dataset's files: listed once, parsed once, and found by the names that labels give them."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from edgekit.datasets.pictures import SUFFIXES
from edgekit.errors import MALFORMED, EdgekitError
from edgekit.tables import read_rows
from edgekit.texts import fold, read_json

BAD_LABELS = "labels are malformed and are left out"

Content = TypeVar("Content")


class Folder:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise EdgekitError(f"{path}: no such folder. Give the folder that holds the pictures and labels.")
        # The one label file to read, if the user named one.
        self.only = path if path.is_file() else None
        self.root = path.parent if self.only else path
        self._files = find_files(self.root)
        self.pictures = [file for file in self._files if file.suffix.lower() in SUFFIXES]
        self.faults: dict[str, list[str]] = defaultdict(list)
        # JSON and CSV files, which may have nothing to do with the labels.
        self.unreadable: dict[Path, EdgekitError] = {}

    def files(self, *suffixes: str) -> list[Path]:
        return [file for file in self._files if file.suffix.lower() in suffixes]

    def label_files(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files(*suffixes) if self.only in (None, file)]

    def name(self, path: Path) -> str:
        return printable(Path(*path.parts[len(self.root.parts) :]))

    def fault(self, cause: str, path: Path, where: object = "") -> None:
        """`cause` reads on from a count, as in '3 labels have no area'."""
        self.faults[cause].append(f"{self.name(path)} {where}".strip())

    @contextmanager
    def label(self, path: Path, where: object) -> Iterator[None]:
        """Read one label in this block. If it is malformed, it is counted and named."""
        try:
            yield
        except MALFORMED:
            self.fault(BAD_LABELS, path, where)

    def picture(self, written: str, label_file: Path) -> Path | None:
        """The picture that a label file means, though it was written on another machine."""
        parts = PurePosixPath(fold(written).strip().replace("\\", "/")).parts or ("",)
        near = label_file.with_suffix("").parts

        def closeness(path: Path) -> tuple[int, int, int]:
            ending = _in_common(parts[-2::-1], map(fold, path.parts[-2::-1]))
            return ending, _in_common(near, path.parts), len(set(near) & set(path.parts))

        found = self._by_name.get(parts[-1]) or self._by_name.get(PurePosixPath(parts[-1]).stem, [])
        found = sorted(found, key=closeness, reverse=True) if len(found) > 1 else found
        if not found or (len(found) > 1 and closeness(found[0]) == closeness(found[1])):
            cause = "fit several pictures" if found else "have no picture"
            self.fault(f"labelled frames {cause} and are left out", label_file, written)
            return None
        return found[0]

    @cached_property
    def json_files(self) -> dict[Path, Any]:
        return dict(self._parse(".json", read_json))

    @cached_property
    def csv_files(self) -> dict[Path, dict[int, list[str]]]:
        return dict(self._parse(".csv", read_rows))

    def _parse(self, suffix: str, read: Callable[[Path], Content]) -> Iterator[tuple[Path, Content]]:
        for path in self.label_files(suffix):
            try:
                yield path, read(path)
            except EdgekitError as error:
                self.unreadable[path] = error

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """With and without the extension."""
        index = defaultdict(list)
        for path in self.pictures:
            index[fold(path.name)].append(path)
            index[fold(path.stem)].append(path)
        return index


def find_files(root: Path) -> list[Path]:
    """Every file below `root`, with 2.png before 10.png, less hidden files and macOS leftovers."""
    found: list[Path] = []
    above: dict[str, frozenset[str]] = {}
    for folder, folders, files in os.walk(root, followlinks=True):
        chain = above.pop(folder, frozenset())
        real = os.path.realpath(folder)
        if real in chain:  # a link to a folder above it
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        above.update({f"{folder.rstrip('/')}/{name}": chain | {real} for name in folders})
        found += (Path(folder, name) for name in files if not name.startswith("."))
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def printable(name: Path) -> str:
    """A file's name as text that JSON can hold, even if it is not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _in_common(first: Iterable[str], second: Iterable[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))
