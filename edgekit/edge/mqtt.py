"""Publishing the store's undelivered messages over MQTT 5, at QoS 1."""

import logging
import threading
from collections import deque
from contextlib import suppress
from typing import Any, Literal

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edgekit.edge.messages import Status
from edgekit.edge.site import Mqtt, Site
from edgekit.edge.store import Store

log = logging.getLogger(__name__)

# Messages in flight. The rest of a backlog stays in SQLite.
_WINDOW = 50
_KEEPALIVE_S = 15


class Publisher:
    """paho's callbacks only enqueue; the outbox's thread calls the methods."""

    def __init__(self, site: Site, broker: Mqtt, store: Store, wake: threading.Event) -> None:
        self._site, self._store = site, store
        self._address = f"{broker.host}:{broker.port}"
        self._events: deque[tuple[str, int, Any]] = deque()
        # Sequence numbers by paho's message ID. paho resends these itself after a reconnect.
        self._in_flight: dict[int, int] = {}
        self._sent_up_to = 0
        self._reported: str | None = None
        self.connected = False

        def enqueue(kind: str, mid: int = 0, reason: Any = None) -> None:
            self._events.append((kind, mid, reason))
            wake.set()

        client = self._client = Client(
            CallbackAPIVersion.VERSION2, site.topic.replace("/", "."), protocol=MQTTProtocolVersion.MQTTv5
        )
        client.on_connect = lambda _client, _data, _flags, reason, _properties: enqueue("connect", 0, reason)
        client.on_connect_fail = lambda *_: enqueue("down")
        client.on_disconnect = lambda *_: enqueue("down")
        client.on_publish = lambda _client, _data, mid, reason, _properties: enqueue("ack", mid, reason)
        if broker.username:
            client.username_pw_set(broker.username, broker.password())
        client.will_set(*self._status("lost"))
        client.reconnect_delay_set(1, 5)
        client.connect_async(broker.host, broker.port, _KEEPALIVE_S)
        client.loop_start()

    @property
    def drained(self) -> bool:
        """After a `pump`: nothing more can be delivered on this connection."""
        return self.connected and not self._in_flight

    def pump(self) -> int:
        """Record what the broker has answered, and send what fits the window. Return how many it took."""
        delivered = []
        while self._events:
            kind, mid, reason = self._events.popleft()
            if kind != "ack":
                self._on_connection(reason)
            elif (seq := self._in_flight.pop(mid, None)) is None:
                continue
            elif reason.is_failure:
                self._report(f"refuses messages ({reason}); check its ACL")
            else:
                delivered.append(seq)
        self._store.mark_delivered(delivered)
        # paho would queue without bound while it is offline.
        while self.connected and (
            rows := self._store.undelivered(self._sent_up_to, _WINDOW - len(self._in_flight))
        ):
            for seq, topic, payload in rows:
                if seq not in self._in_flight.values():
                    self._in_flight[self._client.publish(topic, payload, qos=1).mid] = seq
                self._sent_up_to = seq
        return len(delivered)

    def close(self) -> None:
        if self.connected:
            with suppress(RuntimeError):  # the connection has just gone
                self._client.publish(*self._status("offline")).wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connection(self, reason: Any) -> None:
        self.connected = reason is not None and not reason.is_failure
        if self.connected:
            log.info("Connected to the broker at %s", self._address)
            # Refused messages get another try.
            self._sent_up_to, self._reported = 0, None
            self._client.publish(*self._status("online"))
        elif reason is not None:
            self._report(f"refuses the connection ({reason}); check the username and password")
        elif self._reported is None:
            self._report("cannot be reached")

    def _report(self, fault: str) -> None:
        if fault != self._reported:
            log.warning("The broker at %s %s. Records wait in the store.", self._address, fault)
        self._reported = fault

    def _status(self, state: Literal["online", "offline", "lost"]) -> tuple[str, str, int, bool]:
        """The topic, payload, QoS and retain flag."""
        status = Status(site=self._site.site, device=self._site.device, state=state)
        return f"{self._site.topic}/status", status.to_json(), 1, True
