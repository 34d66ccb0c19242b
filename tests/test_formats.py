"""One scene, written in each label format, reads as the same animals."""

import json

import numpy as np
import pytest

from edgekit import EdgekitError
from edgekit.datasets import IGNORE, open_dataset
from tests.helpers import save
from tests.label_files import (
    BOXES,
    BRUSH,
    MASK,
    NAMES,
    PICTURE,
    POINTS,
    VIA_HEADER,
    coco,
    coco_runs,
    deeplabcut,
    label_studio,
    only,
    studio_task,
    via_csv,
    via_project,
    voc,
    write,
    write_csv,
    yolo,
)


@pytest.fixture
def root(tmp_path):
    save(tmp_path / "images/a.1.JPG", PICTURE)
    return tmp_path


@pytest.mark.parametrize(
    ("writer", "task"),
    [
        *((writer, task) for writer in (yolo, coco, label_studio) for task in ("detect", "segment", "pose")),
        *((writer, task) for writer in (via_project, via_csv) for task in ("detect", "segment")),
        (coco_runs, "segment"),
        (voc, "detect"),
    ],
)
def test_each_format_gives_the_same_animals(root, writer, task):
    writer(root, task)
    dataset = open_dataset(root)
    assert (dataset.schema.task, dataset.schema.classes, dataset.faults) == (task, ("background", "goat"), {})
    np.testing.assert_allclose(only(root, "detect").boxes, BOXES, atol=1e-3)
    if task == "segment":
        np.testing.assert_array_equal(only(root), MASK)
    if task == "pose":
        np.testing.assert_allclose(only(root).keypoints, POINTS, atol=1e-3)


def test_a_label_studio_brush(root):
    """The runs were encoded by label-studio-sdk's mask2rle."""
    value = {"brushlabels": ["goat"], "rle": BRUSH}
    brush = {"type": "brushlabels", "value": value, "original_width": 20, "original_height": 10}
    write(root / "project.json", studio_task([brush]))
    np.testing.assert_array_equal(only(root), MASK)


@pytest.mark.parametrize("animals", [1, 2])
def test_deeplabcut(root, animals):
    deeplabcut(root, "pose", animals)
    schema = open_dataset(root).schema
    assert (schema.keypoints, schema.mirrored) == (NAMES, (0, 2, 1))
    np.testing.assert_array_equal(only(root).keypoints, POINTS[:animals])


def test_cherrychevres_via_layout(tmp_path):
    places = {"train": "Crosscall/day", "valid": "Tracking/2022/g/day", "test": "Phantom3/657"}
    for index, (split, place) in enumerate(places.items()):
        save(tmp_path / f"data/{place}/x.jpg", PICTURE)
        shape = json.dumps({"name": "rect", "x": -3.5, "y": index, "width": 20, "height": 20})
        write_csv(tmp_path / f"data/{place}.csv", [VIA_HEADER.split(), ["x.jpg", 9, "{}", 1, 0, shape, "{}"]])
        write_csv(tmp_path / f"{split}.csv", [["", "path"], [0, f"{place}/x.jpg"]])
    boxes = [samples[0].load()[1].boxes.tolist() for samples in open_dataset(tmp_path).splits.values()]
    assert boxes == [[[0, index, 16.5, index + 20]] for index in range(3)]


def test_cherrychevres_frames_stay_with_their_flight(tmp_path):
    for name in (f"Phantom3@{flight}@DJI-ffmpeg_{frame}.6" for flight in range(7) for frame in range(3)):
        save(tmp_path / f"images/{name}.png", PICTURE)
        write(tmp_path / f"labels/{name}.txt", "0 0.5 0.5 0.1 0.1")
    splits = open_dataset(tmp_path).splits.values()
    assert [len({sample.name.split("@")[1] for sample in samples}) for samples in splits] == [5, 1, 1]


def test_unusable_labels_are_counted_and_named(root, caplog):
    bad = [
        "0 0.5 0.5 0 0.2",
        "0 120 40 30 30",
        "3 0.5 0.5 0.1 0.1",
        "goat 0.5 0.5 0.1 0.1",
        "0 nan 0.5 0.1 0.1",
    ]
    write(root / "labels/a.1.txt", "\n".join(["0 0,5 0,5 0,1 0,1", *bad]))
    write(root / "labels/gone.txt", "")
    write(root / "classes.txt", "goat")
    assert list(open_dataset(root).faults.values()) == [
        [f"labels/a.1.txt line {line}" for line in range(2, 7)],
        ["labels/gone.txt"],
    ]
    assert "5 labels are malformed" in caplog.text
    assert len(only(root)) == 1


def test_a_box_among_outlines_is_not_taught_as_background(root):
    yolo(root, "segment")
    with (root / "labels/a.1.txt").open("a") as file:
        file.write("\n0 0.1 0.9 0.1 0.1")
    assert (only(root)[85:95, 10:30] == IGNORE).all()


def test_labels_follow_a_resized_picture_but_not_a_turned_one(root):
    path = coco(root, "detect")
    save(root / "images/a.1.JPG", PICTURE[:50, :100])
    np.testing.assert_allclose(only(path).boxes, np.divide(BOXES, 2))
    save(root / "images/a.1.JPG", PICTURE.T)
    with pytest.raises(EdgekitError, match="at one orientation"):
        only(root)


@pytest.mark.parametrize(
    ("name", "task", "frames", "animals"),
    [
        ("sheep-voc", "detect", 162, 254),
        ("sheep-aerial", "detect", 43, 198),
        ("cattle-keypoints", "pose", 340, 340),
        ("pig-polygons", "segment", 45, None),
        ("via-format", "segment", 2, None),
        ("sleap-files", "pose", None, None),
    ],
)
def test_real_sets_load_as_they_lie(real_data, name, task, frames, animals):
    dataset = open_dataset(real_data / name)
    labels = [sample.load()[1] for sample in dataset.split("all")]
    assert dataset.schema.task == task
    assert len(labels) == frames or (frames is None and labels)
    if animals:
        assert sum(map(len, labels)) == animals
    else:
        assert all((label.keypoints if task == "pose" else label).any() for label in labels)


def test_both_sides_of_a_cow_stay_together_and_her_legs_swap(real_data):
    dataset = open_dataset(real_data / "cattle-keypoints")
    cows = [
        {s.name.split("_")[1] for s in samples if s.name.startswith("A/")}
        for samples in dataset.splits.values()
    ]
    assert sum(map(len, cows)) == len(set().union(*cows))
    names = dataset.schema.keypoints
    swapped = {
        name: names[at] for name, at in zip(names, dataset.schema.mirrored, strict=True) if names[at] != name
    }
    assert (len(swapped), swapped["fl1"], swapped["br2"]) == (8, "fr1", "bl2")
