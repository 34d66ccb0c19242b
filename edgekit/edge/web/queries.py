"""What the page asks of the store. Each query walks an index for a bounded number of rows."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any, TypeAlias

from edgekit.edge import clock

Payload: TypeAlias = dict[str, Any]

# SQLite uses an index on an expression only where a query spells it, and the index's condition, alike.
_KIND, _CAMERA, _TIME, _ID, _ANIMAL, _NUMBER = (
    f"json_extract(payload, '$.{key}')"
    for key in ("kind", "camera", "time", "id", "animal.id", "herd_number")
)
_SERIES = f"messages WHERE json_valid(payload) AND {_KIND} = ? AND {_CAMERA} = ?"
_RECORDS = "messages WHERE NOT routine AND json_valid(payload)"
# The last revision of an ID is its highest.
_CURRENT = f"seq = (SELECT max(seq) FROM {_RECORDS} AND {_ID} = json_extract(own.payload, '$.id'))"
_OWN = f"messages AS own WHERE NOT routine AND json_valid(payload) AND {_CURRENT}"
# A chart has this many points. Each averages its first readings: a quarter of an hour's, by default.
POINTS, _READINGS = 96, 90


def newest(db: sqlite3.Connection, kind: str, camera: str, limit: int, since: float = 0) -> list[Payload]:
    """Messages that are never revised, newest first. Those from a clock that ran ahead are left out."""
    query = f"SELECT payload FROM {_SERIES} AND {_TIME} BETWEEN ? AND ? ORDER BY {_TIME} DESC LIMIT ?"
    return _payloads(db.execute(query, (kind, camera, clock.iso(since), clock.iso(clock.now() + 1), limit)))


def accuracies(db: sqlite3.Connection, camera: str) -> list[Payload]:
    """The latest of each sort of label, among the last hundred figures."""
    query = (
        f"SELECT payload, max({_TIME}) FROM (SELECT payload FROM {_SERIES} ORDER BY {_TIME} DESC LIMIT 100) "
        "GROUP BY json_extract(payload, '$.labels')"
    )
    return [json.loads(payload) for payload, _ in db.execute(query, ("accuracy", camera))]


def records(
    db: sqlite3.Connection, series: Iterable[tuple[str, str]], limit: int, since: float = 0
) -> list[Payload]:
    """The latest revisions for these kinds and cameras, newest first."""
    query = (
        f"SELECT payload FROM {_OWN} AND {_KIND} = ? AND {_CAMERA} = ? AND {_TIME} >= ? "
        f"ORDER BY {_TIME} DESC LIMIT ?"
    )
    rows = (row for pair in series for row in db.execute(query, (*pair, clock.iso(since), limit)))
    return _newest_first(_payloads(rows))[:limit]


def of_animal(db: sqlite3.Connection, animal: str, limit: int) -> list[Payload]:
    """Her records and alerts, newest first, without those that turned out to be another's."""
    query = f"SELECT payload FROM {_OWN} AND {_ANIMAL} = ? ORDER BY seq DESC LIMIT ?"
    return _newest_first(_payloads(db.execute(query, (animal, limit))))


def bearer_of(db: sqlite3.Connection, herd_number: str) -> tuple[str, str] | None:
    """The scheme and ID of the animal that last had this herd number."""
    query = f"SELECT payload FROM {_OWN} AND {_NUMBER} = ? ORDER BY seq DESC LIMIT 1"
    animals = (record["animal"] for record in _payloads(db.execute(query, (herd_number,))))
    return next(((animal["scheme"], animal["id"]) for animal in animals), None)


def speed(db: sqlite3.Connection, camera: str, first: float, last: float) -> list[Payload]:
    """A point for each slice of the time that has readings: their mean FPS, and their worst p99."""
    fps, seconds, p99 = (
        f"json_extract(payload, '$.{key}')" for key in ("fps", "interval_s", "latency_p99_ms")
    )
    query = (
        f"SELECT sum({fps} * {seconds}) / sum({seconds}), max({p99}) FROM (SELECT payload FROM {_SERIES} "
        f"AND {_TIME} >= ? AND {_TIME} < ? ORDER BY {_TIME} LIMIT {_READINGS})"
    )
    step, points = (last - first) / POINTS, []
    for start in (first + index * step for index in range(POINTS)):
        mean, worst = db.execute(
            query, ("metrics", camera, clock.iso(start), clock.iso(start + step))
        ).fetchone()
        if mean is not None:
            points.append(
                {"time": clock.iso(start + step / 2), "fps": round(mean, 2), "latency_p99_ms": worst}
            )
    return points


def _payloads(rows: Iterable[tuple[str]]) -> list[Payload]:
    return [json.loads(payload) for (payload,) in rows]


def _newest_first(payloads: list[Payload]) -> list[Payload]:
    return sorted(payloads, key=lambda payload: (payload["time"], payload["seq"]), reverse=True)
