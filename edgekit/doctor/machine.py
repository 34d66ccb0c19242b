"""The checks that need no site file."""

import grp
import os
import platform
import pwd
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path

from edgekit.doctor.findings import Result, Status
from edgekit.edge.clock import EARLIEST, is_synced, iso
from edgekit.install import USER

# Modules, and the packages that hold them. OpenVINO comes through the module that stops its telemetry.
_LIBRARIES = {
    "numpy": "numpy",
    "cv2": "opencv-python-headless",
    "PIL.Image": "pillow",
    "pydantic": "pydantic",
    "yaml": "PyYAML",
    "paho.mqtt.enums": "paho-mqtt",
    "serial": "pyserial",
    "faster_coco_eval": "faster-coco-eval",
    "flask": "flask",
    "waitress": "waitress",
    "prometheus_client": "prometheus-client",
    "webencodings": "webencodings",
    "edgekit.engines.cpu": "openvino",
}
# Apt packages, and their elements.
_ELEMENTS = {
    "gstreamer1.0-plugins-base": ["appsink", "appsrc", "decodebin", "videoconvert", "videoscale"],
    "gstreamer1.0-plugins-good": [
        "rtspsrc",
        "rtph264depay",
        "rtph265depay",
        "qtdemux",
        "matroskademux",
        "v4l2src",
        "videocrop",
    ],
    "gstreamer1.0-plugins-bad": ["h264parse", "h265parse"],
    "gstreamer1.0-libav": ["avdec_h264", "avdec_h265", "avdec_ffv1"],
}
_JETSON_ELEMENTS = {"nvidia-l4t-gstreamer": ["nvv4l2decoder", "nvvidconv"]}
_DEV = Path("/dev")
_GPU_NODES = ["nvmap", "nvgpu/igpu0/ctrl", "nvhost-ctrl-gpu", "dri/renderD*", "v4l2-nvdec", "nvidiactl"]
_LEAST_BYTES, _AMPLE_BYTES = 200 * 10**6, 2 * 10**9


def python() -> Iterator[Result]:
    broken: dict[str, str] = {}
    for module, package in _LIBRARIES.items():
        try:
            import_module(module)
        except Exception as error:
            # One broken library stops those that import it, with the same words.
            broken.setdefault(str(error).strip().partition("\n")[0], package)
    for cause, package in broken.items():
        yield (
            "fail",
            f"{package} does not load ({cause})",
            f"Run: {sys.executable} -m pip install --force-reinstall {package}",
        )
    if not broken:
        yield (
            "ok",
            f"Python {platform.python_version()} with NumPy {metadata.version('numpy')}, in {sys.prefix}",
        )


def gstreamer() -> Iterator[Result]:
    from edgekit.engines.nvidia import jetson_release
    from edgekit.gst import Gst, has_element

    wanted = _ELEMENTS | (_JETSON_ELEMENTS if jetson_release() else {})
    missing = {
        package: [name for name in names if not has_element(name)] for package, names in wanted.items()
    }
    packages = " ".join(package for package, names in missing.items() if names)
    if packages:
        elements = ", ".join(name for names in missing.values() for name in names)
        yield "fail", f"no {elements}", f"Run: sudo apt install {packages} && rm -rf ~/.cache/gstreamer-1.0"
    else:
        yield "ok", f"{Gst.version_string()}, with every element"


def clock() -> Iterator[Result]:
    now, cure = time.time(), "Run: sudo timedatectl set-ntp true, and let the device reach a time server."
    if now < EARLIEST:
        yield "fail", f"it shows {iso(now)}, so records are misdated and TLS fails", cure
    elif not is_synced():
        yield "warn", f"{iso(now)} is not synchronised, so records say clock_synced: false", cure
    else:
        yield "ok", f"{iso(now)}, synchronised"


