"""The gait station: one record for each passage, from keypoints."""

import logging
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from edgekit.datasets import Instances
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.settings import SitePath
from edgekit.edge.stations.base import Measures
from edgekit.edge.stations.side_view import EDGE, PassageSettings, PassageStation, Sighting
from edgekit.errors import EdgekitError
from edgekit.gait.measures import Walk, measure
from edgekit.gait.risk import CATTLE, Risk
from edgekit.gait.roles import Roles
from edgekit.gait.travel import Series
from edgekit.tasks import ModelSpec

log = logging.getLogger(__name__)

# A box that lies this much within a wider one, along the lane, is a part of that animal, or far behind it.
_WITHIN = 0.8


class GaitSettings(PassageSettings):
    task: ClassVar[str] = "pose"

    kind: Literal["gait"]
    # What `edgekit gait --scores` fitted. Without it, the cattle risk serves its own skeleton.
    risk: SitePath | None = None

    def start(self, spec: ModelSpec) -> "GaitStation":
        try:
            roles = Roles.of(spec.keypoints)
        except EdgekitError as error:
            raise EdgekitError(f"the gait station cannot use this model: {error}") from error
        risk = Risk.load(self.risk or CATTLE)
        if self.risk:
            risk.require(roles, self.risk)
        elif not risk.suits(roles):
            log.info("lameness_risk is null for this model's skeleton, until station.risk names a fitted one")
        return GaitStation(self, roles, risk)


class GaitStation(PassageStation):
    def __init__(self, settings: GaitSettings, roles: Roles, risk: Risk) -> None:
        super().__init__(settings)
        self._roles, self._risk = roles, risk
        self._needed = [*roles.spine, *roles.hooves.values()]

    def _sight(self, frame: Frame, result: Instances) -> list[Sighting]:
        width, height = frame.fit.camera
        edge, sightings = EDGE * height, list[Sighting]()
        found = result[np.argsort(-result.sides[:, 0])]
        for (left, top, right, bottom), points in zip(found.boxes.tolist(), found.keypoints, strict=True):
            # Boxes may be loose, so the keypoints say whether the top or the bottom is cut.
            rows = points[self._needed, 1]
            whole = edge < min(left, rows.min()) and right < width - edge and rows.max() < height - edge
            one = Sighting(left, right, bottom - top, bool(whole), points)
            if all(one.overlap(wider) < _WITHIN * one.width for wider in sightings):
                sightings.append(one)
        return sightings

    def _measure(self, times: Series, shapes: list[Any], fault: str | None) -> tuple[Measures, str | None]:
        walk = Walk(self._roles, times, np.array(shapes, float).reshape(-1, len(self._roles.names), 3))
        gait = measure(walk, self._settings.px_per_m, self._settings.running_lengths_s)
        gait = replace(gait, fault=fault or gait.fault)
        return gait.measures | {"lameness_risk": self._risk.of(gait)}, gait.fault
