"""Which stored messages go out next, and when one counts as delivered."""

import heapq
import logging
import math
import time
from collections import Counter, deque
from itertools import islice

from paho.mqtt.reasoncodes import ReasonCode

from edgekit.edge.notices import Notices
from edgekit.edge.store import Row, Store

log = logging.getLogger(__name__)

# A broker that is killed forgets what it has not saved. So a message is delivered only once the broker
# has outlived its acknowledgement by this long, and is otherwise sent again, up to so many times.
SETTLE_S, _MOST_SENDS = 30, 5
# A topic that the broker cannot pass on is tried with one message, at growing intervals.
_FIRST_TRY_S, _LAST_TRY_S = 0.5, 10
# Routine figures wait no longer than this for a subscriber.
_ROUTINE_S = 600
# A message that has ended this many connections alone is too large. Such sizes are tried again later.
_STRIKES, _TOO_LARGE_S = 3, 600
_MOST_REPLAYS = 100
_NO_SUBSCRIBER, _NOT_AUTHORISED, _OVER_QUOTA = 0x10, 0x87, 0x97


class Delivery:
    def __init__(self, store: Store) -> None:
        self._store, self._notices = store, Notices(log)
        # The last sequence number that was sent, by topic.
        self._cursors: dict[str, int] = {}
        # For each held topic, when to try it and the interval.
        self._held: dict[str, tuple[float, float]] = {}
        self._flying: dict[int, Row] = {}
        # When each was acknowledged on this connection, oldest first.
        self._acked: dict[int, float] = {}
        self._sends: Counter[int] = Counter()
        self._settled: list[int] = []
        # The first and last sequence numbers still to replay.
        self._replays: deque[tuple[int, int]] = deque()
        self._replaying: set[int] = set()
        # Messages that were in flight when the connection ended go singly, to find one that ends it.
        self._suspects: Counter[int] = Counter()
        self._too_large, self._too_large_until = math.inf, math.inf
        self.more = True

    def replay(self, first: int, last: int | None) -> None:
        span = (first, min(last or self._store.last_seq(), self._store.last_seq()))
        if len(self._replays) >= _MOST_REPLAYS:
            self._notices.warn("replays", f"{_MOST_REPLAYS} replays are waiting, so another is ignored.")
        elif span not in self._replays:
            self._replays.append(span)

    def take(self, limit: int, max_packet: float) -> list[Row]:
        """Up to `limit` messages to send now: undelivered ones in order, and then those to replay."""
        now = time.monotonic()
        if now > self._too_large_until:
            self._too_large, self._too_large_until, self._cursors = math.inf, math.inf, {}
        if self._suspects:
            limit = min(limit, 1 - len(self._flying))
        if limit <= 0:
            self.more = True
            return []
        busy, queues = {row.topic for row in self._flying.values()}, []
        for topic in self._store.waiting_topics():
            if topic not in self._held or (now >= self._held[topic][0] and topic not in busy):
                seqs = self._store.waiting(
                    topic, self._cursors.get(topic, 0), 1 if topic in self._held else limit
                )
                queues.append(seqs)
        due = [row for seq in islice(heapq.merge(*queues), limit) for row in self._store.between(seq, seq, 1)]
        self._cursors |= {row.topic: row.seq for row in due}
        self.more = bool(due or self._replays)
        if not self.more:
            self._suspects.clear()
        rows = [row for row in due if row.seq not in self._acked]
        if self._replays and len(due) < limit:
            first, last = self._replays[0]
            again = self._store.between(first, last, limit - len(due))
            self._replays.popleft()
            if again and again[-1].seq < last:
                self._replays.appendleft((again[-1].seq + 1, last))
            self._replaying |= {row.seq for row in again}
            rows += again
        sent = []
        for row in rows:
            if packet_size(row.topic, row.payload) >= min(self._too_large, max_packet):
                self._refuse(row, "it is too large; raise the broker's max_packet_size")
            elif row.seq not in self._flying:
                self._flying[row.seq] = row
                sent.append(row)
        return sent

    def answer(self, seq: int, reason: ReasonCode) -> bool:
        """Note the broker's answer. Return whether it took the message."""
        row, now = self._flying.pop(seq), time.monotonic()
        self._replaying.discard(seq)
        self._suspects.pop(seq, None)
        if reason.value == _NO_SUBSCRIBER and row.routine and self._store.uptime() - row.uptime > _ROUTINE_S:
            self._settled.append(seq)
        elif reason.value in (_NO_SUBSCRIBER, _NOT_AUTHORISED, _OVER_QUOTA):
            self._hold(row, reason)
            return False
        elif reason.is_failure:
            self._refuse(row, str(reason))
            return False
        else:
            self._acked.setdefault(seq, now)
            if self._held.pop(row.topic, None):
                self.try_held()
        return True

    def try_held(self) -> None:
        self._held, self.more = dict.fromkeys(self._held, (0, _FIRST_TRY_S)), True

    def settle(self, alive_at: float) -> None:
        """Mark as delivered what the broker, alive at this time, has had for long enough."""
        for seq, acked_at in self._acked.items():
            if acked_at > alive_at - SETTLE_S:
                break
            self._settled.append(seq)
        with self._store.transaction():
            self._store.mark_delivered(self._settled)
        for seq in self._settled:
            self._acked.pop(seq, None)
            self._sends.pop(seq, None)
        self._settled.clear()

    def connection_lost(self) -> None:
        self._sends.update(self._acked.keys())
        self._settled += [seq for seq in self._acked if self._sends[seq] >= _MOST_SENDS]
        if unanswered := self._replaying & self._flying.keys():
            self._replays.appendleft((min(unanswered), max(unanswered)))
        if len(self._flying) == 1:
            (row,) = self._flying.values()
            self._suspects[row.seq] += 1
            if self._suspects[row.seq] >= _STRIKES:
                self._too_large = packet_size(row.topic, row.payload)
                self._too_large_until = time.monotonic() + _TOO_LARGE_S
                self._suspects.clear()
        elif self._flying:
            self._suspects = Counter(dict.fromkeys(self._flying, 0))
        for state in (self._cursors, self._held, self._flying, self._acked, self._replaying):
            state.clear()
        self.more = True

    def _hold(self, row: Row, reason: ReasonCode) -> None:
        self._cursors[row.topic] = min(self._cursors.get(row.topic, 0), row.seq - 1)
        due, wait = self._held.get(row.topic, (0, _FIRST_TRY_S / 2))
        if time.monotonic() >= due:
            wait = min(2 * wait, _LAST_TRY_S)
            self._held[row.topic] = (time.monotonic() + wait, wait)
        if reason.is_failure:
            text = (
                f"The broker refuses {row.topic} ({reason}); check its ACL. Those messages wait in the store."
            )
            self._notices.warn(row.topic, text)

    def _refuse(self, row: Row, cause: str) -> None:
        """It stays undelivered, and is tried again on the next connection."""
        self._suspects.pop(row.seq, None)
        self._notices.warn(
            "refused", f"The broker cannot take message {row.seq} ({cause}). It stays in the store."
        )


def packet_size(topic: str, payload: str) -> int:
    """At most."""
    return len(topic) + len(payload.encode()) + 9