def tensorrt(backend: str) -> Iterator[Result]:
    from edgekit.engines.nvidia import import_tensorrt, jetson_release, needs_gpu

    if needs_gpu(backend):
        yield "ok", f"TensorRT {import_tensorrt().__version__} on {jetson_release() or platform.machine()}"
    elif jetson_release():
        yield "warn", "this Jetson is set to run models on its CPU", "Remove backend: cpu from the site file."
    else:
        yield "skip", "not a Jetson, and the site file does not ask for TensorRT"


def cuda(backend: str, running: bool) -> Iterator[Result]:
    from edgekit.engines.cuda import Gpu
    from edgekit.engines.nvidia import needs_gpu

    if not needs_gpu(backend):
        yield "skip", "only TensorRT needs it"
    elif running:
        yield "skip", "a second context would take memory from the running service"
    else:
        yield "ok", Gpu().name


def permissions(state: Path | None) -> Iterator[Result]:
    from edgekit.engines.nvidia import jetson_release

    if state and _user(_nearest(state).stat().st_uid) == USER != _user():
        detail = f"the service runs as {USER}, but these checks ran as {_user()}"
        yield "warn", detail, f"Run: sudo -u {USER} {sys.executable} -m edgekit doctor"
        return
    nodes = [node for pattern in _GPU_NODES for node in _DEV.glob(pattern)] if jetson_release() else []
    faults = [fault for fault in (*map(closed_device, nodes), state and _closed_folder(state)) if fault]
    needed = ["the GPU"] * bool(nodes) + [str(state)] * bool(state)
    if faults:
        yield from faults
    elif needed:
        yield "ok", f"{_user()} can use {' and '.join(needed)}"
    else:
        yield "skip", "not a Jetson, and no site file"


def _closed_folder(state: Path) -> Result | None:
    folder = _nearest(state)
    if not folder.is_dir():
        return "fail", f"{folder} is not a folder", "Choose another state_dir."
    for path in (folder, *state.glob("*")):
        if not os.access(path, os.R_OK | os.W_OK):
            quoted = shlex.quote(str(state))
            cure = f"Run: sudo mkdir -p {quoted} && sudo chown -R {_user()}: {quoted}"
            return "fail", f"{_user()} cannot write to {path}", cure
    return None


def closed_device(node: Path) -> Result | None:
    """Why this user cannot open it, found without opening it."""
    if not node.exists():
        return "fail", f"{node} does not exist", "Plug it in, and check the path."
    if os.access(node, os.R_OK | os.W_OK):
        return None
    group = grp.getgrgid(node.stat().st_gid).gr_name
    cure = f"Run: sudo usermod -aG {group} {_user()}, and log in again or restart the service."
    if group == "root":
        cure = "Give it to the video or dialout group, with a udev rule."
    return "fail", f"{_user()} cannot open {node}", cure


def disk(state: Path) -> Iterator[Result]:
    free = shutil.disk_usage(_nearest(state)).free
    detail = f"{free / 1e9:.1f} GB free for {state}"
    if os.statvfs(_nearest(state)).f_flag & os.ST_RDONLY:
        yield "fail", f"{state} is on a read-only disk", "Look for errors in dmesg, and mount it writable."
    elif free < _AMPLE_BYTES:
        status: Status = "fail" if free < _LEAST_BYTES else "warn"
        yield status, detail, "Free some space, or put state_dir on a larger disk."
    else:
        yield "ok", detail


def is_held(state: Path) -> bool:
    """Whether a service has locked the folder. Trying the lock would turn away one that is just starting."""
    with suppress(OSError):
        # Only the inode is compared, since some file systems list another device there.
        return f":{state.stat().st_ino} 0 EOF" in Path("/proc/locks").read_text()
    return False


def _nearest(path: Path) -> Path:
    """The path, or its deepest parent that exists."""
    return next(place for place in (path, *path.parents) if os.path.exists(place))  # noqa: PTH110 (never raises)


def _user(uid: int | None = None) -> str:
    uid = os.geteuid() if uid is None else uid
    with suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return str(uid)
