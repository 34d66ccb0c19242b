"""Stations turn a camera's predictions into records."""

from typing import Annotated

from pydantic import Field

from edgekit.edge.stations.base import Observation, Station
from edgekit.edge.stations.gait import GaitSettings
from edgekit.edge.stations.lane import LaneSettings
from edgekit.edge.stations.pasture import PastureSettings
from edgekit.edge.stations.udder import UdderSettings

__all__ = ["Observation", "Station", "StationSettings"]

StationSettings = Annotated[
    UdderSettings | LaneSettings | PastureSettings | GaitSettings, Field(discriminator="kind")
]
