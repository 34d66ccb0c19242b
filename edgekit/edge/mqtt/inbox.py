"""Inbound messages: checked, bounded, and acknowledged only once their reads are committed."""

import logging
import math
import time
from collections.abc import Callable

from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError

from edgekit.edge import clock
from edgekit.edge.identity.herd import COLLAR, HERD
from edgekit.edge.identity.join import Read
from edgekit.edge.identity.tags import ISO, parse_tag
from edgekit.edge.inbound import MAX_BYTES, Identity, Replay, WeatherReport
from edgekit.edge.messages import Animal
from edgekit.edge.mqtt.connection import Connection
from edgekit.edge.mqtt.pace import Pace
from edgekit.edge.notices import Notices
from edgekit.edge.site import Site
from edgekit.edge.stations.base import Weather
from edgekit.errors import explain

log = logging.getLogger(__name__)

# Messages a second.
_RATE = 200
_FRESH_S = 1800


class Inbox:
    def __init__(self, site: Site, replay: Callable[[Replay], None], announce: Callable[[], None]) -> None:
        assert site.mqtt
        self._site, self._replay = site, replay
        self._pace, self._notices = Pace(_RATE), Notices(log)
        self._connection: Connection | None = None
        self._taken: list[MQTTMessage] = []
        self._reads: list[Read] = []
        # With its time.monotonic().
        self._weather: tuple[Weather | None, float] = (None, -math.inf)
        # Each topic's QoS and handler. At QoS 0 the broker saves none for a device that is away.
        self._topics: dict[str, tuple[int, Callable[[MQTTMessage], None]]] = {
            site.mqtt.weather_topic or f"{site.topic}/weather": (0, self._on_weather),
            f"{site.topic}/identity": (1, self._on_identity),
            f"{site.topic}/replay": (1, self._on_replay),
        }
        if site.mqtt.home_assistant:
            birth = f"{site.mqtt.discovery_prefix}/status"
            self._topics[birth] = (0, lambda message: announce() if message.payload == b"online" else None)

    def listen(self, connection: Connection) -> None:
        # The broker sends again what was not acknowledged.
        self._connection, self._taken = connection, []
        connection.client.subscribe([(topic, qos) for topic, (qos, _) in self._topics.items()])

    def take(self) -> list[Read]:
        """Handle what has arrived. The same reads come back until `done` is called."""
        if self._connection and not self._reads:
            count = min(len(self._connection.inbox), self._pace.allowance())
            self._pace.spend(count)
            for _ in range(count):
                self._handle(self._connection.inbox.popleft())
        return self._reads

    def done(self) -> None:
        for message in self._taken:
            assert self._connection
            self._connection.client.ack(message.mid, message.qos)
        self._taken, self._reads = [], []

    def weather(self) -> Weather | None:
        """Safe in any thread."""
        weather, measured_at = self._weather
        return weather if time.monotonic() - measured_at < _FRESH_S else None

    def _handle(self, message: MQTTMessage) -> None:
        if message.qos:
            self._taken.append(message)
        # A session may still hold the subscriptions of an earlier site file. An empty payload unretains.
        if message.topic not in self._topics or not message.payload:
            return
        try:
            if len(message.payload) > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES} bytes")
            self._topics[message.topic][1](message)
        except (ValueError, OverflowError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else str(error)
            self._notices.warn(message.topic, f"A message on {message.topic} is ignored: {cause}.")

    def _on_identity(self, message: MQTTMessage) -> None:
        read = Identity.model_validate_json(message.payload)
        if not (camera := self._site.cameras.get(read.camera)):
            raise ValueError(f"this device has no camera called {read.camera}")
        scheme, text = read.animal.scheme, read.animal.id.strip()
        if scheme.lower() == ISO:
            tag = parse_tag(text, camera.identity.hex)
        elif text and text.isprintable():
            tag = Animal(scheme=scheme.lower() if scheme.lower() in (HERD, COLLAR) else scheme, id=text)
        else:
            raise ValueError("animal.id must be printable text")
        first, last = read.time.timestamp(), (read.until or read.time).timestamp()
        self._reads.append(Read(read.camera, tag, first, last, "topic", visit=last > first))

    def _on_replay(self, message: MQTTMessage) -> None:
        if message.retain:
            raise ValueError("a retained request would repeat at every connection; send it unretained")
        self._replay(Replay.model_validate_json(message.payload))

    def _on_weather(self, message: MQTTMessage) -> None:
        report = WeatherReport.model_validate_json(message.payload)
        if message.retain and not report.time:
            raise ValueError("it is retained, so its age is unknown; give its time")
        age_s = clock.now() - report.time.timestamp() if report.time else 0
        if abs(age_s) >= _FRESH_S:
            raise ValueError(f"its time is {abs(age_s) / 60:.0f} minutes from this device's")
        if (measured_at := time.monotonic() - max(0, age_s)) >= self._weather[1]:
            self._weather = (Weather(report.air_c, report.humidity_percent), measured_at)
