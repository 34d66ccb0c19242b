"""CSV as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from edgekit.errors import EdgekitError
from edgekit.texts import fold, read_text

# The separator and the header are looked for in this many rows.
HEAD_ROWS = 20
# How tools write a cell with no value, in lower case.
MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "none", "-")
# How a spreadsheet's last row begins, if it sums up the others.
_SUMMARIES = ("total", "totals", "sum", "mean", "average")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")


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
    return re.sub(r"[\W_]+", "_", fold(title)).strip("_")


def number(text: str) -> float:
    """For values that never have a thousands separator, so that a comma is a decimal comma."""
    return float(text.replace(",", "."))


def numbers(path: Path, rows: Mapping[int, Any], column: int | str, required: bool = False) -> list[float]:
    """The column at an index, or under a key. An empty cell is NaN, unless it is `required`."""
    cells, values = {line: row[column] for line, row in rows.items()}, []
    column = column + 1 if isinstance(column, int) else column
    for line, text in cells.items():
        try:
            values.append(number(text))
            fine = not required or abs(values[-1]) < 1e12
        except ValueError:
            values.append(math.nan)
            fine = not required and text.lower() in MISSING
        if not fine:
            raise EdgekitError(
                f"{path}, line {line}, column {column}: {text[:40]!r} is not a number. "
                "Write it as 1234.5, with no unit or thousands separator."
            )
    # 980 and 1,013 in one column.
    marked = (line for line, text in cells.items() if "," in text or "." in text)
    first = next(marked, None)
    if (
        first
        and all(_THOUSANDS.fullmatch(cells[line]) for line in chain([first], marked))
        and any(value >= 100 for value in values)
    ):
        raise EdgekitError(
            f"{path}, line {first}, column {column}: {cells[first]} may be a decimal or in thousands. "
            "Save it with no thousands separator, or add a 0 to the decimal."
        )
    return values


def read_rows(path: Path) -> dict[int, list[str]]:
    """Rows that are not blank, by line number, split at the separator that most of the first rows have."""
    text = read_text(path)
    # Beside another separator, a comma between digits is a decimal comma.
    head = [
        re.sub(r"(?<=\d),(?=\d)", ".", line) if re.search("[;\t]", line) else line
        for line in islice(filter(str.strip, io.StringIO(text)), HEAD_ROWS)
    ]
    try:
        delimiter = max(
            ";\t,", key=lambda mark: sum(len(row) > 1 for row in csv.reader(head, delimiter=mark))
        )
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        stripped = ((reader.line_num, list(map(str.strip, row))) for row in reader)
        rows = {line: cells for line, cells in stripped if any(cells)}
    except csv.Error as error:
        raise EdgekitError(f"{path}: it is not valid CSV ({error}). Export it again.") from error
    if rows and key(rows[max(rows)][0]) in _SUMMARIES:
        rows.popitem()
    return rows


def rows_below(path: Path, rows: dict[int, list[str]], top: int) -> dict[int, list[str]]:
    """The rows after the header on line `top`, each as wide as it, less any repeats of it."""
    width, body = len(rows[top]), {}
    for line, cells in rows.items():
        if line > top and cells != rows[top]:
            if any(cells[width:]):
                raise EdgekitError(
                    f"{path}, line {line}: it has more cells than the header. Quote any separator in a cell."
                )
            body[line] = cells[:width] + [""] * (width - len(cells))
    return body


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

    body = {
        line: {name: cell for name, cell in zip(columns, cells, strict=True) if name}
        for line, cells in rows_below(path, rows, top).items()
    }
    return Table([name for name in columns if name], body)
