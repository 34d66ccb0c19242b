"""A private Mosquitto on loopback, and clients of it."""

import json
import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edgekit.errors import EdgekitError

HOST = "127.0.0.1"
_START_S = 10


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


def find_mosquitto() -> str | None:
    return shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


@contextmanager
def mosquitto(
    folder: Path, port: int, settings: str = "allow_anonymous true"
) -> Iterator["subprocess.Popen[bytes]"]:
    if (program := find_mosquitto()) is None:
        raise EdgekitError("mosquitto is not installed. Run: sudo apt install mosquitto")
    if listening(port):
        raise EdgekitError(f"Cannot start a broker on port {port}, which is in use. Choose another.")
    config = folder / "mosquitto.conf"
    config.write_text(f"listener {port} {HOST}\nlog_dest none\n{settings}\n")
    with subprocess.Popen([program, "-c", config]) as broker:
        try:
            deadline = time.monotonic() + _START_S
            while not listening(port):
                if broker.poll() is not None or time.monotonic() > deadline:
                    raise EdgekitError(f"mosquitto did not start on port {port}. Try again.")
                time.sleep(0.02)
            yield broker
        finally:
            broker.terminate()


@contextmanager
def subscription(port: int) -> Iterator["queue.SimpleQueue[tuple[str, Any]]"]:
    """Yield a queue of the topics and parsed payloads under edgekit/."""
    received: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("edgekit/#", qos=1)  # type: ignore[assignment]
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _client, _data, message: received.put(
        (message.topic, json.loads(message.payload))
    )
    with connected(client, port):
        if not subscribed.wait(_START_S):
            raise EdgekitError(f"The broker on port {port} did not answer. Try again.")
        yield received


@contextmanager
def connected(client: Client, port: int) -> Iterator[Client]:
    client.connect(HOST, port)
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
