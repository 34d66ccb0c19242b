"""Delivery through faults, with real processes: python -m benchmarks.faults [NAME...]

The device is a process that runs the service's outbox on made-up passages, so that it starts in a
moment and is always writing. The subscriber has a lasting session, and never asks for a replay.
"""

import json
import multiprocessing
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edgekit.demo.broker import HOST, free_port, mosquitto
from edgekit.edge.identity.join import Read
from edgekit.edge.outbox import Outbox
from edgekit.edge.store import STORE_FILE
from tests.helpers import wait_for
from tests.records import cow, make_site, passage

# What docs/service/mqtt.md asks of a broker, with its own folder.
SAVING = """allow_anonymous true
user root
persistence true
persistence_location {}/
autosave_interval 10
max_queued_messages 100000"""
FORGETFUL = "allow_anonymous true"


class Subscriber:
    """`payloads` holds, by sequence number, each different payload that came with it."""

    def __init__(self, port, topic="edgekit/#", login=None):
        self.payloads, self.received, self.statuses = defaultdict(set), 0, []
        subscribed = threading.Event()
        self.client = Client(
            CallbackAPIVersion.VERSION2, f"subscriber-{os.urandom(4).hex()}", clean_session=False
        )
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._on_message
        # Slower to return than the device, which is the harder case.
        self.client.reconnect_delay_set(2, 2)
        if login:
            self.client.username_pw_set(*login)
        self.client.connect_async(HOST, port)
        self.client.loop_start()
        assert subscribed.wait(30)

    def _on_message(self, _client, _data, message):
        if message.topic.endswith("/status"):
            self.statuses.append(json.loads(message.payload))
        elif message.topic.endswith(("/event", "/metrics", "/state", "/accuracy", "/alert")):
            self.payloads[json.loads(message.payload)["seq"]].add(message.payload)
            self.received += 1

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def committed(folder):
    with closing(sqlite3.connect(f"file:{folder}/state/{STORE_FILE}?mode=ro", uri=True)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {seq: payload.encode() for seq, payload in db.execute("SELECT seq, payload FROM messages")}


def write_passages(folder, port, rate):
    """Until SIGTERM, and then deliver the rest."""
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with closing(Outbox(make_site(folder, mqtt={"host": HOST, "port": port}))) as outbox:
        number = 0
        while not stop.wait(1 / rate):
            number += 1
            # Each at a moment of its own in the past, so that its read is beyond doubt.
            first = time.monotonic() - random.uniform(0, 1e6)
            outbox.put(passage(first, first + 3, temp_max_c=35.5, area_px=number))
            if number % 2:
                outbox.put(Read("a", cow(number % 100), first + 1, first + 1))
    os.write(os.open(folder / "made", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), str(number).encode())


@contextmanager
def device(folder, port, rate=30):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["benchmarks.faults"])
    process = processes.Process(target=write_passages, args=(folder, port, rate))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def finish(process, subscriber, folder):
    """Let the device deliver all that it has, and compare what arrived with what it committed."""
    last = max(committed(folder), default=0) + 10
    wait_for(lambda: last in subscriber.payloads, 300)
    process.terminate()
    process.join()
    assert process.exitcode == 0
    kept = committed(folder)
    with suppress(AssertionError):
        wait_for(lambda: kept.keys() <= subscriber.payloads.keys(), 20)
    return {
        "committed": len(kept),
        "gaps": max(kept) - len(kept),
        "missing": len(kept.keys() - subscriber.payloads.keys()),
        # Sent before its commit, or not the same when resent.
        "differing": sum(sent != {kept.get(seq)} for seq, sent in subscriber.payloads.items()),
        "duplicates": subscriber.received - len(subscriber.payloads),
    }


def has_records(subscriber):
    count = len(subscriber.payloads)
    wait_for(lambda: len(subscriber.payloads) > count + 5)


