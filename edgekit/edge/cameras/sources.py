"""What a camera's `source` means. Users' text only ever becomes a property, never pipeline syntax."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from edgekit.datasets.folder import find_files, printable
from edgekit.datasets.pictures import SUFFIXES
from edgekit.edge.cameras.scaler import WHOLE, Region
from edgekit.thermal import Linear
from edgekit.thermal.flir import SEQUENCES

_STILLS = SUFFIXES | {".fff"}
_GRAY16 = "video/x-raw,format=GRAY16_LE"
# RTP has no payload for 16-bit grey, so such a stream comes in GStreamer's own.
_RTP_VIDEO = 'capsfilter caps="application/x-rtp,media=video;application/x-rtp,encoding-name=X-GST"'
# A FLIR GigE camera corrects its linear modes itself, so it is told the emissivity of skin.
_GIGE_FEATURES = {"IRFormat": "TemperatureLinear10mK", "ObjectEmissivity": "0.98"}
_GIGE_SCALES = {"TemperatureLinear10mK": Linear(0.01), "TemperatureLinear100mK": Linear(0.1)}


@dataclass(frozen=True)
class Source:
    # For messages; it holds no secret.
    label: str
    # GStreamer elements that end in video, compressed or raw. Empty for stills and FLIR sequences.
    pipeline: str = field(default="", repr=False)
    # For the element named `source`.
    properties: dict[str, str] = field(default_factory=dict, repr=False)
    # None leaves it to GStreamer to say.
    live: bool | None = False
    # Each picture under its name within the source.
    stills: dict[str, Path] = field(default_factory=dict, repr=False)
    # The file or folder, if it is one.
    path: Path | None = None
    # What a 16-bit count means, where the kind of camera tells.
    calibration: Linear | None = None
    # A live source that is silent for this long is reconnected.
    timeout_s: float = 5
    # How often a live source is looked at while its scene is empty; 0 for every frame.
    idle_s: float = 1
    region: Region = WHOLE
    # How many share the processor, with this one.
    cameras: int = 1

    def with_login(self, username: str, password: str) -> "Source":
        if not self.pipeline.startswith("rtspsrc name=source"):
            raise ValueError("only an rtsp:// source takes a username")
        return replace(self, properties=self.properties | {"user-id": username, "user-pw": password})

    @property
    def unplugged(self) -> bool:
        return "device" in self.properties and not Path(self.properties["device"]).exists()


def parse_source(text: str, locate: Callable[[Path], Path]) -> Source:
    """Raises ValueError, with the cure."""
    if text.startswith("gst:"):
        return Source("the gst: pipeline", text.removeprefix("gst:"), live=None)
    if text.lower().startswith(("rtsp://", "rtsps://")):
        return _rtsp(text)
    if sensor := re.fullmatch(r"csi://(\d+)", text):
        pipeline = f"nvarguscamerasrc sensor-id={int(sensor[1])} ! video/x-raw(memory:NVMM),format=NV12"
        return Source(text, pipeline, live=True)
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return Source(text, "v4l2src name=source", {"device": text}, live=True)
    if text.lower().startswith("gige://"):
        return _gige(text)
    if lepton := re.fullmatch(r"lepton://(?:(\d+)|(/dev/.+))", text):
        device = {"device": lepton[2] or f"/dev/video{lepton[1]}"}
        return Source(text, f"v4l2src name=source ! {_GRAY16}", device, live=True, calibration=Linear(0.01))
    if "://" in text:
        raise ValueError(
            "edgekit knows rtsp://, rtsps://, gige://, csi://N and lepton://N; "
            "for anything else, write gst:PIPELINE"
        )

    path = locate(Path(text))
    if path.is_dir():
        if not (pictures := [file for file in find_files(path) if file.suffix.lower() in _STILLS]):
            raise ValueError(f"the folder {path} holds no pictures ({', '.join(sorted(_STILLS))})")
        return Source(
            str(path), stills={printable(file.relative_to(path)): file for file in pictures}, path=path
        )
    if not path.is_file():
        raise ValueError(f"{path} does not exist; check the path")
    if path.suffix.lower() in _STILLS:
        return Source(str(path), stills={printable(Path(path.name)): path}, path=path)
    if path.suffix.lower() in SEQUENCES:
        return Source(str(path), path=path)
    if printable(path) != str(path):
        raise ValueError(f"{printable(path)} is not a UTF-8 name; rename it")
    return Source(str(path), "filesrc name=source", {"location": str(path)}, path=path)


def _gige(url: str) -> Source:
    """gige://[NAME][?Feature=value&...]. With no name, Aravis takes the first camera that it finds."""
    name, _, query = url.partition("://")[2].partition("?")
    features = _GIGE_FEATURES | dict(parse_qsl(query, keep_blank_values=True))
    assignments = [f"{key}={value}" for key, value in features.items() if value != "keep"]
    if not all(re.fullmatch(r"\w+=[\w.-]+", text, re.ASCII) for text in assignments):
        raise ValueError("write it as gige://NAME?Feature=value&Feature=value")
    name = unquote(name.rstrip("/"))
    properties = {"features": " ".join(assignments)} | ({"camera-name": name} if name else {})
    pipeline = f"aravissrc name=source do-timestamp=true ! {_GRAY16}"
    return Source(
        f"gige://{name}", pipeline, properties, True, calibration=_GIGE_SCALES.get(features["IRFormat"])
    )


def _rtsp(url: str) -> Source:
    """A login in the URL moves to properties, since GStreamer repeats the location in its messages."""
    scheme, _, rest = url.partition("://")
    login, _, address = rest.rpartition("@")
    if "/" in login:
        raise ValueError("it has an @ after a /; write a password's / as %2F, and a path's @ as %40")
    location = f"{scheme.lower()}://{address}"
    try:
        parts = urlsplit(location)
        valid = parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("write it as rtsp://HOST:PORT/PATH")
    properties = {"location": location}
    if login:
        user, _, password = login.partition(":")
        properties |= {"user-id": unquote(user), "user-pw": unquote(password)}
    # Some cameras take their password in the path or query.
    label = f"{parts.scheme}://{parts.netloc}"
    return Source(label, f"rtspsrc name=source protocols=tcp latency=200 ! {_RTP_VIDEO}", properties, True)
