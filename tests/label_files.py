"""One scene of two goats, and a writer of it for each label format."""

import csv
import json

import numpy as np
from pycocotools import mask as coco_mask

from edgekit.datasets import open_dataset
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


def write_csv(path, rows):
    with write(path, "").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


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
    write(root / "labels/a.1.txt", "\n".join(lines))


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


def masks(root, _):
    save(root / "masks/a.1.png", MASK * 255)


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


def via_csv(root, kind):
    rows = [["a.1.jpg", 9, "{}", 2, 0, json.dumps(shape), '{"name":"goat"}'] for shape in via_shapes(kind)]
    write_csv(root / "images.csv", [VIA_HEADER.split(), *rows])


def deeplabcut(root, _, animals=2):
    cells = [value if seen else "" for points in POINTS[:animals] for *at, seen in points for value in at]
    rows = [
        ["scorer", "", "", *["me"] * 6 * animals],
        *[["individuals", "", "", *np.repeat(["a", "b"], 6)]] * (animals - 1),
        ["bodyparts", "", "", *np.tile(np.repeat(NAMES, 2), animals)],
        ["coords", "", "", *["x", "y"] * 3 * animals],
        ["labeled-data", "images", "a.1.jpg", *cells],
    ]
    write_csv(root / "CollectedData_me.csv", rows)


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
