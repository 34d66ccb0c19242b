"""Frame rate and latency."""

import time
from typing import Any

import numpy as np

from edgekit.edge.cameras.feed import Feed, Frame


class SpeedMeter:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._inferred = 0
        self._since = time.monotonic()
        self._latencies: list[float] = []

    def count(self, frame: Frame) -> None:
        """Latency runs from capture for a live camera, and from decoding for a file."""
        self._latencies.append(time.monotonic() - (frame.time if self._feed.live else frame.arrived))

    def read(self) -> dict[str, Any]:
        """The fields of a Metrics message, for the time since the last reading."""
        now, latencies = time.monotonic(), self._latencies
        interval, self._since, self._latencies = now - self._since, now, []
        self._inferred += len(latencies)
        p50, p99 = (
            np.round(1000 * np.percentile(latencies, [50, 99]), 2).tolist() if latencies else (None, None)
        )
        return {
            "interval_s": round(interval, 3),
            "fps": round(len(latencies) / interval, 2),
            "latency_p50_ms": p50,
            "latency_p99_ms": p99,
            "frames_offered": self._feed.offered,
            "frames_inferred": self._inferred,
            "frames_dropped": self._feed.dropped,
        }
