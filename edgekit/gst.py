"""The system's GStreamer, loaded and started."""

import ctypes
import os
import re
import sys
from typing import Any

import numpy as np

from edgekit.arrays import Picture
from edgekit.errors import EdgekitError

# GStreamer links libunwind, which would take over half of libgcc's unwinder. The next C++ exception
# inside an inference library would then abort the process.
ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)

try:
    import gi

    gi.require_versions({"Gst": "1.0", "GstBase": "1.0", "GstVideo": "1.0"})
    from gi.repository import GLib, Gst, GstBase, GstVideo
except (ImportError, ValueError) as error:
    packages = "gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-{base,good,bad,ugly} gstreamer1.0-libav"
    raise EdgekitError(f"GStreamer does not load ({error}). Run: sudo apt install {packages}") from error

__all__ = ["GLib", "Gst", "GstBase", "GstVideo", "has_element", "parse_pipeline", "wrap_picture"]

Gst.init([])


def has_element(name: str) -> bool:
    return Gst.ElementFactory.find(name) is not None


if has_element("nvv4l2decoder") and sys.stdout is sys.__stdout__ and sys.stdout:
    # NVIDIA's elements print to descriptor 1, where they would spoil JSON.
    sys.stdout.flush()
    sys.stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding=sys.stdout.encoding)
    os.dup2(2, 1)


def parse_pipeline(description: str) -> Any:
    try:
        return Gst.parse_launch_full(description, None, Gst.ParseFlags.FATAL_ERRORS)
    except GLib.Error as error:
        cure = (
            "Install the GStreamer plugin that has it. NVIDIA's come with JetPack, "
            "and aravissrc with libaravis-0.8-0."
            if error.code == Gst.ParseError.NO_SUCH_ELEMENT
            else "Write elements as for gst-launch-1.0, and leave out the sink."
        )
        # The message goes on to quote a property's value or a URI, which may hold a password.
        cause = re.sub(r' (to|for URI) ".*', "", error.message, flags=re.DOTALL)
        raise EdgekitError(f"GStreamer cannot make the pipeline ({cause}). {cure}") from None


def wrap_picture(picture: Picture, fps: int = 0) -> tuple[Any, Any]:
    """The caps and buffer for uint8 or uint16 grey, or uint8 RGB(A)."""
    height, width = picture.shape[:2]
    rows = np.ascontiguousarray(picture).reshape(height, -1).view(np.uint8)
    name = {1: "GRAY8", 2: "GRAY16_LE", 3: "RGB", 4: "RGBA"}[rows.shape[1] // width]
    caps = Gst.Caps.from_string(f"video/x-raw,format={name},width={width},height={height},framerate={fps}/1")
    # GStreamer's rows are multiples of 4 bytes.
    return caps, Gst.Buffer.new_wrapped(np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).tobytes())
