"""One scene, written in each label format, reads as the same animals."""

import csv
import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from edgekit import EdgekitError
from edgekit.datasets import IGNORE, open_dataset
from tests.helpers import save

PICTURE = np.zeros((100, 200), np.uint8)
BOXES = [[20, 10, 60, 50], [100, 40, 180, 90]]
NAMES = ("snout", "left_ear", "right_ear")
POINTS = [[[25, 15, 1], [30.5, 20, 1], [0, 0, 0]], [[110, 50, 1], [120, 60, 1], [170, 80, 1]]]
MASK = np.zeros((100, 200), np.uint8)
MASK[10:50, 20:60] = MASK[40:90, 100:180] = 1
OUTLINES = [[[a, b], [c, b], [c, d], [a, d]] for a, b, c, d in BOXES]
BRUSH = list(
    bytes.fromhex(
        "00000320391bfe5700bfff8fc02fffe3f00bfff8fc02fffdf00c3fff8bc030fffe2f00c3fff8bc030fffe2f00c3fff95c000"
    )
)
VIA_HEADER = (
    "filename file_size file_attributes region_count region_id region_shape_attributes region_attributes"
)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def write_csv(path, rows, delimiter=","):
    with write(path, "").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def only(root, task=None):
    (sample,) = open_dataset(root, task).split("all")
    return sample.load()[1]


def yolo(root, kind):
    write(
        root / "data.yaml",
        "path: S:/gone\nnames: {0: goat}\n" + ("kpt_shape: [3, 3]" if kind == "pose" else ""),
    )
    lines = []
    for (a, b, c, d), outline, points in zip(BOXES, OUTLINES, POINTS, strict=True):
        box = [(a + c) / 400, (b + d) / 200, (c - a) / 200, (d - b) / 100]
        pose = [*box, *np.divide(points, (200, 100, 0.5)).ravel()]
        values = {"detect": box, "segment": np.divide(outline, (200, 100)).ravel(), "pose": pose}[kind]
        lines.append(" ".join(map(str, [0, *values])))
    write(root / "labels/a.1.txt", "\ufeff" + "\r\n\r\n".join(lines))


def coco(root, kind, runs=False):
    annotations = []
    for (a, b, c, d), outline, points in zip(BOXES, OUTLINES, POINTS, strict=True):
        shape = [np.ravel(outline).tolist()]
        if runs:
            encoded = coco_mask.frPyObjects(shape, 100, 200)[0]
            shape = {"size": [100, 200], "counts": encoded["counts"].decode()}
        extra = {"segment": {"segmentation": shape}, "pose": {"keypoints": np.ravel(points).tolist()}}
        annotations.append(
            {"image_id": 7, "category_id": 4, "bbox": [a, b, c - a, d - b], **extra.get(kind, {})}
        )
    categories = [
        {"id": 0, "name": "herd", "supercategory": "none"},
        {"id": 4, "name": "goat", "supercategory": "herd", "keypoints": NAMES},
    ]
    images = [{"id": 7, "file_name": "C:\\old\\A.1.jpg", "width": 200, "height": 100}]
    return write(root / "coco.json", {"images": images, "annotations": annotations, "categories": categories})


def coco_runs(root, kind):
    coco(root, kind, runs=True)


def voc(root, _):
    sides = "".join(f"<{side}>{{}}</{side}>" for side in ("xmin", "ymin", "xmax", "ymax"))
    box = f"<object><name>goat</name><bndbox>{sides}</bndbox></object>"
    write(
        root / "a.1.xml",
        f"<annotation><filename>old</filename>{''.join(box.format(*at) for at in BOXES)}</annotation>",
    )


def via_shapes(kind):
    if kind == "detect":
        return [{"name": "rect", "x": a, "y": b, "width": c - a, "height": d - b} for a, b, c, d in BOXES]
    corners = np.transpose(OUTLINES, (0, 2, 1)).tolist()
    return [{"name": "polygon", "all_points_x": xs, "all_points_y": ys} for xs, ys in corners]


