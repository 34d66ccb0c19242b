"""Accuracy on held-out frames, through this device's own scaler and engine."""

import logging
import math
import time
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias, TypeVar

import cv2

from edgekit.datasets import Sample
from edgekit.datasets.pictures import read_picture
from edgekit.edge.cameras.stills import still_scaler
from edgekit.edge.labels.corrected import Corrected
from edgekit.edge.monitor.settings import Monitor
from edgekit.errors import EdgekitError
from edgekit.model import Model
from edgekit.tasks import Comparison
from edgekit.tasks.prepare import prepare
from edgekit.tasks.scoring import bootstrap, interval

log = logging.getLogger(__name__)

# While the cameras leave no idle moment, scoring gets this share of the time, and a step at least this often.
_BUSY_SHARE, _LONGEST_REST_S = 0.01, 5
_LOOK_FOR_LABELS_S = 2
_DRAWS_A_STEP = 20
# With fewer earlier site frames than this, the export's figure is the one to keep up with.
_BASELINE_FRAMES = 20
# On this many frames, thumbnails from a sound scaler are within this many levels of training's.
_SCALED_FRAMES, _THUMBNAIL, _ALIKE = 8, (32, 32), 2

_Result = TypeVar("_Result")
# Work that pauses after each frame.
Steps: TypeAlias = Generator[None, None, _Result]
# The cameras that a figure is for, and the fields of an Accuracy message.
Figure: TypeAlias = tuple[list[str], dict[str, Any]]


class Scorer:
    """One model's `replay` and `site` figures, a frame a step, so that no camera waits for a whole pass."""

    def __init__(self, model: Model, cameras: list[str], state_dir: Path, settings: Monitor) -> None:
        self._model, self._cameras, self._settings = model, cameras, settings
        self._labels = {name: Corrected(state_dir, name) for name in cameras}
        # By camera, the labels that were last scored.
        self._versions: dict[str, int | None] = {}
        # By camera; `replay` is under None.
        self._passes: dict[str | None, Steps[Figure | None]] = {}
        self._due = self._look_due = self._rested = -math.inf
        self._schedule()

    @property
    def pending(self) -> bool:
        return bool(self._passes)

    def due(self, idle: bool) -> bool:
        if (now := time.monotonic()) >= self._look_due:
            self._schedule()
        return bool(self._passes) and (idle or now >= self._rested)

    def step(self) -> Figure | None:
        """Call it when due, with the engine idle. Returns a figure when its pass is complete."""
        began = time.monotonic()
        key, figure = next(iter(self._passes)), None
        try:
            next(self._passes[key])
        except StopIteration as end:
            figure = end.value
            del self._passes[key]
        except EdgekitError as error:
            log.error("%s accuracy was not measured: %s", f"{key}: site" if key else "Replay", error)
            del self._passes[key]
        self._rested = began + min((time.monotonic() - began) / _BUSY_SHARE, _LONGEST_REST_S)
        return figure

    def close(self) -> None:
        for steps in self._passes.values():
            steps.close()

    def _schedule(self) -> None:
        now = time.monotonic()
        self._look_due = now + _LOOK_FOR_LABELS_S
        if now >= self._due:
            self._due, self._versions = now + 3600 * self._settings.accuracy_every_h, {}
            if self._model.bundle.manifest.labelled:
                self._passes.setdefault(None, self._replay())
        for name, labels in self._labels.items():
            if name not in self._passes and (version := labels.version()) != self._versions.get(name):
                self._versions[name], self._passes[name] = version, self._site(name)

    def _replay(self) -> Steps[Figure | None]:
        report = self._model.bundle.manifest.report
        samples = self._model.bundle.samples(report)
        frames = yield from self._compare(samples)
        fields = yield from self._describe("replay", frames)
        # Rounding is an excuse only for a scaler that gives the right picture.
        leeway = report.leeway if (yield from self._scales_as_trained(samples[:_SCALED_FRAMES])) else 0
        metric = fields["metric"]
        at_best = fields["metrics"][metric] + leeway
        return self._cameras, self._judged(fields, at_best, fields["export_metrics"][metric])

    def _scales_as_trained(self, samples: Sequence[Sample]) -> Steps[bool]:
        spec, errors = self._model.spec, []
        with still_scaler(spec) as scale:
            for sample in samples:
                picture = read_picture(sample.image)
                ours, theirs = (
                    cv2.resize(pixels, _THUMBNAIL, interpolation=cv2.INTER_AREA)
                    for pixels, _ in (scale(picture), prepare(picture, spec))
                )
                errors.append(float(cv2.absdiff(ours, theirs).mean()))
                yield
        return fmean(errors) < _ALIKE

    def _site(self, camera: str) -> Steps[Figure | None]:
        task, compare = self._model.task, partial(self._compare, with_animals=True)
        latest, earlier = self._labels[camera].held_out(self._model.spec)
        if not (frames := (yield from compare(latest))):
            return None
        fields = yield from self._describe("site", frames)
        before = yield from compare(earlier)
        expected = fields["export_metrics"].get(task.headline)
        if len(before) >= _BASELINE_FRAMES:
            expected = task.headline_score(before)
        return [camera], self._judged(fields, (fields["interval"] or (0, 1))[1], expected)

    def _compare(self, samples: Sequence[Sample], with_animals: bool = False) -> Steps[list[Comparison]]:
        """`with_animals` leaves out masks that are rightly empty, each of which would score 1."""
        model, frames = self._model, []
        with still_scaler(model.spec) as scale:
            for sample in samples:
                picture, label = sample.load()
                pixels, fit = scale(picture)
                frame = model.task.compare(model.engine.infer(pixels[None])[0], fit, label)
                if not (with_animals and model.spec.task == "segment" and frame[0, 0] == frame.sum()):
                    frames.append(frame)
                yield
        return frames

    def _describe(self, labels: str, frames: list[Comparison]) -> Steps[dict[str, Any]]:
        """The interval is a bootstrap's over the frames."""
        model, scores = self._model, []
        for score in bootstrap(model.task, frames):
            scores.append(score)
            if not len(scores) % _DRAWS_A_STEP:
                yield
        return {
            "labels": labels,
            "frames": len(frames),
            "metrics": model.task.score(frames),
            "metric": model.task.headline,
            "interval": interval(scores) if len(frames) > 1 else None,
            "export_metrics": model.bundle.manifest.report.metrics.get(model.engine.precision, {}),
        }

    def _judged(self, fields: dict[str, Any], at_best: float, expected: float | None) -> dict[str, Any]:
        settings = self._settings
        points = settings.max_replay_drop if fields["labels"] == "replay" else settings.max_site_drop
        fell = expected is not None and at_best < expected - points / 100
        return {**fields, "expected": expected, "fell": fell}
