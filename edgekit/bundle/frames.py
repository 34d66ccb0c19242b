"""A labelled frame as a bundle stores it."""

import io
import json

import numpy as np
from PIL import ExifTags, Image

from edgekit.arrays import Picture, Size
from edgekit.datasets import Instances, Label, Sample
from edgekit.datasets.pictures import Readable, encode_png, read_picture
from edgekit.errors import MALFORMED, EdgekitError
from edgekit.tasks import ModelSpec


def encode_picture(sample: Sample, picture: Picture) -> tuple[str, bytes]:
    """The suffix and content of a file that decodes to `picture`, and does not say where it was taken."""
    content = sample.image.read_bytes()
    image = Image.open(io.BytesIO(content))
    segments, exif = getattr(image, "applist", None), image.getexif()
    if segments is None and ExifTags.IFD.GPSInfo not in exif:
        return f".{str(image.format).lower()}", content
    if segments is None or picture.dtype != np.uint8:
        # Also for a FLIR JPEG's counts, so that a device needs no FLIR reader to replay them.
        Image.fromarray(picture).save(file := io.BytesIO(), "TIFF", compression="tiff_adobe_deflate")
        return ".tiff", file.getvalue()
    # Saving a JPEG again would change its pixels, so its EXIF and XMP are blanked where they lie.
    turn = Image.Exif()
    turn[ExifTags.Base.Orientation] = tag if (tag := exif.get(ExifTags.Base.Orientation)) in range(9) else 1
    kept = turn.tobytes()
    for marker, data in segments:
        if marker == "APP1" and len(data) >= len(kept):
            content = content.replace(data, kept.ljust(len(data), b"\0"), 1)
    return ".jpg", content


def encode_label(label: Label) -> tuple[str, bytes]:
    """The suffix and content: a mask as PNG, and instances as JSON."""
    if isinstance(label, Instances):
        return ".json", json.dumps({name: values.tolist() for name, values in vars(label).items()}).encode()
    return ".png", encode_png(label)


def decode_label(file: Readable, spec: ModelSpec, size: Size) -> Label:
    try:
        if spec.task == "segment":
            return read_picture(file).reshape(size[::-1]).astype(np.uint8, casting="no")
        fields = json.loads(file.read_bytes())
        count = len(fields["scores"])
        return Instances(
            np.array(fields["boxes"], np.float32).reshape(count, 4),
            np.array(fields["classes"], np.int64).reshape(count),
            np.array(fields["keypoints"], np.float32).reshape(count, len(spec.keypoints), 3),
            np.array(fields["scores"], np.float32).reshape(count),
        )
    except MALFORMED as error:
        raise EdgekitError(f"{file}: this label does not fit its frame. Export the bundle again.") from error
