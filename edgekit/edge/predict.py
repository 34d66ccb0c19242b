"""`edgekit predict`: every frame of a clip or folder, through the service's own pipeline."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import cv2

from edgekit.arrays import Bytes, Floats
from edgekit.datasets import Instances, Label
from edgekit.edge.cameras.capture import capture_thread
from edgekit.edge.cameras.feed import End, Feed, Frame
from edgekit.edge.cameras.sources import Source
from edgekit.edge.runner import Runner
from edgekit.errors import EdgekitError
from edgekit.model import Model
from edgekit.tasks import ModelSpec
from edgekit.tasks.drawing import draw
from edgekit.tasks.segment import Segmentation

# What an annotated video is drawn on.
_VIEW = ModelSpec(classes=("background", "any"), width=960, height=960, channels=4)


def predict_source(
    model: Model, source: Source, min_score: float, annotate: bool
) -> Generator[tuple[dict[str, Any], Bytes | None], None, None]:
    """Yield each frame's line and, with `annotate`, its (H, W, 4) picture."""
    # A second pipeline makes the pictures, so that the model's input is the same with or without them.
    with closing(frames_of(source, model.spec)) as frames, closing(frames_of(source, _VIEW)) as views:
        for index, (frame, output) in enumerate(_inferred(model, frames)):
            result = model.task.decode(output, frame.fit, min_score)
            width, height = frame.fit.camera
            place = {"image": frame.image} if frame.image else {"time_s": round(frame.time, 3)}
            line = {
                "frame": index,
                **place,
                "width": width,
                "height": height,
                **_describe(result, model.spec),
            }
            yield line, _annotated(next(views), result) if annotate else None


def _inferred(model: Model, frames: Iterator[Frame]) -> Iterator[tuple[Frame, Floats]]:
    """A source that fails still gives the frames before its fault."""
    fault = None
    with closing(Runner[Frame](model.engine)) as runner:
        try:
            for frame in frames:
                runner.add(frame, frame.pixels)
                yield from (done[:2] for done in runner.results(leave=model.engine.depth - 1))
        except EdgekitError as error:
            fault = error
        yield from (done[:2] for done in runner.results(leave=0))
    if fault:
        raise fault


def frames_of(source: Source, spec: ModelSpec) -> Generator[Frame, None, None]:
    ready = threading.Event()
    feed = Feed(ready)
    thread = capture_thread("source", source, spec, feed)
    thread.start()
    try:
        while not isinstance(item := feed.take(), End):
            if feed.live:
                raise EdgekitError(f"{source.label}: it is live. Use edgekit run for cameras.")
            if isinstance(item, Frame):
                yield item
            else:
                ready.wait(0.1)
                ready.clear()
        if item.error:
            raise EdgekitError(item.error)
    finally:
        feed.close()
        thread.join(5)


def _annotated(view: Frame, result: Segmentation | Instances) -> Bytes:
    label: Label = result.mask if isinstance(result, Segmentation) else result
    picture = draw(view.pixels, view.fit, label)
    # Stills differ in shape, so they keep their padding.
    return picture if view.image else picture[: view.fit.scaled[1], : view.fit.scaled[0]]


def _describe(result: Segmentation | Instances, spec: ModelSpec) -> dict[str, Any]:
    if isinstance(result, Segmentation):
        return {"area_px": result.area_px, "regions": list(_regions(result, spec))}
    animals = []
    for box, index, points, score in zip(
        result.boxes, result.classes, result.keypoints, result.scores, strict=True
    ):
        animal = {"class": spec.classes[index], "score": round(float(score), 3), "box": _rounded(box)}
        if spec.keypoints:
            animal["keypoints"] = dict(zip(spec.keypoints, _rounded(points), strict=True))
        animals.append(animal)
    return {"animals": animals}


def _regions(result: Segmentation, spec: ModelSpec) -> Iterator[dict[str, Any]]:
    for index, name in enumerate(spec.classes[1:], 1):
        for outline in result.outlines(index):
            yield {"class": name, "outline": cv2.approxPolyDP(outline, 0.75, True)[:, 0].tolist()}


def _rounded(values: Any) -> Any:
    return values.astype(float).round(2).tolist()
