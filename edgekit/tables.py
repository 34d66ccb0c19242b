"""CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import webencodings

from edgekit.errors import EdgekitError

MAX_BYTES = 256 * 2**20
# The separator and the header are looked for in this many rows.
HEAD_ROWS = 20
# How tools write a cell with no value, in lower case.
MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "none", "-")


@dataclass(frozen=True)
class Table:
    # Each column's `key`.
    columns: list[str]
    # By line number. Each row has every column.
    rows: dict[int, dict[str, str]]

    def column(self, names: Collection[str]) -> str | None:
        """The first of these keys that the table has."""
        return next((name for name in names if name in self.columns), None)


def key(title: str) -> str:
    """`Animal ID` and `animal-id` are both `animal_id`."""
    return re.sub(r"[\W_]+", "_", title.casefold()).strip("_")


def number(text: str) -> float:
    """For values that never have a thousands separator, so that a comma is a decimal comma."""
    return float(text.replace(",", "."))


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with its byte-order mark, as Windows saves it. Lines end in a line feed."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise EdgekitError(f"{path}: it is larger than {MAX_BYTES >> 20} MB. Split it.")
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", "strict")
    except UnicodeDecodeError as error:
        raise EdgekitError(f"{path}: it is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise EdgekitError(f"{path}: cannot read it ({error.strerror}). Check the path.") from error
    return io.StringIO(text, newline=None).read()


def read_rows(path: Path) -> dict[int, list[str]]:
    """Rows that are not blank, by line number, split at the separator that most of the first rows have."""
    text = read_text(path)
    head = list(islice(filter(str.strip, io.StringIO(text)), HEAD_ROWS))
    try:
        delimiter = max(
            ";\t,", key=lambda mark: sum(len(row) > 1 for row in csv.reader(head, delimiter=mark))
        )
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, list(map(str.strip, row))) for row in reader)
        return {line: cells for line, cells in rows if any(cells)}
    except csv.Error as error:
        raise EdgekitError(f"{path}: it is not valid CSV ({error}). Export it again.") from error


def read_table(path: Path, *required: Collection[str]) -> Table:
    """The header is the first row that has one key from each of `required`. Rows above it are titles."""
    rows = read_rows(path)
    for top in islice(rows, HEAD_ROWS):
        columns = [key(cell) for cell in rows[top]]
        if all(set(names) & set(columns) for names in required):
            break
    else:
        wanted = " and ".join(f"one of ({', '.join(names)})" for names in required)
        raise EdgekitError(f"{path}: it has no header row that names {wanted}. Add one.")
    if twice := next((name for name in columns if name and columns.count(name) > 1), None):
        raise EdgekitError(f"{path}, line {top}: two columns are called {twice}. Rename or remove one.")

    table = Table([name for name in columns if name], {})
    for line, cells in rows.items():
        if line > top and cells != rows[top]:
            if any(cells[len(columns) :]):
                raise EdgekitError(
                    f"{path}, line {line}: it has more cells than the header. Quote any separator in a cell."
                )
            padded = cells + [""] * (len(columns) - len(cells))
            table.rows[line] = {name: cell for name, cell in zip(columns, padded, strict=False) if name}
    return table
