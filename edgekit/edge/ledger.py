"""From what cameras and readers report to committed messages, whatever the disk does."""

import logging
import sqlite3
import time
from collections.abc import Sequence
from typing import Literal, TypeAlias

from edgekit.edge import clock
from edgekit.edge.alerts.visits import Visits
from edgekit.edge.identity.herd import Herd
from edgekit.edge.identity.join import Read
from edgekit.edge.identity.passages import Clip, Passage, Passages
from edgekit.edge.messages import Event, Message, StoreHealth
from edgekit.edge.notices import Notices
from edgekit.edge.site import Site
from edgekit.edge.store import STORE_FILE, Store, is_damage
from edgekit.edge.store.retention import Retention
from edgekit.edge.store.salvage import salvage
from edgekit.errors import EdgekitError

log = logging.getLogger(__name__)

Item: TypeAlias = Message | Passage | Read | Clip

_CHORES_EVERY_S = 60
_CURE = "Check that the disk has room and can be written."


class Ledger:
    """A record, its identity and its alert are committed together. Use it from one thread at a time."""

    def __init__(self, site: Site) -> None:
        self._site, self._herd = site, Herd(site.herd)
        self.store = Store(site.state_dir / STORE_FILE)
        cameras = {name: camera.identity for name, camera in site.cameras.items()}
        self._passages, self._visits = Passages(self.store, cameras, self._herd), Visits(self.store)
        self._retention, self._notices = Retention(self.store, site.store), Notices(log)
        self._chores_due, self._trust = 0.0, clock.Trust.UNSET
        self._damaged_file: str | None = None
        self._open = self._just_salvaged = False
        # Why the last commit failed.
        self.fault: str | None = None
        try:
            self._reopen()
        except sqlite3.Error as error:
            self.recover(error)
            if not self._open:
                raise EdgekitError(self.fault) from error

    def commit(self, items: Sequence[Item], lost: int = 0, last: bool = False) -> list[Message]:
        """Return the messages that it made. If it raises sqlite3.Error, call `recover` and try again.

        `lost` counts messages that were given up before they got here. After the `last`, no animal follows.
        """
        if not self._open:
            self._reopen()
        store, before, trust = self.store, self.store.lost, clock.trust()
        self._herd.refresh()
        if items or self.fault:
            self._retention.make_room()
        if chores := time.monotonic() >= self._chores_due:
            self._retention.tidy()
        with store.transaction():
            store.lost += lost
            messages = self._with_alerts(self._passages.correct_times()) if trust > self._trust else []
            for item in items:
                messages += self._take(item)
            if chores or last:
                messages += self._visits.judge_waiting(0) if last else self._visits.judge_waiting()
            for message in messages:
                store.append(self._site.topic, message)
            # Records wait for a broker that may yet be added. Routine figures just grow old.
            if not self._site.mqtt:
                store.mark_delivered(message.seq for message in messages if message.routine)
            if self.fault:  # prove that it can write
                store.execute("UPDATE store SET uptime = uptime + 1")
        self._trust, self._just_salvaged = trust, False
        if chores:
            self._chores_due = time.monotonic() + _CHORES_EVERY_S
        if self.fault:
            log.info("%s: it can be written again", store.path)
            self.fault = None
            self._notices.clear()
        if store.lost > before:
            cure = "Bring the broker back, free the disk, or raise store.max_mb."
            self._notices.warn(
                "lost", f"{store.path}: {store.lost} undelivered messages are lost so far. {cure}"
            )
        return messages

    def recover(self, error: sqlite3.Error) -> None:
        """Do what can be done about a full disk or a damaged file."""
        path = self.store.path
        self.fault = f"{path}: the store failed ({error}). {_CURE}"
        if is_damage(error) and self._just_salvaged:
            raise EdgekitError(f"{path}: even a new store fails ({error}). Check the disk.") from error
        try:
            if is_damage(error):
                self._open = False
                self._damaged_file = str(salvage(path))
                self._just_salvaged = True
                log.error("%s is damaged (%s). It is kept as %s.", path, error, self._damaged_file)
            else:
                self._notices.warn("write", f"{self.fault} Records wait in memory.")
                self._retention.drop_ballast()
            if not self._open:
                self._reopen()
        except (sqlite3.Error, OSError) as second:
            self._retention.drop_ballast()
            self.fault = f"{path}: the store failed ({error}), and cannot be replaced ({second}). {_CURE}"
            self._notices.warn("replace", self.fault)

    def health(self, lost: int = 0) -> StoreHealth:
        state: Literal["ok", "low_space"] = "low_space" if self._retention.low_space else "ok"
        return StoreHealth(
            epoch=self.store.epoch,
            state="unwritable" if self.fault else state,
            lost=self.store.lost + lost,
            damaged_file=self._damaged_file,
        )

    def _reopen(self) -> None:
        self.store.open()
        self._open = True

    def _take(self, item: Item) -> list[Message]:
        match item:
            case Passage():
                return self._with_alerts(self._passages.add(item))
            case Read():
                return self._with_alerts(self._passages.read(item))
            case Clip():
                return self._with_alerts(self._passages.begin(item))
        return [item]

    def _with_alerts(self, events: list[Event]) -> list[Message]:
        alerts = (
            [alert for event in events for alert in self._visits.note(event)] if self._site.alerts else []
        )
        return [*events, *alerts]
