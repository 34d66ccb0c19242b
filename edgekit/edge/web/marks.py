"""From what was marked on a camera's picture to its `station` lines for the site file."""

import math
import textwrap
from typing import Any

import yaml
from pydantic import PositiveFloat, PositiveInt, ValidationError

from edgekit.edge.settings import Section
from edgekit.edge.stations import StationSettings
from edgekit.edge.stations.geometry import Point
from edgekit.edge.stations.pasture import GroundPoint, PastureSettings
from edgekit.edge.stations.side_view import PassageSettings
from edgekit.errors import EdgekitError, explain

# Over fewer pixels, a finger's miss would be a large share of the scale.
_SHORTEST_SCALE = 20
# `station` lies under `cameras` and the camera's name.
_INDENT = "    "


class Shape(Section):
    name: str
    points: list[Point]


class Scale(Section):
    points: tuple[Point, Point]
    metres: PositiveFloat


class Marks(Section):
    """All points are in pixels of `picture`, which for a lane is the camera's own size."""

    picture: tuple[PositiveInt, PositiveInt]
    zones: tuple[Shape, ...] = ()
    lines: tuple[Shape, ...] = ()
    ground: tuple[GroundPoint, ...] = ()
    scale: Scale | None = None
    antenna: tuple[Point, Point] | None = None


def station_lines(station: StationSettings, marked: bytes) -> str:
    """`marked` is Marks as JSON. The station keeps its other keys, and its own rules check the result."""
    try:
        marks, keys = Marks.model_validate_json(marked), station.model_dump(exclude_unset=True)
        if isinstance(station, PastureSettings):
            keys |= _pasture_keys(marks)
        elif isinstance(station, PassageSettings):
            keys |= _passage_keys(marks)
        checked = type(station).model_validate(keys).model_dump(mode="json", exclude_defaults=True)
    except ValidationError as error:
        raise EdgekitError(explain(error)) from None
    text = yaml.safe_dump(
        _plain({"kind": station.kind, **checked}), sort_keys=False, default_flow_style=None, width=math.inf
    )
    return textwrap.indent(f"station:\n{textwrap.indent(text, '  ')}", _INDENT)


def _pasture_keys(marks: Marks) -> dict[str, Any]:
    if 0 < len(marks.ground) < 4:
        raise EdgekitError("ground: mark at least four points, or none")
    keys: dict[str, Any] = {"picture": marks.picture, "ground": marks.ground or None}
    for key, shapes in (("zones", marks.zones), ("lines", marks.lines)):
        keys[key] = {shape.name: shape.points for shape in shapes}
        if len(keys[key]) < len(shapes):
            raise EdgekitError(f"{key}: two have the same name; rename one")
    return keys


def _passage_keys(marks: Marks) -> dict[str, Any]:
    keys: dict[str, Any] = {"antenna": (0, 1)}
    if marks.scale:
        pixels = math.dist(*marks.scale.points)
        if pixels < _SHORTEST_SCALE:
            raise EdgekitError("scale: its ends are too close; mark a longer distance")
        keys["px_per_m"] = round(pixels / marks.scale.metres, 2)
    if marks.antenna:
        keys["antenna"] = sorted(round(x / marks.picture[0], 3) for x, _ in marks.antenna)
    return keys


def _plain(value: Any) -> Any:
    """Whole numbers lose their `.0`."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
