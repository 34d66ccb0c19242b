"""Reading the records back, beside a running service."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from edgekit.edge.store.database import connect, is_damage
from edgekit.edge.store.formats import format_of
from edgekit.errors import EdgekitError

# The highest revision of each ID is its last.
_LATEST = """
SELECT max(seq), json_extract(payload, '$.time') AS time FROM messages
WHERE topic LIKE '%/' || :channel AND json_valid(payload)
GROUP BY json_extract(payload, '$.id')
HAVING (:kind IS NULL OR json_extract(payload, '$.kind') = :kind)
    AND (:camera IS NULL OR json_extract(payload, '$.camera') = :camera)
    AND (:animal IS NULL
        OR :animal IN (json_extract(payload, '$.animal.id'), json_extract(payload, '$.herd_number')))
    AND (:since IS NULL OR time >= :since) AND (:until IS NULL OR time < :until)
ORDER BY time, 1
"""
# The last part of the topic of each kind that is not a record.
_CHANNELS = {"device_alert": "alert", **{kind: kind for kind in ("alert", "state", "metrics", "accuracy")}}


@dataclass(frozen=True)
class Selection:
    # None is every station's records.
    kind: str | None = None
    camera: str | None = None
    # An ID or a herd number.
    animal: str | None = None
    # As `clock.iso` writes them.
    since: str | None = None
    until: str | None = None


@contextmanager
def history(path: Path, wanted: Selection) -> Iterator[Callable[[], Iterator[dict[str, Any]]]]:
    """Yield a function that gives the latest revision of each record, in time order, alike each time."""
    if not path.is_file():
        raise EdgekitError(f"{path}: there is no store yet. Run the service first, or check state_dir.")
    try:
        with closing(connect(path, "ro")) as db:
            format_of(db, path)
            db.execute("BEGIN")
            channel = _CHANNELS.get(wanted.kind or "", "event")
            seqs = [seq for seq, _ in db.execute(_LATEST, {**vars(wanted), "channel": channel})]
            query = "SELECT payload FROM messages WHERE seq = ?"
            yield lambda: (from_json(db.execute(query, (seq,)).fetchone()[0]) for seq in seqs)
    except sqlite3.Error as error:
        cure = (
            "The service replaces a damaged store." if is_damage(error) else "Run this as the service's user."
        )
        raise EdgekitError(f"{path}: cannot read it ({error}). {cure}") from error
