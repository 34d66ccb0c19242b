"""Models that users bring: Ultralytics' exports, described ONNX files, and hub detectors."""

import json
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import torch
import yaml
from onnx import TensorProto, helper, numpy_helper

import edgekit as api
from edgekit import EdgekitError
from edgekit.clips import write_clip
from edgekit.datasets import Instances
from edgekit.datasets.pictures import read_picture
from edgekit.engines.plans import Plan
from edgekit.tasks.detect import overlaps
from edgekit.training.nets import yolo  # noqa: F401 (keeps Ultralytics off the network)
from tests.helpers import edgekit, needs_tensorrt, refusal, save, stored, write_site

# A red patch on blue.
SCENE = np.full((64, 96, 3), (0, 0, 200), np.uint8)
SCENE[16:40, 24:56] = 250, 0, 0
COW = {"task": "detect", "classes": ["cow", "goat"]}


@pytest.fixture
def pictures(tmp_path):
    return save(tmp_path / "pictures/a.png", SCENE).parent


def write_graph(path, shape, nodes, outputs, **constants):
    def value(name, sides):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, sides)

    weights = [
        numpy_helper.from_array(np.asarray(array, np.float32), name) for name, array in constants.items()
    ]
    declared = [value(name, [None] * rank) for name, rank in outputs.items()]
    graph = helper.make_graph(nodes, "theirs", [value("x", shape)], declared, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def constant_graph(path, *outputs):
    """Gives `outputs`, whatever the picture."""
    nodes = [
        helper.make_node("ReduceMin", ["x"], ["least"], keepdims=0),
        helper.make_node("Mul", ["least", "zero"], ["nil"]),
    ]
    nodes += [helper.make_node("Add", [f"c{at}", "nil"], [f"y{at}"]) for at in range(len(outputs))]
    constants = {f"c{at}": np.asarray(output)[None] for at, output in enumerate(outputs)}
    ranks = {f"y{at}": np.ndim(output) + 1 for at, output in enumerate(outputs)}
    return write_graph(path, [1, 3, 64, 96], nodes, ranks, zero=0, **constants)


def described(path, data, description, **options):
    (text := path.with_suffix(".yaml")).write_text(yaml.safe_dump(description))
    return api.load(
        api.export_bundle(path, path.with_suffix(".ekb"), data=data, int8=False, describe=text, **options)
    )


@pytest.mark.parametrize("output", ["logits", "probabilities"])
@pytest.mark.parametrize(("layout", "colours"), [("NCHW", "rgb"), ("NHWC", "bgr")])
def test_a_described_graph_gets_its_own_scaling_and_colours(pictures, tmp_path, layout, colours, output):
    order = {"NCHW": [0, 1, 2, 3], "NHWC": [0, 3, 1, 2]}[layout]
    nodes = [
        helper.make_node("Transpose", ["x"], ["planes"], perm=order),
        helper.make_node("Conv", ["planes", "red"], ["logit"]),
        helper.make_node("Sigmoid" if output == "probabilities" else "Identity", ["logit"], ["y"]),
    ]
    red = np.eye(3)[0 if colours == "rgb" else 2].reshape(1, 3, 1, 1)
    shape = [{"N": "n", "C": 3, "H": "h", "W": "w"}[axis] for axis in layout]
    path = write_graph(tmp_path / "a.onnx", shape, nodes, {"y": 4}, red=red)
    keys = {
        "task": "segment",
        "classes": ["cow"],
        "output": output,
        "colours": colours,
        "mean": [0.5],
        "std": [0.25],
    }
    result = described(path, pictures, keys, size=(96, 64)).predict(SCENE)
    np.testing.assert_array_equal(result.mask, SCENE[..., 0] > 0)
    assert result.logits.min() == pytest.approx(-2, abs=1e-3)


@pytest.mark.parametrize(
    ("output", "arrays"),
    [
        (
            "yolo",
            [[[30, 31, 70], [20, 20, 40], [20, 20, 10], [10, 10, 20], [0.1, 0.1, 0.6], [0.9, 0.8, 0.1]]],
        ),
        ("rows", [[[20, 15, 40, 25, 0.9, 1], [65, 30, 75, 50, 0.6, 0], [0, 0, 9, 9, 0.1, 0]]]),
        (
            "detr",
            [
                np.log([[0.05, 0.9, 0.05], [0.6, 0.1, 0.3]]),
                np.divide([[30, 20, 20, 10], [70, 40, 10, 20]], [96, 64] * 2),
            ],
        ),
    ],
)
def test_each_kind_of_box_output_means_the_same(pictures, tmp_path, output, arrays):
    path = constant_graph(tmp_path / "a.onnx", *arrays)
    found = described(path, pictures, {**COW, "output": output}).predict(cv2.resize(SCENE, (192, 128)))
    np.testing.assert_allclose(found.boxes, [[40, 30, 80, 50], [130, 60, 150, 100]], atol=1e-3)
    np.testing.assert_allclose(found.scores, [0.9, 0.6], atol=1e-5)
    assert found.classes.tolist() == [2, 1]
    only = described(path, pictures, {**COW, "output": output}, classes="Goat=kid")
    assert (only.spec.classes, only.predict(SCENE).boxes.round().tolist()) == (
        ("background", "kid"),
        [[20, 15, 40, 25]],
    )


def test_keypoints_come_from_heat_maps_or_from_pairs(pictures, tmp_path):
    points = np.array([[21.0, 30.5], [70.2, 11.8]])
    ys, xs = np.mgrid[:32, :48] + 0.5
    maps = [0.9 * np.exp(-((2 * xs - x) ** 2 + (2 * ys - y) ** 2) / 50) for x, y in points]
    keys = {"task": "pose", "classes": ["sow"], "keypoints": ["snout", "rump"]}
    for output, array in {"heatmaps": maps, "rows": [[10, 5, 80, 40, 0.9, 0, *points.ravel()]]}.items():
        found = described(
            constant_graph(tmp_path / "a.onnx", array), pictures, {**keys, "output": output}
        ).predict(SCENE)
        np.testing.assert_allclose(found.keypoints, [np.column_stack([points, [0.9] * 2])], atol=0.05)
    nobody = constant_graph(tmp_path / "a.onnx", np.zeros((2, 32, 48)))
    assert len(described(nobody, pictures, {**keys, "output": "heatmaps"}).predict(SCENE)) == 0


def test_a_wrong_description_is_named(pictures, tmp_path):
    path = constant_graph(tmp_path / "a.onnx", np.zeros((7, 50)))
    for keys, options, cause in [
        ({"output": "yolo"}, {}, r"means \(N, 6, n\), but it gives \(N, 7, 50\)"),
        ({"output": "logits"}, {}, "logits cannot detect"),
        ({"output": "yolo", "color": "rgb"}, {}, "color: unknown key"),
        ({"output": "yolo", "mean": [1, 2]}, {}, "one value or 3"),
        ({"output": "yolo"}, {"size": (128, 128)}, "takes only 96x64"),
        ({"output": "yolo", "classes": [*"abc"]}, {"classes": "d"}, "no class 'd', only a, b, c"),
    ]:
        with pytest.raises(EdgekitError, match=cause):
            described(path, pictures, COW | keys, **options)
    assert not list(tmp_path.glob("*.ekb*"))


def test_tiles_find_small_animals_once_each(tmp_path):
    """The graph reports each white 8-pixel cell. Shrunk to its input, the animals fill no cell."""
    xs, ys = (8 * at.ravel() + 4 for at in np.meshgrid(np.arange(20), np.arange(20)))
    nodes = [
        helper.make_node("Conv", ["x", "mean", "bias"], ["logit"], strides=[8, 8]),
        helper.make_node("Sigmoid", ["logit"], ["score"]),
        helper.make_node("Flatten", ["score"], ["flat"]),
        helper.make_node("Mul", ["flat", "last"], ["scores"]),
        helper.make_node("Add", ["scores", "boxes"], ["y"]),
    ]
    boxes = [[xs, ys, *np.full((2, 400), 8), 0 * xs]]
    constants = {"mean": np.ones((1, 1, 8, 8)), "bias": [-50], "last": np.eye(5)[None, :, 4:], "boxes": boxes}
    path = write_graph(tmp_path / "a.onnx", [1, 1, 160, 160], nodes, {"y": 3}, **constants)
    # In a corner, at a tile's edge, in the overlap of all four, and in the last tile.
    frame, corners = np.zeros((288, 288), np.uint8), [[0, 0], [152, 40], [136, 136], [280, 200]]
    for left, top in corners:
        frame[top : top + 8, left : left + 8] = 255
    data, keys = (
        save(tmp_path / "data/a.png", frame).parent,
        {"task": "detect", "classes": ["goat"], "output": "yolo"},
    )
    assert len(described(path, data, keys).predict(frame)) == 0
    tiled = described(path, data, keys, tiles=(2, 2))
    assert sorted(tiled.predict(frame).boxes[:, :2].tolist()) == sorted(corners)
    assert tiled.spec.size == (288, 288)


def test_tiles_give_lite_a_larger_input(bundle, dataset, footage, tmp_path):
    from edgekit.demo import MODELS

    model = api.load(
        api.export_bundle(MODELS["udder"], tmp_path / "a.ekb", data=dataset, int8=False, tiles=(2, 1))
    )
    whole, frame = api.load(bundle, "float"), footage[0][0]
    assert model.spec.size == (448, 192)
    masks = model.predict(np.hstack([frame, frame[:, :480]])).mask[:, :640], whole.predict(frame).mask
    assert np.logical_and(*masks).sum() / np.logical_or(*masks).sum() > 0.9


def lively_yolo(design, picture):
    """Random weights, with batch statistics and biases that make it find a few things in `picture`."""
    from ultralytics import YOLO

    torch.manual_seed(0)
    model = YOLO(f"{design}.yaml")
    net, pixels = model.model, torch.from_numpy(picture).permute(2, 0, 1)[None] / 255
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.constant_(layer.weight, 0.3)  # at 1, rounding errors grow from layer to layer
    with torch.no_grad():
        net.train()(pixels)
        for name, layer in net.model[-1].named_modules():
            if name.endswith(("cv3.0.2", "cv3.1.2")):
                layer.weight *= 15
                layer.bias[:] = -30
                layer.bias[0] = -3
            elif name.endswith(("cv2.0.2", "cv2.1.2")) and len(layer.bias) > 4:  # small boxes
                layer.bias[:] = -0.6 * torch.arange(16).repeat(4)
    return model


@pytest.mark.slow
@needs_tensorrt
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("design", "options"),
    [
        ("yolov8n", {}),
        ("yolo11n-seg", {"dynamic": True}),
        ("yolo11n-pose", {}),
        ("yolo26n", {"nms": False}),
        ("yolo26n-seg", {"nms": False}),
        ("yolo26n-pose", {"nms": False}),
    ],
    ids=str,
)
def test_an_ultralytics_export_gives_ultralytics_results(real_data, tmp_path, monkeypatch, design, options):
    from ultralytics import YOLO

    monkeypatch.chdir(tmp_path)
    picture = cv2.resize(read_picture(real_data / "sheep-voc/sheep1.jpg"), (192, 160))
    data = save(tmp_path / "data/a.png", picture).parent
    path = lively_yolo(design, picture).export(format="onnx", imgsz=(160, 192), simplify=False, **options)
    (theirs,) = YOLO(path).predict(data / "a.png", imgsz=(160, 192), conf=0.3, retina_masks=True)
    assert len(theirs) > 1

    # Random weights magnify rounding, so the INT8 graphs are only built.
    script = (
        "import sys; sys.modules.update(torch=None, ultralytics=None); import edgekit; "
        "edgekit.export_bundle(sys.argv[1], 'a.ekb', data='data', max_drop=100)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
    model = api.load("a.ekb", "float")
    ours = model.predict(picture)
    if "seg" in design:
        masks = ours.mask > 0, theirs.masks.data.numpy().any(axis=0)
        # Random masks are nearly all edge, and edgekit merges them before it upsamples.
        assert np.logical_and(*masks).sum() / np.logical_or(*masks).sum() > 0.75
        assert 0.02 < masks[0].mean() < 0.8
    else:
        boxes = theirs.boxes.data.numpy()
        alike = overlaps(ours, Instances(boxes[:, :4], boxes[:, 5].astype(int) + 1, None, boxes[:, 4]))
        assert len(ours) == len(theirs)
        assert alike.max(axis=1).min() > 0.99
        if "pose" in design:
            points = theirs.keypoints.data.numpy()[alike.argmax(axis=1)]
            np.testing.assert_allclose(np.clip(ours.keypoints, 0, (192, 160, 1)), points, atol=0.1)
    assert model.bundle.manifest.calibration.int8_share > 0.9
    assert "AGPL" in model.bundle.manifest.credit
    for typing in ("fp32", "fp16"):
        Plan(model.bundle.graph("int8", typing), "int8", 1, "any", tmp_path).build()


@pytest.mark.slow
@needs_tensorrt
@pytest.mark.timeout(1800)
def test_detr_becomes_a_detector_from_a_clip_alone(real_data, tmp_path):
    frames = [
        cv2.resize(read_picture(path), (640, 360))
        for path in sorted(real_data.glob("cow-video/**/*.jpg"))[::8]
    ]
    write_clip(
        clip := tmp_path / "lane.mp4", (cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA) for frame in frames), 3
    )
    arguments = ["export", "hf:facebook/detr-resnet-50", "--int8", "--data", clip, "--size", "448x256"]
    summary = json.loads(edgekit(*arguments, "--classes", "cow,sheep", "--json", cwd=tmp_path).stdout)
    assert (summary["calibration"]["gate"], summary["test"]) == ("agreement", None)
    assert summary["calibration"]["int8_share"] > 0.75

    model = api.load(path := tmp_path / summary["bundle"])
    found = model.predict(frames[0])
    left, top, width, height = cv2.boundingRect(
        cv2.resize(read_picture(min(real_data.glob("cow-video/**/*.png"))), (640, 360))
        .reshape(360, 640, -1)
        .max(axis=2)
    )
    np.testing.assert_allclose(found.boxes[0], [left, top, left + width, top + height], atol=25)
    assert model.spec.classes[found.classes[0]] == "cow"
    Plan(model.bundle.graph("int8", "fp16"), "int8", 1, "any", tmp_path).build()

    assert "made without labels" in refusal("eval", path)
    edgekit("run", write_site(tmp_path, path, {"field": clip}, camera={"station": {"kind": "pasture"}}))
    assert not stored(tmp_path, "accuracy")
    assert sum(record["frames_inferred"] for record in stored(tmp_path, "metrics")[-1:]) == len(frames)
