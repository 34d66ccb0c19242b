"""FLIR's FFF frames: one inside a radiometric JPEG or an .fff file, and many in a .seq file."""

import io
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.arrays import Picture
from edgekit.errors import EdgekitError, needs_extra
from edgekit.thermal.radiometry import ZERO_C, Planck, Scene, Signal, Thermogram

# A .csq is known only so that it can be refused with a cure.
SEQUENCES = {".seq", ".csq"}
_PIXELS, _CAMERA = 1, 32
_MAX_RECORDS, _MAX_PIXELS = 256, 16_000_000
# Where the camera record keeps its Unix seconds and milliseconds.
_TIME_AT = 0x384
_FAULTS = (ArithmeticError, LookupError, OSError, SyntaxError, ValueError, struct.error)


def read_jpeg(content: bytes, name: str) -> Thermogram | None:
    """None if it is only a picture."""
    with needs_extra("thermal"):
        from flyr.records import extract_flir_app1

    with _explained(name, "its thermal data"):
        records, _ = _records(extract_flir_app1(io.BytesIO(content)).read(), 0)
        return _decode(records)[0] if _PIXELS in records else None


def read_frames(path: Path, skip: int = 0) -> Iterator[tuple[Thermogram, float]]:
    """Each frame of a .seq or .fff file, with the seconds on the camera's clock. It is read as it goes."""
    index = start = 0
    with _explained(path, "it"), path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with content:
        while start < len(content):
            with _explained(path, f"frame {index}"):
                records, start = _records(content, start)
                frame = _decode(records) if index >= skip else None
            if frame:
                yield frame
            index += 1


@contextmanager
def _explained(path: Path | str, part: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        cause = getattr(error, "strerror", None) or "it is cut short, damaged, compressed or not FLIR's"
        raise EdgekitError(
            f"{path}: cannot read {part} ({cause}). Copy it again, or export it from FLIR's software as SEQ."
        ) from error


def _records(content: bytes | mmap.mmap, start: int) -> tuple[dict[int, bytes], int]:
    """The records of the frame at `start`, and where it ends. flyr lists only those of a JPEG."""
    order = ">" if content[start + 20] == 0 else "<"  # the version, about 100, shows the byte order
    magic, directory, count = struct.unpack_from(f"{order}4s20xII", content, start)
    if magic != b"FFF\0" or not 0 < count <= _MAX_RECORDS:
        raise ValueError("no frame starts here")
    records, end = {}, start + directory + 32 * count
    for index in range(count):
        kind, offset, length = struct.unpack_from(f"{order}H10xII", content, start + directory + 32 * index)
        if kind in (_PIXELS, _CAMERA) and kind not in records:
            records[kind] = content[start + offset : start + offset + min(length, 4 * _MAX_PIXELS)]
        if kind:
            end = max(end, start + offset + length)
    return records, end


def _decode(records: dict[int, bytes]) -> tuple[Thermogram, float]:
    with needs_extra("thermal"):
        from flyr.thermal import parse_camera_info

    camera = records[_CAMERA]
    if camera[0] == 0:  # big-endian, which flyr does not read
        camera = np.frombuffer(camera, ">u4", len(camera) // 4).astype("<u4").tobytes()
    calibration = _calibration(parse_camera_info(io.BytesIO(camera), (0, 0, 0, 0)))
    calibration.celsius(np.zeros(1))  # damaged constants raise here
    seconds, milliseconds = struct.unpack_from("<IH", camera, _TIME_AT)
    return Thermogram(_counts(records[_PIXELS]), calibration), seconds + milliseconds / 1000


def _counts(record: bytes) -> Picture:
    """(H, W) uint16."""
    from flyr.thermal import parse_raw_data

    order = ">" if record[0] == 0 else "<"
    width, height = struct.unpack_from(f"{order}HH", record, 2)
    if not 0 < width * height <= _MAX_PIXELS:
        raise ValueError("no camera has this size")
    if record[32:36] != b"\x89PNG":  # flyr would take these one at a time
        counts = np.frombuffer(record, f"{order}u2", width * height, 32)
        return counts.reshape(height, width).astype(np.uint16)
    if struct.unpack_from(">II", record, 48) != (width, height):
        raise ValueError("the PNG has another size")
    record = struct.pack("<HHH", 2, width, height) + record[6:]
    counts = np.asarray(parse_raw_data(io.BytesIO(record), (0, 0, 0, len(record)))[2], np.uint16)
    # Most cameras write their PNG with its bytes swapped, but not all. The wrong order looks like noise.
    return min(counts, counts.byteswap(), key=lambda values: np.abs(np.diff(values.astype(np.int32))).sum())


def _calibration(info: dict[str, Any]) -> Signal:
    planck = Planck(
        *(info[f"planck_{name}"] for name in ("r1", "r2", "b", "f", "o")),
        *(info[f"atmospheric_trans_{name}"] for name in ("x", "alpha1", "alpha2", "beta1", "beta2")),
    )
    humidity = info["relative_humidity"]
    scene = Scene(
        emissivity=info["emissivity"],
        distance_m=info["object_distance"],
        air_c=info["atmospheric_temperature"] - ZERO_C,
        # Some cameras store a percentage, and most a fraction.
        humidity_percent=humidity if humidity > 2 else 100 * humidity,
        reflected_c=info["reflected_apparent_temperature"] - ZERO_C,
        window_transmission=info["ir_window_transmission"],
        window_c=info["ir_window_temperature"] - ZERO_C,
    )
    return Signal(planck, scene)
