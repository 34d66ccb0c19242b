"""The cameras that share an engine, and the model that they run."""

import logging
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from edgekit.bundle import Bundle, Precision
from edgekit.edge.site import Camera, Site
from edgekit.edge.updates.history import History
from edgekit.engines import open_engine
from edgekit.errors import EdgekitError
from edgekit.model import Model

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 1


@dataclass(frozen=True)
class Slot:
    site: Site
    history: History
    precision: Precision | None
    cameras: list[str]

    def open(self, bundle: Bundle) -> Model:
        """The service and `edgekit model` both come here, so each finds the other's engines."""
        site = self.site
        cache, count = site.state_dir / "engines", len(self.cameras)
        return Model(bundle, open_engine(bundle, self.precision, site.backend, cache=cache, cameras=count))

    def open_first(self, added: list[Path]) -> Model:
        """The first of these that works, or else the site file's own."""
        for path in added:
            try:
                return self.open(Bundle(path))
            except EdgekitError as error:
                log.error("%s\nUsing the model before it; edgekit model rollback removes this one.", error)
        return self.open(self.history.base)


def require_task(camera: Camera, bundle: Bundle) -> None:
    if (task := bundle.manifest.spec.task) != camera.station.task:
        raise EdgekitError(
            f"{bundle.path}: it is trained to {task}. "
            f"Give the {camera.station.kind} station a model that is trained to {camera.station.task}."
        )


def slots_of(site: Site) -> list[Slot]:
    bundles = {path: Bundle(path) for path in {camera.model.resolve() for camera in site.cameras.values()}}
    sharing = defaultdict(list)
    for name, camera in site.cameras.items():
        require_task(camera, bundle := bundles[camera.model.resolve()])
        sharing[bundle, camera.precision].append(name)
    return [
        Slot(site, History(site.state_dir, bundle), precision, names)
        for (bundle, precision), names in sharing.items()
    ]


class Follower:
    """A slot's running model. Its successor is opened on a thread of its own, so the cameras never wait."""

    def __init__(self, slot: Slot) -> None:
        self.slot, self._added = slot, slot.history.added()
        self._looked = time.monotonic()
        self._loader: threading.Thread | None = None
        self._loaded: Model | None = None
        self._adopt(slot.open_first(self._added))

    def update(self) -> Model | None:
        """Once `model` has changed, return the old one for the caller to close."""
        if time.monotonic() - self._looked < _LOOK_EVERY_S or (self._loader and self._loader.is_alive()):
            return None
        self._looked = time.monotonic()
        if self._loaded:
            old = self.model
            self._adopt(self._loaded)
            self._loaded = None
            return old
        if (added := self.slot.history.added()) != self._added:
            self._added = added
            self._loader = threading.Thread(target=self._load, name="update", daemon=True)
            self._loader.start()
        return None

    def close(self) -> None:
        if self._loader:  # pycuda aborts a process that ends while a thread holds its context
            self._loader.join()
        for model in filter(None, (self.model, self._loaded)):
            model.close()

    def _load(self) -> None:
        try:
            self._loaded = self.slot.open_first(self._added)
        except EdgekitError as error:
            log.error("%s\nKeeping the running model.", error)

    def _adopt(self, model: Model) -> None:
        self.model = model
        log.info(
            "%s %s: %s on %s, for %s",
            model.bundle.manifest.name, model.bundle.digest,
            model.engine.precision, model.engine.backend, ", ".join(self.slot.cameras),
        )  # fmt: skip
