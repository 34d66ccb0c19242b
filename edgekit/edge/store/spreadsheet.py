"""Records as CSV that a spreadsheet opens without changing or running any of it."""

import csv
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TextIO

from edgekit.edge.identity.tags import spaced
from edgekit.edge.messages import Animal

_FIRST = ("time", "camera", "kind", "animal_id", "herd_number", "identity", "usable", "reason")
_LAST = (
    "animal",
    "site",
    "device",
    "id",
    "revision",
    "epoch",
    "seq",
    "clock_synced",
    "model",
    "model_digest",
)
_FORMULA = r"\s*[=+\-@]"
# What a spreadsheet would turn into another number, or a date.
_NUMBER_LIKE = r"(0\d+|\d{12,}|\d+[eE][+-]?\d+|\d+[-/.,:]\d[-/.,:\d]*)$"
_RISKY = re.compile(f"{_FORMULA}|[\t\r]|{_NUMBER_LIKE}")
# A spreadsheet that expects the other separator splits a cell there.
_AFTER_SEPARATOR = re.compile(f"(?<=[,;\n\r\t])(?={_FORMULA})")


def write_csv(records: Callable[[], Iterable[dict[str, Any]]], file: TextIO, semicolons: bool) -> None:
    """`records` is gone through twice, first for the columns."""
    seen: dict[str, Any] = {}
    for record in records():
        seen |= _flatten(record)
    columns = [column for column in _FIRST if column in seen or not seen]
    columns += [column for column in seen if column not in _FIRST + _LAST] + list(_LAST)
    writer = csv.writer(file, delimiter=";" if semicolons else ",")
    writer.writerow(columns)
    plain = {type(None), bool, int} if semicolons else {type(None), bool, int, float}
    for record in records():
        row = _flatten(record)
        writer.writerow([cell if type(cell) in plain else _written(cell) for cell in map(row.get, columns)])


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    row = {key: value for key, value in record.items() if type(value) is not dict and key != "schema"}
    for group in ("quality", "measures", "metrics", "hardware"):
        row |= record.get(group, {})
    if "interval" in row:
        row["interval_low"], row["interval_high"] = row.pop("interval") or (None, None)
    for stage, latency in record.get("stages", {}).items():
        row |= {f"{stage}_{key}": value for key, value in latency.items()}
    if "animal" in record:
        row["animal_id"], row["animal"] = _spellings(**record["animal"]) if record["animal"] else (None, None)
    row["model"], row["model_digest"] = record["model"]["name"], record["model"]["digest"]
    return row


@lru_cache(2**14)
def _spellings(**fields: str) -> tuple[str, str]:
    """Neither is a number, so no digit is rounded away."""
    return spaced(animal := Animal(**fields)), str(animal)


def _written(value: Any) -> str:
    """A float gets a decimal comma."""
    if isinstance(value, str):
        return _as_text(value)
    return " ".join(value) if isinstance(value, list) else str(value).replace(".", ",")


@lru_cache(4096)
def _as_text(text: str) -> str:
    text = _AFTER_SEPARATOR.sub("'", text)
    return f"'{text}" if _RISKY.match(text) else text
