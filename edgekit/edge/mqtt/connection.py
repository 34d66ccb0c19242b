"""One connection to the broker, and the thread that makes the next.

A paho client lasts for one connection, so that it never resends what the store has given up on.
"""

import logging
import math
import queue
import secrets
import socket
import ssl
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import paho.mqtt.client
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgekit.edge.inbound import MAX_BYTES
from edgekit.edge.mqtt.settings import Mqtt
from edgekit.edge.notices import Notices
from edgekit.errors import EdgekitError

if TYPE_CHECKING:
    from edgekit.edge.site import Site

log = logging.getLogger(__name__)

_KEEPALIVE_S, _ANSWER_S = 15, 10
_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 5
# The broker keeps late tag reads for a device that is away this long.
_SESSION_S = 3 * 86400
# Inbound messages that wait. The broker holds back those at QoS 1, so only a flood at QoS 0 overflows.
_INBOX = 1000


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)


# paho wakes its thread through a TCP port of its own, for the sake of Windows. The device opens none.
paho.mqtt.client._socketpair_compat = _socket_pair


class Connection:
    """paho's callbacks only enqueue."""

    def __init__(
        self, broker: Mqtt, client_id: str, wake: threading.Event, will: tuple[str, str] | None = None
    ) -> None:
        """Wait until the broker accepts, or raise EdgekitError. One with a `will` has a lasting session."""
        # The callbacks do not refer to `self`, so that the sockets go as soon as it does.
        acks: deque[tuple[int, ReasonCode]] = deque()
        inbox: deque[MQTTMessage] = deque()
        answers: queue.SimpleQueue[tuple[ReasonCode, Any] | None] = queue.SimpleQueue()
        down = threading.Event()
        self.acks, self.inbox, self.down = acks, inbox, down

        def on_message(_client: Client, _data: None, message: MQTTMessage) -> None:
            if len(inbox) < _INBOX + _INBOX * message.qos:
                inbox.append(message)
            if len(inbox) == 1:
                wake.set()

        def on_disconnect(*_: Any) -> None:
            down.set()
            answers.put(None)

        def on_subscribe(_client: Client, _data: None, _mid: int, reasons: list[ReasonCode], _: Any) -> None:
            if refusal := next((reason for reason in reasons if reason.is_failure), None):
                log.warning("The broker refuses a subscription (%s); check its ACL.", refusal)

        client = self.client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect = lambda _client, _data, _flags, reason, properties: answers.put(
            (reason, properties)
        )
        client.on_publish = lambda _client, _data, mid, reason, _properties: acks.append((mid, reason))
        client.on_message, client.on_disconnect, client.on_subscribe = on_message, on_disconnect, on_subscribe
        properties: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        # Somewhat over the limit, so that a message that is just too long gets its warning.
        properties.MaximumPacketSize = 16 * MAX_BYTES
        properties.ReceiveMaximum = 100
        if will:
            client.will_set(*will, qos=1, retain=True)
            properties.SessionExpiryInterval = _SESSION_S
        name = f"The broker at {broker.host}:{broker.port}"
        try:
            if broker.username:
                client.username_pw_set(broker.username, broker.password())
            if broker.tls:
                client.tls_set_context(broker.tls.context())
            client.connect(
                broker.host, broker.port, _KEEPALIVE_S, clean_start=not will, properties=properties
            )
        except (OSError, ValueError) as error:
            raise EdgekitError(f"{name} {_explain(error)}") from None
        client.loop_start()
        try:
            answer = answers.get(timeout=_ANSWER_S)
        except queue.Empty:
            answer = None
        if answer is None or answer[0].is_failure:
            self.close()
            if answer:
                raise EdgekitError(
                    f"{name} refuses the connection ({answer[0]}); check the username and password."
                )
            wanted = "a client certificate (cert_file)" if broker.tls else "TLS"
            raise EdgekitError(
                f"{name} does not answer; check that it speaks MQTT 5, and whether it needs {wanted}."
            )
        self.max_packet: float = getattr(answer[1], "MaximumPacketSize", math.inf)
        # paho ignores the broker's limit, and has no setter that works once it is connected.
        most = getattr(answer[1], "ReceiveMaximum", math.inf)
        client._max_inflight_messages = int(min(client.max_inflight_messages, most))

    def close(self) -> None:
        self.client.disconnect()
        self.down.wait(1)
        self.down.set()


def _explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"has a certificate that fails ({cause}); check mqtt.tls.ca_file, mqtt.host and the clock."
    if isinstance(error, ssl.SSLError | ConnectionResetError):
        return f"fails at TLS ({error.strerror}); check mqtt.port and mqtt.tls."
    return (
        f"cannot be reached ({getattr(error, 'strerror', None) or error}); check that it runs, and mqtt.host."
    )


def probe(site: "Site") -> None:
    """Raise EdgekitError unless the broker lets this device in. A running service is not disturbed."""
    if site.mqtt:
        Connection(site.mqtt, f"edgekit-probe-{secrets.token_hex(4)}", threading.Event()).close()


class Link:
    """Keeps `current` connected. Connecting can take seconds, so it has a thread of its own."""

    def __init__(self, connect: Callable[[], Connection], wake: threading.Event) -> None:
        self._connect, self._wake, self._closed = connect, wake, threading.Event()
        self.current: Connection | None = None
        threading.Thread(target=self._run, name="broker", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if connection := self.current:
            connection.close()

    def _run(self) -> None:
        notices, delay = Notices(log), _FIRST_RETRY_S
        while not self._closed.is_set():
            try:
                connection = self.current = self._connect()
            except EdgekitError as error:
                notices.warn(str(error), f"{error} Records wait in the store.")
                delay = min(2 * delay, _LAST_RETRY_S)
            else:
                notices.clear()
                self._wake.set()
                if self._closed.is_set():
                    connection.close()
                connection.down.wait()
                self.current, delay = None, _FIRST_RETRY_S
            self._closed.wait(delay)
