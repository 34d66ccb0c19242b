"""A photo reads alike however it is stored: turned, in any colour mode, or under any name."""

import json
import os
import shutil
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import edgekit as kit
from edgekit import EdgekitError
from edgekit.bundle import Bundle, writing_bundle
from edgekit.datasets import Sample, open_dataset
from edgekit.datasets.pictures import open_picture, read_picture
from edgekit.export.data import gather
from edgekit.tasks.prepare import to_channels, to_eight_bits
from tests import label_files
from tests.helpers import edgekit, refusal, save, stored, write_site
from tests.label_files import BOXES, MASK, POINTS, only

NOISE = np.random.default_rng(0).integers(256, size=(100, 200), dtype=np.uint8)
ORIENTATION, GPS = 0x0112, 0x8825


def tagged(turn):
    (exif := Image.Exif())[ORIENTATION] = turn
    return exif


def save_turned(path, upright, turn):
    """As a camera stores a photo that a viewer then turns upright."""
    image = Image.fromarray(upright)
    image.getexif()[ORIENTATION] = {6: 8, 8: 6}.get(turn, turn)
    pixels = np.asarray(ImageOps.exif_transpose(image))
    return save(path, pixels, exif=tagged(turn), lossless=True)


def as_stored(grey):
    """The same picture in each mode. Its levels run from 0 to 255, so that stretching changes none."""
    image = Image.fromarray(grey)
    palette = Image.fromarray(255 - grey).convert("P")
    palette.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return {
        "grey.png": image,
        "grey and alpha.png": image.convert("LA"),
        "RGB.BMP": image.convert("RGB"),
        "rgba é.png": image.convert("RGBA"),
        "palette.png": palette,
        "cmyk.tif": image.convert("CMYK"),
        "16-bit.png": Image.fromarray(grey * np.uint16(257)),
        "big-endian.tiff": Image.fromarray((grey.astype(np.uint16) * 7 + 30000).astype(">u2")),
        "float.tif": Image.fromarray(grey / np.float32(8)),
    }


@pytest.mark.parametrize("turn", range(1, 9))
def test_a_turned_picture_comes_upright(tmp_path, turn):
    for name in ("a.png", "a.tif", "a.webp"):
        picture = read_picture(save_turned(tmp_path / name, NOISE, turn))
        np.testing.assert_array_equal(np.atleast_3d(picture)[..., 0], NOISE)
    photo = save_turned(tmp_path / "a.jpg", MASK * 255, turn)
    np.testing.assert_array_equal(read_picture(photo) > 127, MASK)
    for file in tmp_path.iterdir():
        assert open_picture(file, thumbnail=8).info["size"] == (200, 100)


WRITERS = [
    *((name, task) for name in ("yolo", "coco", "label_studio") for task in ("detect", "segment", "pose")),
    *(("via_project", "segment"), ("via_csv", "detect"), ("voc", "detect"), ("deeplabcut", "pose")),
    *(("coco_runs", "segment"), ("masks", "segment")),
]


@pytest.mark.parametrize(("name", "task"), WRITERS)
def test_labels_lie_on_the_upright_photo(tmp_path, name, task):
    getattr(label_files, name)(tmp_path, task)
    for turn in (3, 6, 8):
        save_turned(tmp_path / "images/a.1.jpg", MASK * 255, turn)
        picture, label = open_dataset(tmp_path).split("all")[0].load()
        np.testing.assert_array_equal(picture > 127, MASK)
        found = label if task == "segment" else label.boxes if task == "detect" else label.keypoints
        np.testing.assert_allclose(found, {"segment": MASK, "detect": BOXES, "pose": POINTS}[task], atol=1e-3)


@pytest.mark.parametrize(("name", "task"), [each for each in WRITERS if each[0] != "yolo"])
def test_labels_that_ignored_the_turn_are_refused(tmp_path, name, task):
    getattr(label_files, name)(tmp_path, task)
    save(tmp_path / "images/a.1.jpg", MASK * 255, exif=tagged(6))
    with pytest.raises(EdgekitError, match="EXIF rotation"):
        only(tmp_path)


