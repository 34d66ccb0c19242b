"""Tag reads from a serial port, or from the file that goes with a clip."""

import logging
import math
import re
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import serial

from edgekit.edge.identity.herd import TAG_COLUMNS
from edgekit.edge.identity.join import LONGEST_S, Read
from edgekit.edge.identity.settings import IdentitySettings
from edgekit.edge.identity.tags import BitOrder, parse_tag
from edgekit.edge.notices import Notices
from edgekit.errors import EdgekitError
from edgekit.tables import numbers, read_table

log = logging.getLogger(__name__)

_RETRY_S = 2
_MAX_LINE = 256
# A reader repeats a tag many times a second, and each read that is passed on costs a commit.
_REPEAT_S = 0.25


def read_log(path: Path, camera: str, bit_order: BitOrder | None) -> list[Read]:
    table = read_table(path, ("time_s",), TAG_COLUMNS)
    tag, reads = table.column(TAG_COLUMNS) or "", []
    firsts = numbers(path, table.rows, "time_s", required=True)
    lasts = numbers(path, table.rows, "until_s") if "until_s" in table.columns else firsts
    for (line, row), first, until in zip(table.rows.items(), firsts, lasts, strict=True):
        last = first if math.isnan(until) else until
        try:
            if not 0 <= last - first <= LONGEST_S:
                raise ValueError(f"until_s must follow time_s, by at most {LONGEST_S // 3600} hours")
            reads.append(Read(camera, parse_tag(row[tag], bit_order), first, last, visit=last > first))
        except ValueError as error:
            raise EdgekitError(f"{path}, line {line}: {error}.") from None
    return reads


class SerialReader:
    """A thread that serves all the cameras at one antenna, and opens the port again whenever it fails."""

    def __init__(self, cameras: Mapping[str, IdentitySettings], put: Callable[[Read], None]) -> None:
        self._cameras, self._put = cameras, put
        self._settings = next(iter(cameras.values()))
        self._notices, self._closed = Notices(log), threading.Event()
        self._thread = threading.Thread(target=self._run, name="tag reader", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        name = str(self._settings.port)
        while not self._closed.is_set():
            try:
                # Opening drops what the port has buffered, whose times are unknown.
                with serial.Serial(name, self._settings.baud, timeout=0.2, exclusive=True) as port:
                    log.info("Reading tags from %s", name)
                    self._listen(port)
            except (OSError, ValueError) as error:
                cure = "Check its cable, and that this user is in the dialout group."
                self._notices.warn("port", f"{name}: cannot read tags ({error}). {cure}")
                self._closed.wait(_RETRY_S)

    def _listen(self, port: serial.Serial) -> None:
        rest, previous, passed_at = b"", None, 0.0
        while not self._closed.is_set():
            *lines, rest = re.split(rb"[\r\n\x02\x03]", rest + port.read(port.in_waiting or 1))
            rest, now = rest[:_MAX_LINE], time.monotonic()
            for line in filter(bytes.strip, lines):
                try:
                    tag = parse_tag(line.decode("latin-1"), self._settings.hex)
                except ValueError as error:
                    self._notices.warn("line", f"{port.name}: {error}. If all are so, check identity.baud.")
                    continue
                if tag != previous or now - passed_at >= _REPEAT_S:
                    previous, passed_at = tag, now
                    for camera in self._cameras:
                        self._put(Read(camera, tag, now, now))
