"""DeepLabCut's and SLEAP's files, which hold both labels to train on and walks to measure."""

from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import Any

from edgekit.errors import MALFORMED, EdgekitError, needs_extra
from edgekit.tables import HEAD_ROWS, key

AXES = {"x": 0, "y": 1, "likelihood": 2, "score": 2, "confidence": 2, "conf": 2}
# For each animal and keypoint, the column of each of its AXES.
Columns = dict[str, dict[str, dict[int, int]]]


def deeplabcut_header(rows: dict[int, list[str]]) -> tuple[int, Columns] | None:
    """The last of its three lines, or four for several animals, and its columns; None for another table."""
    titled = {key(cells[0]): line for line, cells in islice(rows.items(), HEAD_ROWS)}
    if not titled.keys() >= {"bodyparts", "coords"}:
        return None
    axes = list(map(key, rows[titled["coords"]]))
    individuals = rows[titled["individuals"]] if "individuals" in titled else [""] * len(axes)
    animals: Columns = defaultdict(lambda: defaultdict(dict))
    spellings: dict[str, str] = {}
    for column, (animal, part, axis) in enumerate(
        zip(individuals, rows[titled["bodyparts"]], axes, strict=False)
    ):
        # `single` holds landmarks that belong to no animal.
        if axis in AXES and key(animal) != "single":
            animals[animal][spellings.setdefault(key(part), part)][AXES[axis]] = column
    return titled["coords"], animals


def open_sleap(path: Path) -> Any:
    """A project or an analysis .h5, as sleap-io's `Labels`."""
    with needs_extra("sleap"):
        import sleap_io
    try:
        return (sleap_io.load_slp if path.suffix.lower() == ".slp" else sleap_io.load_analysis_h5)(str(path))
    except (*MALFORMED, OSError) as error:
        raise EdgekitError(
            f"{path}: it is missing, damaged, or not a SLEAP file. From DeepLabCut, give the CSV."
        ) from error
