"""The site file."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AwareDatetime, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator

from edgekit.bundle import Precision
from edgekit.edge.cameras.sources import Source, parse_source
from edgekit.edge.identity.settings import IdentitySettings
from edgekit.edge.monitor.settings import Monitor
from edgekit.edge.mqtt.settings import Mqtt
from edgekit.edge.settings import Login, Name, Section, SitePath, from_site_folder
from edgekit.edge.stations import StationSettings
from edgekit.edge.store.retention import Limits
from edgekit.edge.web.settings import Web
from edgekit.engines import Backend
from edgekit.errors import EdgekitError, explain
from edgekit.yaml_files import read_yaml

_LEAST_REGION = 0.05


def _source(text: object, info: ValidationInfo) -> Source:
    if not isinstance(text, str) or not text.strip():
        raise ValueError("give a file, a folder, rtsp://HOST/PATH, /dev/videoN or another of docs/cameras.md")
    return parse_source(text.strip(), lambda path: from_site_folder(path, info))


class Camera(Login):
    source: Annotated[Source, BeforeValidator(_source)]
    model: SitePath
    station: StationSettings
    precision: Precision | None = None
    # A live camera that is silent for this long is reconnected.
    timeout_s: float = Field(Source.timeout_s, gt=0)
    # Frames beyond this rate are skipped.
    max_fps: float | None = Field(None, gt=0)
    # While a live camera shows no animal, it is looked at this often. 0 looks at every frame.
    idle_s: float = Field(Source.idle_s, ge=0, le=2)
    # The part of the picture to use: left, top, right and bottom, from 0 to 1.
    region: tuple[float, float, float, float] = Source.region
    identity: IdentitySettings = IdentitySettings()
    # When a clip began, so that its records are dated as they happened.
    recorded_at: AwareDatetime | None = None

    def configured_source(self) -> Source:
        source = replace(self.source, timeout_s=self.timeout_s, idle_s=self.idle_s, region=self.region)
        return source.with_login(self.username, self.password() or "") if self.username else source

    @model_validator(mode="after")
    def _fits_the_source(self) -> "Camera":
        self.configured_source()
        left, top, right, bottom = self.region
        if (
            not all(0 <= share <= 1 for share in self.region)
            or min(right - left, bottom - top) < _LEAST_REGION
        ):
            raise ValueError(
                f"region: give left, top, right and bottom from 0 to 1, at least {_LEAST_REGION} apart, "
                "such as [0, 0.3, 1, 0.9]"
            )
        if self.region != Source.region and not self.source.pipeline:
            raise ValueError("region is for video, not for pictures or FLIR sequences; remove it")
        if (self.source.live or self.source.stills) and (self.identity.file or self.recorded_at):
            raise ValueError("identity.file and recorded_at are for a recorded clip; remove them")
        return self


class _Place(Section, extra="ignore"):
    site: Name
    device: Name
    state_dir: SitePath = Path("state")


class Site(_Place, extra="forbid"):
    backend: Backend = "auto"
    mqtt: Mqtt | None = None
    monitor: Monitor = Monitor()
    web: Web = Web()
    store: Limits = Limits()
    herd: SitePath | None = None
    alerts: bool = True
    cameras: dict[Name, Camera] = Field(min_length=1)

    @property
    def topic(self) -> str:
        return f"edgekit/{self.site}/{self.device}"


def read_site(path: Path) -> Site:
    return _read(path, Site)


def read_state_dir(path: Path) -> Path:
    """It needs none of the clips and secrets that the file names."""
    return _read(path, _Place).state_dir


_Keys = TypeVar("_Keys", bound=_Place)


def _read(path: Path, kind: type[_Keys]) -> _Keys:
    fields = read_yaml(path, "Start from examples/site.yaml.")
    try:
        return kind.model_validate(fields, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise EdgekitError(f"{path}: {explain(error)}") from None
