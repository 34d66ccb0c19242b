"""The database file, and its table of messages."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from edgekit.edge.messages import Message
from edgekit.edge.store.formats import checksum, format_of, migrate

STORE_FILE = "edgekit.db"
# The log stays near 1 MB, so that a nearly full disk has room for it.
_SETTINGS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 250;"

_Kind = TypeVar("_Kind", bound=Message)


class Row(NamedTuple):
    seq: int
    topic: str
    payload: str
    routine: bool
    uptime: float


def is_damage(error: sqlite3.Error) -> bool:
    """As against a disk that is full or will not write."""
    return not isinstance(error, sqlite3.OperationalError) or str(error).startswith("no such")


def restore(kind: type[_Kind], payload: str) -> _Kind:
    try:
        return kind.model_validate_json(payload)
    except ValidationError:
        raise sqlite3.DatabaseError("a stored record cannot be read") from None


def connect(path: Path, mode: str) -> sqlite3.Connection:
    db = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode={mode}", timeout=1, uri=True, check_same_thread=False
    )
    # Damaged text then fails its checksum.
    db.text_factory = lambda text: text.decode(errors="replace")
    return db


def backlog(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM messages WHERE NOT delivered").fetchall()[0][0])


class Store:
    """Use it from one thread at a time, and write inside `transaction`. Methods raise sqlite3.Error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = sqlite3.connect(":memory:", check_same_thread=False)

    def open(self) -> None:
        self._db.close()
        self._db = connect(self.path, "rwc")
        found = format_of(self._db, self.path)
        self._db.executescript(_SETTINGS)
        migrate(self._db, found)
        if not (rows := self.execute("SELECT epoch, uptime, lost FROM store")):
            raise sqlite3.DatabaseError("it has no epoch")
        self.epoch: str = rows[0][0]
        self.lost: int = rows[0][2]
        self._opened: float = time.monotonic() - rows[0][1]

    def uptime(self) -> float:
        """The seconds for which the store has been open, in all. No jump of the clock moves it."""
        return time.monotonic() - self._opened

    def execute(self, query: str, *values: Any) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all or nothing, `lost` included."""
        lost = self.lost
        try:
            yield
            if self._db.in_transaction or self.lost != lost:
                self.execute("UPDATE store SET uptime = ?, lost = ?", self.uptime(), self.lost)
                self._db.commit()
        except BaseException:
            self.lost = lost
            self._db.rollback()
            raise

    def append(self, prefix: str, message: Message) -> None:
        """Give the message the next number, and add it."""
        message.epoch, message.seq = self.epoch, self.last_seq() + 1
        topic = f"{prefix}/{message.topic.format(camera=message.camera)}"
        self.insert(Row(message.seq, topic, message.to_json(), message.routine, self.uptime()))

    def insert(self, row: Row) -> None:
        self.execute(
            "INSERT INTO messages (seq, topic, payload, routine, uptime, checksum) VALUES (?, ?, ?, ?, ?, ?)",
            *row, checksum(row.topic, row.payload),
        )  # fmt: skip

    def last_seq(self) -> int:
        return int(self.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'messages'")[0][0])

    def waiting_topics(self) -> list[str]:
        """One step of the index each, however long the backlog is."""
        topics, query = [""], "SELECT min(topic) FROM messages WHERE NOT delivered AND topic > ?"
        while topic := self.execute(query, topics[-1])[0][0]:
            topics.append(topic)
        return topics[1:]

    def waiting(self, topic: str, after: int, limit: int) -> list[int]:
        """The sequence numbers of undelivered messages."""
        query = "SELECT seq FROM messages WHERE NOT delivered AND topic = ? AND seq > ? ORDER BY seq LIMIT ?"
        return [seq for (seq,) in self.execute(query, topic, after, limit)]

    def between(self, first: int, last: int, limit: int) -> list[Row]:
        rows = self.execute(
            "SELECT seq, topic, payload, routine, uptime, checksum FROM messages "
            "WHERE seq BETWEEN ? AND ? ORDER BY seq LIMIT ?",
            first, last, limit,
        )  # fmt: skip
        if any(checksum(row[1], row[2]) != row[5] for row in rows):
            raise sqlite3.DatabaseError("a stored message fails its checksum")
        return [Row(*row[:5]) for row in rows]

    def mark_delivered(self, seqs: Iterable[int]) -> None:
        for seq in seqs:
            self.execute("UPDATE messages SET delivered = 1 WHERE seq = ?", seq)

    def backlog(self) -> int:
        return backlog(self._db)

    def close(self) -> None:
        self._db.close()