def kills(folder, count=200):
    rng, port = random.Random(1), free_port()
    with mosquitto(folder, port), closing(Subscriber(port)) as subscriber:
        for _ in range(count):
            with device(folder, port):
                # From before the store exists to well into publishing.
                time.sleep(rng.uniform(0, 1) ** 2 * 1.2)
        with device(folder, port) as process:
            has_records(subscriber)
            return finish(process, subscriber, folder)


def broker_kills(folder, count=20, settings=SAVING):
    rng, port, settings = random.Random(2), free_port(), settings.format(folder)
    with mosquitto(folder, port, settings) as broker:
        subscriber = Subscriber(port)
        with closing(subscriber), device(folder, port) as process:
            has_records(subscriber)
            broker.kill()
            broker.wait()
            for _ in range(count - 1):
                with mosquitto(folder, port, settings) as broker:
                    time.sleep(rng.uniform(0, 14 if count > 5 else 3))
                    broker.kill()
                time.sleep(rng.uniform(0, 1))
            with mosquitto(folder, port, settings):
                return finish(process, subscriber, folder)


def forgetful_broker_kills(folder, count=20):
    return broker_kills(folder, count, FORGETFUL)


def frozen_broker(folder, seconds=70):
    """Long enough, by default, for both clients to give up their connections."""
    port = free_port()
    with (
        mosquitto(folder, port) as broker,
        closing(Subscriber(port)) as subscriber,
        device(folder, port, rate=10) as process,
    ):
        has_records(subscriber)
        broker.send_signal(signal.SIGSTOP)
        try:
            before = len(committed(folder))
            time.sleep(seconds)
            meanwhile = len(committed(folder)) - before
        finally:
            broker.send_signal(signal.SIGCONT)
        return finish(process, subscriber, folder) | {"committed_while_frozen": meanwhile}


def full_disk(folder, seconds=60):
    """On a tmpfs of 48 MB, which exists only for a child process."""
    script = 'mount -t tmpfs -o size=48m none "$0/state" && exec "$@"'
    call = f"from benchmarks.faults import *; print(json.dumps(on_small_disk(Path(sys.argv[1]), {seconds})))"
    (folder / "state").mkdir()
    command = ["unshare", "-rm", "sh", "-c", script, folder, sys.executable, "-c", call, folder]
    return json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=Path(__file__).parents[1]).stdout
    )


def on_small_disk(folder, seconds):
    """Another program fills the disk, and then takes every byte that the store frees."""
    port, hog = free_port(), folder / "state/hog"

    def fill():
        with suppress(OSError), hog.open("ab", buffering=0) as file:
            while file.write(bytes(4096)):
                pass

    def state():
        return subscriber.statuses[-1]["store"]["state"]

    with (
        mosquitto(folder, port, "allow_anonymous true\nuser root"),
        closing(Subscriber(port)) as subscriber,
        device(folder, port) as process,
    ):
        has_records(subscriber)
        with hog.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(hog).free - 2**20)
        wait_for(lambda: state() == "low_space")
        has_records(subscriber)
        while state() != "unwritable":
            fill()
            time.sleep(0.02)
        assert shutil.disk_usage(hog).free == 0
        time.sleep(seconds)
        hog.unlink()
        wait_for(lambda: state() == "ok")
        has_records(subscriber)
        process.terminate()
        process.join()
        wait_for(lambda: subscriber.statuses[-1]["state"] == "offline")
    ids = {json.loads(payload)["id"] for sent in subscriber.payloads.values() for payload in sent}
    return {
        "made": int((folder / "made").read_text()),
        "received": len(ids),
        "missing": max(committed(folder)) - len(subscriber.payloads),
        "counted_lost": subscriber.statuses[-1]["store"]["lost"],
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or [
        "kills",
        "broker_kills",
        "forgetful_broker_kills",
        "frozen_broker",
        "full_disk",
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            print(name, globals()[name](Path(scratch)), flush=True)
