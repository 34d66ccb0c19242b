"""Run this package to write the samples again, as a change to the bundle's format needs."""

import tempfile
from itertools import islice
from pathlib import Path

import cv2

from edgekit import export_bundle
from edgekit.clips import write_clip
from edgekit.demo import MODELS
from edgekit.demo.farm import SCENES
from edgekit.doctor.self_test.samples import BUNDLE, CLIPS, FRAMES, SIZE
from edgekit.export.report import report_path

_ENCODERS = {
    "H.264": "x264enc bframes=0 bitrate=2000 ! h264parse",
    "H.265": "x265enc bitrate=1500 ! h265parse",
}

with tempfile.TemporaryDirectory() as data:
    SCENES["pasture"].write_stills(Path(data), 20, seed=1)
    report_path(export_bundle(MODELS["pasture"], BUNDLE, data=data)).unlink()
footage = SCENES["pasture"].footage(12, 1, FRAMES)
pictures = [cv2.resize(picture, SIZE) for picture in islice(footage.frames(), FRAMES)]
for codec, clip in CLIPS.items():
    write_clip(
        clip, pictures, FRAMES, f"videoconvert ! video/x-raw,format=I420 ! {_ENCODERS[codec]} ! mp4mux"
    )