def via_project(root, kind):
    regions = [
        {"shape_attributes": shape, "region_attributes": {"Class": "goat"}} for shape in via_shapes(kind)
    ]
    write(root / "via.json", {"_via_img_metadata": {"a": {"filename": "a.1.jpg", "regions": regions}}})


def via_csv(root, kind, delimiter=","):
    rows = [["a.1.jpg", 9, "{}", 2, 0, json.dumps(shape), '{"name":"goat"}'] for shape in via_shapes(kind)]
    write_csv(root / "images.csv", [["Goats, 2023"], VIA_HEADER.split(), [], *rows], delimiter)


def via_spreadsheet(root, kind):
    via_csv(root, kind, ";")


def studio_task(results):
    sized = [{"original_width": 200, "original_height": 100, **result} for result in results]
    return [{"data": {"image": "/data/upload/3/0a1b2c3d-a.1.jpg"}, "annotations": [{"result": sized}]}]


def label_studio(root, kind):
    results = []
    for key, (a, b, c, d), outline, points in zip("pq", BOXES, OUTLINES, POINTS, strict=True):
        name, value = "rectanglelabels", {"x": a / 2, "y": b, "width": (c - a) / 2, "height": d - b}
        if key == "q":  # the same box, drawn turned
            value = {"x": c / 2, "y": b, "width": (d - b) / 2, "height": c - a, "rotation": 90}
        if kind == "segment":
            name, value = "polygonlabels", {"points": np.divide(outline, (2, 1)).tolist()}
        results.append({"id": key, "type": name, "value": {**value, name: ["goat"]}})
        for index, (x, y, seen) in enumerate(points):
            if seen and kind == "pose":
                value = {"x": x / 2, "y": y, "keypointlabels": [f"{index}"]}
                results.append({"parentID": key, "type": "keypointlabels", "value": value})
    write(root / "project.json", studio_task(results))


@pytest.fixture
def root(tmp_path):
    save(tmp_path / "images/a.1.JPG", PICTURE)
    return tmp_path


@pytest.mark.parametrize(
    ("writer", "task"),
    [
        *((writer, task) for writer in (yolo, coco, label_studio) for task in ("detect", "segment", "pose")),
        *(
            (writer, task)
            for writer in (via_project, via_csv, via_spreadsheet)
            for task in ("detect", "segment")
        ),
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


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("animals", [1, 2])
def test_deeplabcut(root, animals, delimiter):
    cells = [value if seen else "" for points in POINTS[:animals] for *at, seen in points for value in at]
    rows = [
        ["scorer", "", "", *["me"] * 6 * animals],
        *[["individuals", "", "", *np.repeat(["a", "b"], 6)]] * (animals - 1),
        ["bodyparts", "", "", *np.tile(np.repeat(NAMES, 2), animals)],
        ["coords", "", "", *["x", "y"] * 3 * animals],
        [
            "labeled-data",
            "images",
            "a.1.jpg",
            *(str(cell).replace(".", "," if delimiter == ";" else ".") for cell in cells),
        ],
    ]
    write_csv(root / "images/CollectedData_me.csv", rows, delimiter)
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


@pytest.mark.parametrize("writer", [yolo, coco, coco_runs, voc, via_project, via_csv, label_studio])
def test_random_damage_gives_labels_or_a_message(root, writer):
    writer(
        root,
        "segment" if writer is coco_runs else "pose" if writer in (yolo, coco, label_studio) else "detect",
    )
    files, rng, read = (
        [path for path in root.rglob("*.*") if path.suffix != ".JPG"],
        np.random.default_rng(0),
        0,
    )
    for path in files * 150:
        whole = path.read_bytes()
        at = rng.integers(len(whole))
        path.write_bytes(
            whole[:at] + bytes([rng.choice(list(b'09-.e"x, \xff'))]) + whole[at + rng.integers(1, 3) :]
        )
        try:
            open_dataset(root).split("all")[0].load()
            read += 1
        except EdgekitError as error:
            assert str(root) in str(error)
        path.write_bytes(whole)
    assert read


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
