"""The herd list: which tags, collars and herd numbers are one animal, and when."""

import logging
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from edgekit.edge.identity.tags import parse_tag
from edgekit.edge.messages import Animal
from edgekit.errors import EdgekitError
from edgekit.tables import MISSING, read_table
from edgekit.texts import fold

log = logging.getLogger(__name__)

# The schemes of a farm's own numbers.
HERD, COLLAR = "herd", "collar"
TAG_COLUMNS = ("tag", "eid", "rfid", "ear_tag", "electronic_id", "transponder")
_NUMBER_COLUMNS = ("number", "herd_number", "vid", "visual_id", "animal_number", "cow_number", "cow", "name")
_COLUMNS = (TAG_COLUMNS, _NUMBER_COLUMNS, ("collar",), ("from", "valid_from"), ("until", "to", "valid_until"))
# A failed formula, or a long number that was rounded.
_SPOILT = re.compile(r"#[A-Z/0]+[!?]|\d([.,]\d+)?[Ee]\+\d+")
_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y"]


@dataclass(frozen=True)
class _Entry:
    animal: Animal
    number: str | None
    first: date
    last: date


class Herd:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stamp = self._modified()
        self._entries = _read(path) if path else {}

    def find(self, tag: Animal, day: date) -> tuple[Animal, str | None]:
        """The animal that wore it on that day, and her herd number. An unlisted tag stands for itself."""
        worn = (entry for entry in self._entries.get(_key(tag), ()) if entry.first <= day <= entry.last)
        return (entry.animal, entry.number) if (entry := next(worn, None)) else (tag, None)

    def refresh(self) -> None:
        """Take up a changed file. A faulty one leaves the last good list in use."""
        if self._path and (stamp := self._modified()) != self._stamp:
            self._stamp = stamp
            try:
                self._entries = _read(self._path)
                log.info("%s: read again", self._path)
            except EdgekitError as error:
                log.warning("%s The earlier list stays in use.", error)

    def _modified(self) -> int | None:
        try:
            return self._path.stat().st_mtime_ns if self._path else None
        except OSError:
            return None


def _read(path: Path) -> dict[tuple[str, str], list[_Entry]]:
    table = read_table(path, (*TAG_COLUMNS, "collar"), _NUMBER_COLUMNS)
    columns = [table.column(names) or "" for names in _COLUMNS]
    entries: dict[tuple[str, str], list[_Entry]] = defaultdict(list)
    rows = {line: [_cell(row.get(column, "")) for column in columns] for line, row in table.rows.items()}
    layouts = _DATES + _slashed_layouts([text for row in rows.values() for text in row[-2:]])
    for line, (tag, number, collar, first, last) in rows.items():
        try:
            if broken := next(filter(_SPOILT.fullmatch, (number, collar)), None):
                raise ValueError(f"a spreadsheet has left {broken}; type the number as text")
            # The most official name comes first, and is the one that records carry.
            names = [parse_tag(tag)] if tag else []
            names += [Animal(scheme=s, id=text) for s, text in ((HERD, number), (COLLAR, collar)) if text]
            if not names:
                continue
            entry = _Entry(
                names[0], number or None, _day(first, layouts, date.min), _day(last, layouts, date.max)
            )
            if entry.last < entry.first:
                raise ValueError("it ends before it begins; check its dates")
            for name in names:
                for other in entries[_key(name)]:
                    if other != entry and max(other.first, entry.first) <= min(other.last, entry.last):
                        raise ValueError(
                            f"{name.id} is listed twice; remove a row, or give from and until dates"
                        )
        except ValueError as error:
            raise EdgekitError(f"{path}, line {line}: {error}.") from None
        for name in names:
            entries[_key(name)].append(entry)
    return entries


def _key(name: Animal) -> tuple[str, str]:
    return name.scheme, fold(name.id)


def _cell(text: str) -> str:
    """Without the marks that exports put on an empty cell or a whole number."""
    text = unicodedata.normalize("NFKC", text)
    return "" if text.lower() in MISSING else re.sub(r"^(\d+)[.,]00?$", r"\1", text)


def _slashed_layouts(dates: list[str]) -> list[str]:
    """01/02/2027 is read only if another date shows which part is the day."""
    slashed = [text for text in dates if re.match(r"\d\d?/", text)]
    fitting = [
        layout for layout in ("%d/%m/%Y", "%m/%d/%Y") if all(_parse(text, [layout]) for text in slashed)
    ]
    return fitting if len(fitting) == 1 else []


def _day(text: str, layouts: list[str], default: date) -> date:
    if not (day := _parse(text, layouts) if text else default):
        raise ValueError(f"the date {text[:40]!r} is unclear; write it as 2027-01-31")
    return day


def _parse(text: str, layouts: list[str]) -> date | None:
    for layout in layouts:
        with suppress(ValueError):
            return datetime.strptime(text.removesuffix(" 00:00:00"), layout).date()
    return None
