"""The folders of pictures that the device keeps for a while. They are the first to go from a full disk."""

import shutil
from contextlib import suppress
from pathlib import Path

# Of recent records, for the page; and of frames that await `edgekit labels export`.
PICTURES, SAMPLES = "pictures", "samples"
# With less free space than this, the records need all of it.
_MIN_FREE = 256 * 2**20


def has_room(state_dir: Path) -> bool:
    return shutil.disk_usage(state_dir).free > _MIN_FREE


def delete_oldest(state_dir: Path, wanted: int) -> None:
    """Free `wanted` bytes, or all that there are."""
    for folder in (PICTURES, SAMPLES):
        files = []
        for path in (state_dir / folder).rglob("*.*"):
            with suppress(OSError):
                files.append(((status := path.stat()).st_mtime, status.st_size, path))
        for _, size, path in sorted(files):
            if wanted <= 0:
                return
            with suppress(OSError):
                path.unlink()
                wanted -= size
