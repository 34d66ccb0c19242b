"""What the figures were measured on, and the trials of MQTT and the systemd unit."""

import os
import platform
import re
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from edgekit import __version__
from edgekit.demo.broker import HOST, find_mosquitto, free_port, mosquitto
from edgekit.doctor.findings import Result
from edgekit.edge.monitor.hardware import Sensors
from edgekit.edge.mqtt.connection import Connection
from edgekit.edge.mqtt.settings import Mqtt
from edgekit.edge.site import Site
from edgekit.engines.nvidia import jetson_release
from edgekit.install import SITE, UNIT
from edgekit.install.unit import render, shipped

_BOARD, _INSTALLED = Path("/proc/device-tree/model"), Path("/etc/systemd/system", UNIT)
_ANSWER_S, _ECHO_S = 10, 5


def hardware() -> Iterator[Result]:
    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    name = _BOARD.read_text().strip("\0") if _BOARD.exists() else processor and processor[1]
    facts = {
        "device": name or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9, 1),
        "l4t": jetson_release(),
        "power_mode": _said("nvpmodel", "-q").partition("\n")[0] if shutil.which("nvpmodel") else None,
        "edgekit": __version__,
        **Sensors().read().model_dump(),
    }
    yield "ok", ", ".join(f"{key} {value}" for key, value in facts.items() if value is not None), None, facts


def mqtt(site: Site | None) -> Iterator[Result]:
    if site and site.mqtt:
        yield _round_trip(site.mqtt, f"{site.topic}/doctor/self-test", "the site's broker")
    elif find_mosquitto():
        with tempfile.TemporaryDirectory() as folder, mosquitto(Path(folder), port := free_port()):
            yield _round_trip(Mqtt(host=HOST, port=port), "self-test", "a private Mosquitto")
    else:
        yield "skip", "the site file names no broker, and mosquitto is not installed"


def _round_trip(broker: Mqtt, topic: str, name: str) -> Result:
    """Under its own client ID, with no will, and nothing retained."""
    token = secrets.token_hex(4)
    with closing(Connection(broker, f"edgekit-probe-{token}", threading.Event())) as connection:
        connection.client.subscribe(topic, qos=1)
        connection.client.publish(topic, f'{{"self_test": "{token}"}}', qos=1)
        if not _within(_ANSWER_S, lambda: connection.acks):
            return "fail", f"{name} does not acknowledge a message", "Read the broker's log."
        if (reason := connection.acks[0][1]).is_failure:
            return (
                "warn",
                f"{name} refuses {topic} ({reason})",
                "Check that its ACL allows the cameras' topics.",
            )
        if not _within(
            _ECHO_S, lambda: any(token.encode() in each.payload for each in list(connection.inbox))
        ):
            return "skip", f"{name} takes a message, but does not let this device read it back"
        return "ok", f"a message went to {name} and came back"


def _within(seconds: float, condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return bool(condition())


def unit() -> Iterator[Result]:
    if not shutil.which("systemd-analyze"):
        yield "skip", "systemd is not installed"
        return
    with tempfile.TemporaryDirectory() as folder:
        (fresh := Path(folder, UNIT)).write_text(render(shipped(UNIT), SITE, []))
        said = _said("systemd-analyze", "verify", str(_INSTALLED if _INSTALLED.exists() else fresh))
    # It exits 0 on an unknown key, and JetPack 6's has no option to leave other units' faults out.
    if faults := [line for line in said.splitlines() if UNIT in line or line.startswith("Failed")]:
        yield "fail", "; ".join(faults), "Run sudo edgekit install again, and check your drop-ins."
    else:
        version = _said("systemd-analyze", "--version").partition(" (")[0]
        yield "ok", f"{version} accepts the {'installed' if _INSTALLED.exists() else 'shipped'} unit"


def _said(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    return done.stdout + done.stderr
