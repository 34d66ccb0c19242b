"""The demo's steps."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from edgekit.clips import write_clip
from edgekit.demo.broker import HOST, free_port, mosquitto, subscription
from edgekit.edge.service import Service
from edgekit.edge.site import read_site
from edgekit.export.pipeline import export_bundle
from edgekit.simulator import parlour
from edgekit.simulator.recording import write_dataset

# Trained on the simulator alone; docs/models.md has the command.
MODEL = Path(__file__).with_name("simulated-udder.onnx")
_VISITS = 3
_SITE = """\
site: simulated
device: demo
mqtt: {{host: {host}, port: {port}}}
cameras:
  parlour:
    source: parlour.mp4
    model: udder.ekb
    station: {{kind: udder}}
"""


def run_demo(say: Callable[[str], None]) -> None:
    say("The footage in this demo is SIMULATED: drawn cows, and a model trained on such drawings.")
    with tempfile.TemporaryDirectory(prefix="edgekit-demo-") as name:
        folder, port = Path(name), free_port()
        say("\n1. Exporting the model to INT8, calibrated on simulated frames")
        write_dataset(folder / "data", parlour.stills(120, seed=1))
        export_bundle(MODEL, folder / "udder.ekb", data=folder / "data")

        say(f"\n2. Recording {_VISITS} simulated milkings as H.264")
        write_clip(
            folder / "parlour.mp4", (frame for frame, _ in parlour.milkings(_VISITS, seed=2)), parlour.FPS
        )

        say(f"\n3. Running the service, with a private Mosquitto on {HOST}:{port}")
        (folder / "site.yaml").write_text(_SITE.format(host=HOST, port=port))
        with mosquitto(folder, port), subscription(port) as received:
            with Service.open(read_site(folder / "site.yaml")) as service:
                service.run()
            say("\n4. A subscriber to edgekit/# received:")
            records, state = 0, None
            while state != "offline":
                topic, payload = received.get(timeout=10)
                say(f"{topic} {json.dumps(payload)}")
                records, state = records + topic.endswith("/event"), payload.get("state")
    say(f"\n{records} records for {_VISITS} simulated visits. These figures say nothing about real animals.")
