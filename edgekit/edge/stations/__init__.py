"""Stations turn a camera's predictions into records."""

from edgekit.edge.stations.base import Observation, Station
from edgekit.edge.stations.udder import UdderSettings

__all__ = ["Observation", "Station", "StationSettings"]

# Each station's settings have a `kind`, and `start()` makes the station.
StationSettings = UdderSettings
