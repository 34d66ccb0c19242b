"""SQLite is the record; MQTT is a view of it."""

import secrets
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from edgekit.edge.messages import Message
from edgekit.errors import EdgekitError

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE store (epoch TEXT NOT NULL);
INSERT INTO store VALUES ('{{epoch}}');
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    topic TEXT NOT NULL,
    payload TEXT NOT NULL,
    delivered INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX undelivered ON messages (seq) WHERE NOT delivered;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    """Use it from one thread at a time. Methods raise sqlite3.Error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            if (found := self._one("PRAGMA user_version")) > FORMAT:
                raise EdgekitError(f"{path}: it has format {found}, from a newer edgekit. Upgrade edgekit.")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            if not found:
                self._db.executescript(_SCHEMA.format(epoch=secrets.token_hex(4)))
            self.epoch: str = self._db.execute("SELECT epoch FROM store").fetchall()[0][0]
            self._last = self._one(
                "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'messages'"
            )
        except sqlite3.Error as error:
            raise self.explain(error) from error

    def append(self, prefix: str, messages: Sequence[Message]) -> None:
        """Number the messages, and commit them together."""
        rows = []
        for seq, message in enumerate(messages, self._last + 1):
            message.epoch, message.seq = self.epoch, seq
            rows.append((seq, f"{prefix}/{message.camera}/{message.channel}", message.to_json()))
        with self._db:
            self._db.executemany("INSERT INTO messages (seq, topic, payload) VALUES (?, ?, ?)", rows)
        self._last += len(rows)

    def undelivered(self, after: int, limit: int) -> list[tuple[int, str, str]]:
        """The sequence number, topic and payload of each, oldest first."""
        query = (
            "SELECT seq, topic, payload FROM messages WHERE NOT delivered AND seq > ? ORDER BY seq LIMIT ?"
        )
        return self._db.execute(query, (after, limit)).fetchall()

    def mark_delivered(self, seqs: Sequence[int]) -> None:
        with self._db:
            self._db.executemany("UPDATE messages SET delivered = 1 WHERE seq = ?", [(seq,) for seq in seqs])

    def backlog(self) -> int:
        return self._one("SELECT count(*) FROM messages WHERE NOT delivered")

    def explain(self, error: sqlite3.Error) -> EdgekitError:
        cure = (
            "Check that the disk has room and can be written."
            if isinstance(error, sqlite3.OperationalError)
            else "Move the file aside to start a new store."
        )
        return EdgekitError(f"{self.path}: the store failed ({error}). {cure}")

    def close(self) -> None:
        self._db.close()

    def _one(self, query: str) -> int:
        return int(self._db.execute(query).fetchall()[0][0])
