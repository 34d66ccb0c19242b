"""What a camera's `source` means. Users' text only ever becomes a property, never pipeline syntax."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from edgekit.datasets.pictures import SUFFIXES, find_pictures, printable


@dataclass(frozen=True)
class Source:
    # For messages; it holds no secret.
    label: str
    # GStreamer elements that end in video, compressed or raw. Empty for stills.
    pipeline: str = field(default="", repr=False)
    # For the element named `source`.
    properties: dict[str, str] = field(default_factory=dict, repr=False)
    # None leaves it to GStreamer to say.
    live: bool | None = False
    # Each picture under its name within the source.
    stills: dict[str, Path] = field(default_factory=dict, repr=False)
    # A live source that is silent for this long is reconnected.
    timeout_s: float = 10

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
    if "://" in text:
        raise ValueError("edgekit knows rtsp://, rtsps:// and csi://N; for anything else, write gst:PIPELINE")

    path = locate(Path(text))
    if path.is_dir():
        if not (pictures := find_pictures(path)):
            raise ValueError(f"the folder {path} holds no pictures ({', '.join(sorted(SUFFIXES))})")
        return Source(str(path), stills={printable(file.relative_to(path)): file for file in pictures})
    if not path.is_file():
        raise ValueError(f"{path} does not exist; check the path")
    if path.suffix.lower() in SUFFIXES:
        return Source(str(path), stills={path.name: path})
    return Source(str(path), "filesrc name=source", {"location": str(path)})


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
    return Source(
        label,
        "rtspsrc name=source protocols=tcp latency=200 ! application/x-rtp,media=video",
        properties,
        True,
    )
