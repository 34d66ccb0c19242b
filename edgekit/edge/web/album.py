"""Small pictures of recent records. They are kept as plain pixels, and encoded when someone looks."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edgekit.arrays import Bytes
from edgekit.edge.notices import Notices
from edgekit.edge.store.pictures import PICTURES, has_room
from edgekit.edge.web.view import View

log = logging.getLogger(__name__)

_LONG_SIDE, _PER_CAMERA = 320, 200
_TIDY_EVERY_S = 60


class Album:
    def __init__(self, state_dir: Path, keep_days: float) -> None:
        self._state_dir, self._folder, self._keep_s = state_dir, state_dir / PICTURES, keep_days * 86400
        self._tidy_due, self._notices = 0.0, Notices(log)

    def collect(self, views: Mapping[str, View]) -> None:
        """Write the pictures that wait, and delete those past the limits."""
        if not any(view.waiting for view in views.values()) and time.monotonic() < self._tidy_due:
            return
        self._tidy_due = time.monotonic() + _TIDY_EVERY_S
        try:
            room = has_room(self._state_dir)
            for camera, view in views.items():
                for _ in range(len(view.waiting)):
                    record, shot = view.waiting.popleft()
                    if room:
                        self._write(self._path(camera, record), shot.drawn(_LONG_SIDE))
            self._tidy(_PER_CAMERA if room else 0)
        except OSError as error:
            self._notices.warn("write", f"{self._folder}: records get no pictures ({error.strerror}).")

    def has(self, camera: str, record: str) -> bool:
        return self._path(camera, record).is_file()

    def picture(self, camera: str, record: str) -> Bytes | None:
        """(h, w, 3) uint8 BGR; None if it is gone, or a power cut left only a part."""
        try:
            return np.asarray(np.load(self._path(camera, record)))
        except (OSError, ValueError, EOFError):
            return None

    def _path(self, camera: str, record: str) -> Path:
        return self._folder / camera / f"{record}.npy"

    def _write(self, path: Path, pixels: Bytes) -> None:
        """It is not synced, which would hold up the store's own writes."""
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(part := path.with_stem("part"), pixels)
        part.replace(path)

    def _tidy(self, most: int) -> None:
        oldest = time.time() - self._keep_s
        for folder in self._folder.glob("*"):
            newest_first = sorted(
                ((path.stat().st_mtime, path) for path in folder.glob("*.npy")), reverse=True
            )
            for rank, (written, path) in enumerate(newest_first):
                if rank >= most or written < oldest:
                    path.unlink(missing_ok=True)
