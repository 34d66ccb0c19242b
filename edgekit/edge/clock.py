"""Wall-clock time in messages."""

import ctypes
from datetime import datetime, timezone

_TIME_ERROR = 5
_libc = ctypes.CDLL(None)


def iso(wall: float) -> str:
    return (
        datetime.fromtimestamp(wall, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )


def is_synced() -> bool:
    """Whether the kernel says that NTP is steering the clock."""
    query = ctypes.create_string_buffer(512)  # a zeroed struct timex changes nothing
    return 0 <= int(_libc.adjtimex(query)) < _TIME_ERROR
