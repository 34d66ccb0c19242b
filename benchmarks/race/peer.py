"""Ultralytics, through its documented interface. Each job runs in a process of its own."""

import json
import os
import pickle
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")
sys.modules["openvino_telemetry"] = None

import numpy as np  # noqa: E402
import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402

# Its smallest model for each job, and its name for the task.
MODELS = {"segment": "yolo26n-sem", "detect": "yolo26n", "pose": "yolo26n-pose"}
TASKS = {"segment": "semantic", "detect": "detect", "pose": "pose"}
SIZE = 384, 640


def train(task, data, minutes, folder, **changes):
    """Its defaults suit days on a GPU. These make more and larger steps, and did better on validation."""
    settings = {"batch": 4, "nbs": 4, "optimizer": "AdamW", "lr0": 0.002, "warmup_epochs": 1, "rect": True}
    YOLO(f"{MODELS[task]}.yaml").train(
        data=data, time=minutes / 60, imgsz=SIZE[1], project=folder, name="run", exist_ok=True,
        pretrained=False, cache="ram", val=False, plots=False, deterministic=False, device="cpu",
        **settings | changes,
    )  # fmt: skip


def export(weights, to, **settings):
    Path(YOLO(weights).export(imgsz=SIZE, **settings)).rename(to)


def results(task, model, pictures, output):
    """Save what it finds in each picture, down to doubtful boxes."""
    net, found = YOLO(model, task=TASKS[task]), []
    for picture in pickle.loads(Path(pictures).read_bytes()):
        (result,) = net.predict(picture, imgsz=SIZE, conf=0.001, verbose=False)
        if task == "segment":
            found.append(result.semantic_mask.data.numpy().astype(np.uint8))
        else:
            points = result.keypoints.data.numpy() if task == "pose" else np.zeros((len(result), 0, 3))
            found.append((result.boxes.data.numpy(), points))
    Path(output).write_bytes(pickle.dumps(found))


def stream(task, model, source, **settings):
    """Print a line for each frame. The caller holds the clock."""
    torch.set_num_threads(1)  # faster: its threads spin on the cores that OpenVINO needs
    net = YOLO(model, task=TASKS[task])
    # ByteTrack is the quickest of its trackers.
    run, extra = (net.track, {"tracker": "bytetrack.yaml"}) if task == "detect" else (net.predict, {})
    for _ in run(source, stream=True, imgsz=SIZE, verbose=False, **extra, **settings):
        print(flush=True)


def network(model):
    """A line for each run of the network alone, from its own export or from a bundle."""
    import openvino

    from edgekit import load

    if model.endswith(".ekb"):
        request = load(model, "int8", "cpu").engine.compiled.create_infer_request()
    else:
        request = openvino.compile_model(next(Path(model).glob("*.xml")), "CPU").create_infer_request()
    given = request.get_input_tensor().data
    given[:] = np.random.default_rng(0).random(given.shape) * (255 if given.dtype == np.uint8 else 1)
    for _ in range(500):
        request.infer(share_outputs=True)
        print(flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
