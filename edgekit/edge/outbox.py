"""The thread that owns the database and the publishing: commit first, then send."""

import logging
import queue
import sqlite3
import threading
import time
from contextlib import closing, suppress

from edgekit.edge.messages import Event, Message
from edgekit.edge.mqtt import Publisher
from edgekit.edge.site import Site
from edgekit.edge.store import Store

log = logging.getLogger(__name__)

STORE_FILE = "edgekit.db"
# How long a stopping service waits for a broker that takes nothing.
_PATIENCE_S = 3


class Outbox:
    def __init__(self, site: Site) -> None:
        self._site, self._store = site, Store(site.state_dir / STORE_FILE)
        self._queue: queue.Queue[Message] = queue.Queue(1000)
        self._wake = threading.Event()
        self._publisher = Publisher(site, site.mqtt, self._store, self._wake) if site.mqtt else None
        self._closing = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="outbox")
        self._thread.start()

    def put(self, message: Message) -> None:
        """Wait for room if the disk is behind. Raises if the outbox has failed."""
        while self._failure is None:
            with suppress(queue.Full):
                self._queue.put(message, timeout=0.2)
                self._wake.set()
                return
        raise self._failure

    def close(self) -> None:
        """Commit all that was put, and deliver it unless the broker is away."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        try:
            with closing(self._store):
                self._work()
        except sqlite3.Error as error:
            self._failure = self._store.explain(error)
        except Exception as error:  # raised again in the service's thread
            self._failure = error
        if self._publisher:
            self._publisher.close()

    def _work(self) -> None:
        publisher, progressed = self._publisher, time.monotonic()
        while True:
            self._wake.wait(0.5)
            self._wake.clear()
            last_round = self._closing
            messages = [self._queue.get() for _ in range(self._queue.qsize())]
            self._store.append(self._site.topic, messages)
            if publisher is None:
                for message in messages:
                    if isinstance(message, Event):
                        print(message.to_json(), flush=True)
            elif publisher.pump() or not last_round:
                progressed = time.monotonic()
            if last_round and (
                publisher is None or publisher.drained or time.monotonic() - progressed > _PATIENCE_S
            ):
                break
        if publisher and (waiting := self._store.backlog()):
            log.warning("%d messages wait in %s, and go out on the next start.", waiting, self._store.path)
