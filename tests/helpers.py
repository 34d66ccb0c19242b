import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from edgekit.bundle import Bundle, writing_bundle
from edgekit.engines.nvidia import installed_tensorrt
from edgekit.tasks import task_of
from edgekit.tasks.scoring import agreement

EDGEKIT = [sys.executable, "-m", "edgekit"]
TOP = Path(__file__).parents[1]
# A network that trains in seconds, as keywords and as options.
SMALL = {"backbone": "mobilenetv4_conv_small_035", "pretrained": False, "size": (128, 96), "batch_size": 8}
SMALL_OPTIONS = ["--backbone", SMALL["backbone"], "--from-scratch", "--size", "128x96", "--batch-size", "8"]
needs_tensorrt = pytest.mark.skipif(not installed_tensorrt(), reason="no TensorRT for this machine")


def edgekit(*arguments, cwd=None, ok=True):
    done = subprocess.run(
        [*EDGEKIT, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def refusal(*arguments, cwd=None):
    """The one error message of a command that must fail."""
    stderr = edgekit(*arguments, cwd=cwd, ok=False).stderr
    assert stderr.count("Error: ") == 1, stderr
    return stderr.partition("Error: ")[2]


@contextmanager
def background(*arguments, log):
    with log.open("w") as file, subprocess.Popen([*EDGEKIT, *map(str, arguments)], stderr=file) as process:
        try:
            yield process
        finally:
            process.kill()


def live(fps, size=(320, 240)):
    """The `source` of a live camera that shows black."""
    caps = "width={},height={},framerate={}/1".format(*size, fps)
    return f"gst:videotestsrc is-live=true pattern=black ! video/x-raw,{caps}"


@contextmanager
def rtsp_server(clip, port, codec="h264", *login):
    """The process that serves `clip` at rtsp://127.0.0.1:PORT/stream."""
    command = [sys.executable, TOP / "tests/rtsp_server.py", clip, str(port), codec, *login]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            yield server
        finally:
            server.kill()


def write_site(folder, bundle, sources, port=None, camera=None, **keys):
    cameras = {
        name: {"source": str(source), "model": str(bundle), "station": {"kind": "udder"}, **(camera or {})}
        for name, source in sources.items()
    }
    site = {"site": "farm", "device": "barn-1", "backend": "cpu", "cameras": cameras, **keys}
    site.setdefault("web", {"port": 0})  # the page's usual port may be another service's
    if port:
        site["mqtt"] = {"host": "127.0.0.1", "port": port, **keys.get("mqtt", {})}
    (folder / "site.yaml").write_text(yaml.safe_dump(site))
    return folder / "site.yaml"


def stored(folder, kind=None):
    with closing(sqlite3.connect(f"{folder.absolute().as_uri()}/state/edgekit.db?mode=ro", uri=True)) as db:
        payloads = [json.loads(text) for (text,) in db.execute("SELECT payload FROM messages ORDER BY seq")]
    return [payload for payload in payloads if kind in (None, payload["kind"])]


def receive_until(received, wanted, timeout=40):
    """The topics and payloads up to the first for which `wanted(topic, payload)` holds."""
    messages, deadline = [], time.monotonic() + timeout
    while not messages or not wanted(*messages[-1]):
        messages.append(received.get(timeout=max(0, deadline - time.monotonic())))
    return messages


def went_offline(_, payload):
    return payload.get("state") == "offline"


def wait_for(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.asarray(pixels))).save(path, **options)
    return path


def alike(task, output, reference):
    return agreement([task.overlap(output, reference)])


def least_alike(bundle, outputs, references):
    task = task_of(bundle.manifest.spec)
    return min(alike(task, *pair) for pair in zip(outputs, references, strict=True))


def altered(bundle, folder, name, members=None, **fields):
    """A copy of a bundle with another name, and other members (bytes or arrays) or manifest fields."""
    opened = Bundle(bundle)
    members = {member: opened.read(member) for member in opened.manifest.files} | (members or {})
    with writing_bundle(folder / f"{name}.ekb") as writer:
        for member, content in members.items():
            (writer.add if isinstance(content, bytes) else writer.add_array)(member, content)
        writer.finish(opened.manifest.model_copy(update={"name": name, **fields}))
    return folder / f"{name}.ekb"
