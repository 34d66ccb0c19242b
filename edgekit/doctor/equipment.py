"""The checks of what a site file names: bundles, cameras, tag readers and the broker."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from edgekit.bundle import Bundle
from edgekit.doctor.findings import Finding, Result, checked
from edgekit.doctor.machine import closed_device
from edgekit.edge.cameras.capture import capture_thread
from edgekit.edge.cameras.feed import End, Feed, Frame, Gap
from edgekit.edge.identity.herd import Herd
from edgekit.edge.identity.readers import read_log
from edgekit.edge.mqtt import probe
from edgekit.edge.site import Camera, Site
from edgekit.edge.updates.history import History
from edgekit.edge.updates.slots import require_task
from edgekit.engines import open_engine
from edgekit.engines.nvidia import needs_gpu
from edgekit.errors import EdgekitError
from edgekit.tasks import ModelSpec

# A camera is checked even if its bundle is broken.
_ANY_MODEL = ModelSpec(classes=("background", "animal"), width=320, height=320, channels=4)
_FIRST_FRAME_S, _TEARDOWN_S = 35, 2
_CAMERA_CURES = {
    "rtspsrc": "Check the camera's power and cable, and its address, port and path.",
    "nvarguscamerasrc": "Check the ribbon cable, and run: sudo systemctl restart nvargus-daemon",
    "aravissrc": "Check that arv-tool-0.8 lists the camera, and that no other program has it open.",
}


def examine_equipment(site: Site, running: bool) -> Iterator[Finding]:
    """`running` says that a service is using this site file's state_dir."""
    with ThreadPoolExecutor(16) as threads:
        # These mostly wait, so they wait together.
        remote = [
            checked(f"camera {name}", _camera, name, each, running) for name, each in site.cameras.items()
        ]
        answers: Iterator[list[Finding]] = threads.map(list, [*remote, checked("broker", _broker, site)])
        for name, camera in site.cameras.items():
            yield from checked(f"bundle {name}", _bundle, site, camera)
            yield from checked(f"reader {name}", _reader, name, camera)
        yield from checked("herd", _herd, site)
        for findings in answers:
            yield from findings


def _bundle(site: Site, camera: Camera) -> Iterator[Result]:
    bundle = History(site.state_dir, Bundle(camera.model)).current()
    require_task(camera, bundle)
    camera.station.start(bundle.manifest.spec)
    if camera.precision not in (None, *bundle.manifest.precisions):
        yield "fail", f"{bundle.path.name} holds no {camera.precision} model", "Remove the precision key."
    elif needs_gpu(site.backend):
        # A build takes minutes, and much of the GPU's memory.
        yield "ok", f"{bundle.path.name} ({bundle.digest}) is whole; the service builds and checks its engine"
    else:
        # With no precision, it would time each and cache its choice.
        precision = camera.precision or bundle.manifest.precisions[0]
        with closing(open_engine(bundle, precision, "cpu", cameras=1)) as engine:
            yield "ok", f"{bundle.path.name} ({bundle.digest}) gives its stored outputs in {engine.precision}"


def _camera(name: str, camera: Camera, running: bool) -> Iterator[Result]:
    source = camera.configured_source()
    element = source.pipeline.partition(" ")[0]
    if "device" in source.properties and (fault := closed_device(Path(source.properties["device"]))):
        yield fault
        return
    if running and source.live is not False and not source.label.startswith("rtsp"):
        yield "skip", f"{source.label} has room for one user, and the service is running"
        return

    ready = threading.Event()
    feed = Feed(ready)
    thread = capture_thread(name, source, _ANY_MODEL, feed)
    thread.start()
    ready.wait(max(_FIRST_FRAME_S, source.timeout_s + 5))
    item = feed.take()
    feed.close()
    thread.join(_TEARDOWN_S)
    match item:
        case Frame(thermal=None) if camera.station.kind == "udder":
            detail = f"{source.label} gives 8-bit frames, which hold no temperature"
            yield "warn", detail, "Use the camera's 16-bit stream, as docs/stations/udder.md describes."
        case Frame(fit=fit):
            yield "ok", f"{source.label} gives {fit.camera[0]}x{fit.camera[1]} frames"
        case End(error=error):
            raise EdgekitError(error or f"{source.label}: it holds no frame. Name another source.")
        case _:
            cause = item.cause if isinstance(item, Gap) else "no frame came"
            cure = _CAMERA_CURES.get(element, "Check the camera, and that no other program has it open.")
            yield (
                "fail",
                f"{source.label}: {cause}",
                "Check the username and password." if "uthoriz" in cause else cure,
            )


def _reader(name: str, camera: Camera) -> Iterator[Result]:
    if port := camera.identity.port:
        # It stays shut, since opening it would take reads from the service.
        yield closed_device(port) or ("ok", f"{port} is there, and this user may open it")
    elif file := camera.identity.file:
        yield "ok", f"{file.name} holds {len(read_log(file, name, camera.identity.hex))} reads"


def _herd(site: Site) -> Iterator[Result]:
    if site.herd:
        Herd(site.herd)
        yield "ok", f"{site.herd.name} is valid"


def _broker(site: Site) -> Iterator[Result]:
    if site.mqtt:
        probe(site)
        yield "ok", f"{site.mqtt.host}:{site.mqtt.port} accepts the connection"
    else:
        yield "skip", "the site file names none, so records are only stored and printed"
