"""The barn station: one record for each passage, from side-view masks."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from edgekit.edge.cameras.feed import Frame
from edgekit.edge.stations.base import Measures
from edgekit.edge.stations.side_view import EDGE, PassageSettings, PassageStation, Sighting
from edgekit.gait.silhouettes import find_silhouettes, measure
from edgekit.gait.travel import Series
from edgekit.tasks import ModelSpec
from edgekit.tasks.segment import Segmentation


class LaneSettings(PassageSettings):
    task: ClassVar[str] = "segment"

    kind: Literal["lane"]
    # A mask that is longer than this many times its height holds more than one animal.
    max_aspect: float = Field(2.3, gt=0)

    def start(self, spec: ModelSpec) -> "LaneStation":
        return LaneStation(self)


class LaneStation(PassageStation):
    _settings: LaneSettings

    def _sight(self, frame: Frame, result: Segmentation) -> list[Sighting]:
        (width, height), cell = frame.fit.camera, frame.fit.pixels_per_cell(result.logits.shape)
        # The rest of the model's input is padding.
        logits = result.logits[:, : round(height / cell[1]), : round(width / cell[0])].max(axis=0)
        edge, sightings = EDGE * height, []
        for shape in find_silhouettes(logits, cell, self._settings.min_height * height):
            tall = shape.bottom - shape.top
            upright = edge < shape.top and shape.bottom < height - edge
            whole = upright and edge < shape.left and shape.right < width - edge
            merged = upright and shape.right - shape.left > self._settings.max_aspect * tall
            sightings.append(Sighting(shape.left, shape.right, tall, whole, shape, merged))
        return sightings

    def _measure(self, times: Series, shapes: list[Any], fault: str | None) -> tuple[Measures, str | None]:
        measures, found = measure(times, shapes, self._settings.px_per_m, self._settings.running_lengths_s)
        return measures, fault or found
