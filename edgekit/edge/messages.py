"""The payloads that the device publishes."""

import uuid
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from edgekit.edge.clock import is_synced


class _Payload(BaseModel):
    model_config = ConfigDict(
        extra="forbid", populate_by_name=True, json_schema_serialization_defaults_required=True
    )


class _Versioned(_Payload):
    version: Literal[1] = Field(default=1, alias="schema")

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)


class StoreHealth(_Payload):
    epoch: str
    # `low_space`: old messages make room for new ones. `unwritable`: new records wait in memory.
    state: Literal["ok", "low_space", "unwritable"]
    # Messages that were given up before they were delivered.
    lost: int
    # Where a damaged database was put, if one was found since the service started.
    damaged_file: str | None


class Status(_Versioned):
    site: str
    device: str
    # `lost` is the last will: the broker sends it when the device goes without a word.
    state: Literal["online", "offline", "lost"]
    store: StoreHealth


class ModelInfo(_Payload):
    name: str
    digest: str
    precision: str
    backend: str
    # Why this precision runs.
    reason: str


class Message(_Versioned):
    """The envelope of all that is stored. The store fills in `epoch` and `seq`."""

    # Under the device's own topic.
    topic: ClassVar[str]
    # Routine figures are given up before records are.
    routine: ClassVar[bool] = False

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    revision: int = 1
    epoch: str = ""
    seq: int = 0
    time: str = Field(json_schema_extra={"format": "date-time"})
    clock_synced: bool = Field(default_factory=is_synced)
    site: str
    device: str
    camera: str
    kind: str
    model: ModelInfo


class Animal(_Payload, frozen=True):
    scheme: str
    id: str

    def __str__(self) -> str:
        return f"{self.scheme}:{self.id}"


class Quality(_Payload):
    usable: bool
    reason: str | None


# Where a record's animal came from, or why it has none.
Identification = Literal["reader", "topic", "no_read", "several_tags", "several_animals"]

CameraFault = Literal["frozen", "dark", "blurred", "moved", "drift"]


class Event(Message):
    topic = "{camera}/event"

    animal: Animal | None = None
    herd_number: str | None = None
    # None for a record that is not of one passage or visit.
    identity: Identification | None = None
    measures: dict[str, int | float | str | None]
    quality: Quality
    image: str | None
    # What was wrong with the picture. With `moved`, metres, zones and lines are null.
    camera_faults: list[CameraFault] = []


class Alert(Message):
    """A prompt to check an animal. `time` is that of the visit that raised it."""

    topic = "alert"

    kind: Literal["alert"] = "alert"
    animal: Animal
    herd_number: str | None
    text: str
    cause: Literal["AnimalTemperature", "Lameness"]
    measure: str
    value: float
    # What `against` would give on that day.
    expected: float
    against: Literal["own_baseline", "herd"]
    # The excess in robust standard deviations, for ranking.
    score: float
    # The IDs of the records that stood out.
    records: list[str]
    # True in a later revision, if one of those records turns out not to be of this animal.
    withdrawn: bool = False
    # The same alert as an ICAR ADE attention event.
    icar: dict[str, Any] = Field(default_factory=dict)


class DeviceAlert(Message):
    """A prompt to check a camera or a model."""

    topic = "alert"

    kind: Literal["device_alert"] = "device_alert"
    cause: CameraFault | Literal["replay_accuracy", "site_accuracy"]
    text: str
    # True in a later revision, once the fault has gone.
    cleared: bool = False


class CameraState(Message):
    topic = "{camera}/state"
    routine = True

    kind: Literal["state"] = "state"
    state: Literal["up", "down"]
    # Why it is down.
    cause: str | None = None
    # How long it was down, once it is up again.
    outage_s: float | None = None


class Latency(_Payload):
    p50_ms: float
    p99_ms: float


class Hardware(_Payload):
    """What this machine has no sensor for is None."""

    # Of the hottest sensor.
    temperature_c: float | None = None
    power_w: float | None = None
    gpu_load_percent: float | None = None
    throttled: bool | None = None


class Metrics(Message):
    topic = "{camera}/metrics"
    routine = True

    kind: Literal["metrics"] = "metrics"
    # While a camera is not up, the lack of records says nothing about the animals.
    camera_up: bool
    # Over the last `interval_s`; the counts are since the service started.
    interval_s: float
    fps: float
    latency_p50_ms: float | None
    latency_p99_ms: float | None
    # The parts of that latency, in order. Empty if there was no frame.
    stages: dict[str, Latency] = {}
    frames_offered: int
    frames_inferred: int
    # Left out to keep to `max_fps`, or because the scene was empty.
    frames_skipped: int = 0
    # Lost because the device was behind.
    frames_dropped: int
    camera_faults: list[CameraFault] = []
    hardware: Hardware = Hardware()


class Accuracy(Message):
    topic = "{camera}/accuracy"
    routine = True

    kind: Literal["accuracy"] = "accuracy"
    # The bundle's test frames, or this camera's own.
    labels: Literal["replay", "site"]
    frames: int
    metrics: dict[str, float]
    # The key of the headline metric, and its 95% interval, which takes two frames.
    metric: str
    interval: tuple[float, float] | None
    # What the workstation scored on the bundle's test frames.
    export_metrics: dict[str, float]
    # The headline figure that a fall is measured from.
    expected: float | None
    fell: bool
