"""Locomotion scores, and the merging of several raters' by the sow paper's rules."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path, PureWindowsPath

from edgekit.errors import EdgekitError
from edgekit.tables import numbers, read_table
from edgekit.texts import fold

_WALK = ("walk", "video", "file", "clip", "table")
_ANIMAL = ("animal", "animal_id", "cow", "cow_id", "sow", "sow_id", "tag", "id")
_SCORE = ("score", "locomotion_score", "lameness_score", "hard_vote")
_RATERS = r"(rater|observer|expert|score)_?(\d+|[a-z])"
_ENDINGS = r"(dlc_.*|(\.(0|mp4|avi|mov|mkv|csv|tsv|txt|slp|h5|jsonl|predictions|analysis))+)$"


@dataclass(frozen=True)
class Verdict:
    walk: str
    animal: str | None
    raters: int
    # What more than half of the raters gave, if anything.
    score: float | None
    # The difference between answers: the votes for the commonest score, less all the others.
    dba: int
    confidence: str


def walk_key(name: str) -> str:
    """`3`, `003.mp4` and `003DLC_resnet50.csv` are one walk."""
    return re.sub(_ENDINGS, "", fold(PureWindowsPath(name).name)).lstrip("0")


def read_scores(path: Path) -> dict[str, Verdict]:
    """By `walk_key`. Several raters have a row each, or a column each."""
    table = read_table(path, _WALK)
    walk, animal = table.column(_WALK) or "", table.column(_ANIMAL) or ""
    columns = [name for name in table.columns if re.fullmatch(_RATERS, name)]
    columns = columns or [name for name in table.columns if name == table.column(_SCORE)]
    if not columns:
        raise EdgekitError(
            f"{path}: it has no column of scores. Call it score, or call them rater_1, rater_2..."
        )
    votes: dict[str, Counter[float]] = defaultdict(Counter)
    known: dict[str, tuple[str, str]] = {}
    # Each animal keeps the spelling that she has first.
    spellings: dict[str, str] = {}
    scores = [numbers(path, table.rows, column) for column in columns]
    for (line, row), *given in zip(table.rows.items(), *scores, strict=True):
        name, whose = row[walk], row.get(animal, "")
        whose = spellings.setdefault(fold(whose), whose)
        if not name:
            raise EdgekitError(f"{path}, line {line}: it names no {walk}. Add one, or remove the row.")
        if known.setdefault(walk_key(name), (name, whose))[1] != whose:
            raise EdgekitError(
                f"{path}, line {line}: {name} has another {animal} above. Correct one of them."
            )
        for score in filterfalse(math.isnan, given):
            if not 0 <= score < 10:
                raise EdgekitError(f"{path}, line {line}: {score:g} is not a score. Give 0 to 9, or nothing.")
            votes[walk_key(name)][score] += 1
    if not votes:
        raise EdgekitError(f"{path}: it holds no scores. Add a row for each walk.")
    return {name: _merge(*known[name], counts) for name, counts in votes.items()}


def _merge(walk: str, animal: str, votes: Counter[float]) -> Verdict:
    (commonest, most), raters = votes.most_common(1)[0], votes.total()
    dba = most - (raters - most)
    confidence = "none" if dba < -1 else "25%" if dba < 0 else "75-100%"
    return Verdict(walk, animal or None, raters, commonest if dba > 0 else None, dba, confidence)
