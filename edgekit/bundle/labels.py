"""A label as a bundle stores it: a mask as PNG, and instances as JSON."""

import json

import numpy as np

from edgekit.arrays import Size
from edgekit.datasets import Instances, Label
from edgekit.datasets.folder import MALFORMED
from edgekit.datasets.pictures import Readable, encode_png, read_picture
from edgekit.errors import EdgekitError
from edgekit.tasks import ModelSpec


def encode_label(label: Label) -> tuple[str, bytes]:
    """The file's suffix and content."""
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
