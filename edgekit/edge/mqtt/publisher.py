"""Publishing the store's messages at QoS 1. The outbox's thread calls every method."""

import json
import logging
import math
import sqlite3
import threading
import time
from contextlib import suppress
from typing import Literal

from edgekit.edge.inbound import Replay
from edgekit.edge.ledger import Ledger
from edgekit.edge.messages import Status, StoreHealth
from edgekit.edge.mqtt.connection import Connection, Link
from edgekit.edge.mqtt.delivery import Delivery, packet_size
from edgekit.edge.mqtt.home_assistant import discovery
from edgekit.edge.mqtt.inbox import Inbox
from edgekit.edge.mqtt.pace import Pace
from edgekit.edge.site import Site

log = logging.getLogger(__name__)

# Messages in flight. The rest of a backlog stays in SQLite.
_WINDOW = 100
# A connection that answers pings but no messages for this long is given up.
_STALLED_S = 45
_STATUS_EVERY_S = 1


class Publisher:
    def __init__(self, site: Site, ledger: Ledger, wake: threading.Event) -> None:
        assert site.mqtt
        self._site, self._broker, self._store = site, site.mqtt, ledger.store
        self._health = ledger.health()
        self._delivery, self._pace = Delivery(ledger.store), Pace(site.mqtt.max_rate)
        self.inbox = Inbox(site, self._replay, self._announce)
        self._connection: Connection | None = None
        # Sequence numbers by paho's message ID.
        self._flying: dict[int, int] = {}
        self._heard_at = self._waiting_since = self._status_at = -math.inf
        self._published: StoreHealth | None = None
        self._closing = False
        if (
            site.mqtt.username
            and not site.mqtt.tls
            and site.mqtt.host not in ("localhost", "127.0.0.1", "::1")
        ):
            log.warning("The MQTT login crosses the network in the clear. Set mqtt.tls.")
        client_id = site.topic.replace("/", ".")
        self._link = Link(lambda: Connection(self._broker, client_id, wake, self._status("lost")), wake)

    @property
    def connected(self) -> bool:
        return self._connection is not None

    @property
    def busy(self) -> bool:
        return bool(self._connection and (self._flying or self._delivery.more or self._connection.inbox))

    @property
    def drained(self) -> bool:
        """After a `pump`: nothing more can be delivered on this connection."""
        return bool(self._connection) and not self._flying and not self._delivery.more

    def pump(self, health: StoreHealth, closing: bool) -> int:
        """Note what the broker has answered, and send what the pace allows. Return how many it took."""
        if health.epoch != self._health.epoch:
            self._delivery, self._flying = Delivery(self._store), {}
        self._health, taken = health, self._read_answers()
        if (current := self._link.current) and current.down.is_set():
            current = None
        if current is not self._connection:
            self._change(current)
        if closing and not self._closing:
            self._closing = True
            self._delivery.try_held()
        if connection := self._connection:
            self._send(connection)
        if health.state != "unwritable":
            self._delivery.settle(self._heard_at)
        return taken

    def close(self) -> None:
        if self._connection:
            # RuntimeError: the connection has just gone.
            with suppress(RuntimeError):
                farewell = self._connection.client.publish(*self._status("offline"), qos=1, retain=True)
                farewell.wait_for_publish(2)
                self._read_answers()
                if farewell.is_published():
                    self._heard_at = math.inf
        self._link.close()
        with suppress(sqlite3.Error):
            self._delivery.settle(self._heard_at)
            if waiting := self._store.backlog():
                log.warning(
                    "%d messages wait in %s for the broker or a subscriber, and go out on the next start.",
                    waiting, self._store.path,
                )  # fmt: skip

    def _read_answers(self) -> int:
        taken = 0
        while self._connection and self._connection.acks:
            mid, reason = self._connection.acks.popleft()
            self._heard_at = self._waiting_since = time.monotonic()
            if (seq := self._flying.pop(mid, None)) is not None:
                taken += self._delivery.answer(seq, reason)
        return taken

    def _change(self, connection: Connection | None) -> None:
        if self._connection:
            self._delivery.connection_lost()
        self._connection, self._flying, self._published = connection, {}, None
        if connection:
            log.info("Connected to the broker at %s:%d", self._broker.host, self._broker.port)
            self.inbox.listen(connection)
            self._announce()

    def _send(self, connection: Connection) -> None:
        now = time.monotonic()
        if not self._published or (
            self._health != self._published and now > self._status_at + _STATUS_EVERY_S
        ):
            self._published, self._status_at = self._health, now
            connection.client.publish(*self._status("online"), qos=1, retain=True)
        if not self._flying:
            self._waiting_since = now
        elif now - self._waiting_since > _STALLED_S:
            connection.close()
            return
        rows = self._delivery.take(
            min(_WINDOW - len(self._flying), self._pace.allowance()), connection.max_packet
        )
        self._pace.spend(len(rows))
        for row in rows:
            self._flying[connection.client.publish(row.topic, row.payload, qos=1).mid] = row.seq

    def _replay(self, request: Replay) -> None:
        if request.epoch != self._store.epoch:
            raise ValueError(f"it asks for another epoch than this store's, {self._store.epoch}")
        self._delivery.replay(request.from_seq, request.to_seq)

    def _announce(self) -> None:
        if self._connection and self._broker.home_assistant:
            topic, config = discovery(self._site, self._broker.discovery_prefix)
            payload = json.dumps(config)
            if packet_size(topic, payload) < self._connection.max_packet:
                self._connection.client.publish(topic, payload, retain=True)

    def _status(self, state: Literal["online", "offline", "lost"]) -> tuple[str, str]:
        status = Status(site=self._site.site, device=self._site.device, state=state, store=self._health)
        return f"{self._site.topic}/status", status.to_json()