def test_a_sleap_projects_photos_are_read_as_any_others_unless_turned(tmp_path):
    import sleap_io

    counts = NOISE * np.uint16(7)
    photos = [save(tmp_path / "a é.png", counts), save_turned(tmp_path / "b.png", NOISE, 3)]
    video, skeleton = sleap_io.Video.from_filename([*map(str, photos)]), sleap_io.Skeleton(["nose", "rump"])
    points = np.array([[20.0, 30], [90, 40]])
    frames = [
        sleap_io.LabeledFrame(video, index, [sleap_io.Instance.from_numpy(points, skeleton)])
        for index in (0, 1)
    ]
    sleap_io.Labels(frames).save(str(tmp_path / "projet é.slp"))
    plain, turned = open_dataset(tmp_path).split("all")
    np.testing.assert_array_equal(plain.load()[0], counts)
    np.testing.assert_array_equal(plain.load()[1].keypoints[0, :, :2], points)
    with pytest.raises(EdgekitError, match=r"b\.png: it has an EXIF rotation"):
        turned.load()


def test_every_mode_gives_one_result_through_every_door(tmp_path, bundle, dataset):
    grey, mask = open_dataset(dataset).split("test")[0].load()
    grey = to_eight_bits(grey.astype(np.uint16))
    images = as_stored(grey)
    folder = tmp_path / "photos d'été #1 100%"
    files = [save(folder / "images" / name, image) for name, image in images.items()]
    files.append(save_turned(folder / "images/turned.png", grey, 6))
    files.append(folder / "images/16-bit colour.png")
    cv2.imencode(".png", np.dstack([grey * np.uint16(257)] * 3))[1].tofile(files[-1])
    for file in files:
        save(folder / "masks" / f"{file.stem}.png", mask)

    for sample in open_dataset(folder).split("all"):
        np.testing.assert_array_equal(to_channels(to_eight_bits(sample.load()[0]), 1)[..., 0], grey)
    model = kit.load(bundle, backend="cpu")
    (area,) = {model.predict(each).area_px for file in files for each in (file, Image.open(file))}
    assert area == model.predict(grey).area_px > 0
    lines = [json.loads(line) for line in edgekit("predict", bundle, folder / "images").stdout.splitlines()]
    edgekit("run", write_site(folder, bundle, {"a": "images"}))
    for results in (lines, [record["measures"] for record in stored(folder, "udder")]):
        assert [each["area_px"] for each in results] == pytest.approx([area] * len(files), rel=0.01)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_a_bundle_keeps_a_photos_pixels_but_not_its_place(tmp_path, name):
    exif = tagged(6)
    exif[GPS] = {27: "Hillside"}
    photo = save(tmp_path / name, NOISE, exif=exif.tobytes())
    with writing_bundle(tmp_path / "a.ekb") as writer:
        (frame,) = writer.add_frames("a", [Sample(name, photo, lambda _: MASK.T)]).values()
    assert b"Hillside" in photo.read_bytes()
    assert b"Hillside" not in (tmp_path / "a.ekb").read_bytes()
    np.testing.assert_array_equal(
        read_picture(zipfile.Path(tmp_path / "a.ekb", frame.image)), read_picture(photo)
    )


def test_a_name_that_is_not_utf_8_is_read_inside_a_set_and_refused_as_a_path(tmp_path, bundle, dataset, clip):
    name = os.fsdecode("bébé".encode("cp1252"))
    shutil.copytree(dataset / "images", tmp_path / name)
    shutil.copy(clip, tmp_path / f"{name}.mp4")
    splits = gather([tmp_path], Bundle(bundle).manifest.spec, strict=True)
    assert any(r"b\xe9b\xe9.mp4" in sample.name for sample in splits.train[0] + splits.unseen[0])
    assert "is not a UTF-8 name" in refusal("train", tmp_path / name)
    assert "is not a UTF-8 name" in refusal("predict", bundle, tmp_path / f"{name}.mp4")
