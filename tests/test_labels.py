"""The label loop on simulated frames. Known labels stand in for a person's corrections."""

import json
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgekit as api
from edgekit import EdgekitError
from edgekit.bundle import Bundle
from edgekit.datasets import open_dataset
from edgekit.datasets.pictures import read_picture
from edgekit.datasets.site_frames import is_held_out
from edgekit.edge import clock
from edgekit.edge.cameras.feed import Frame
from edgekit.edge.labels.coco import entry_of, write_coco
from edgekit.edge.labels.commands import export_frames, import_labels
from edgekit.edge.labels.label_studio import write_project
from edgekit.edge.labels.reading import labels_in, same
from edgekit.edge.labels.sampler import Sampler, sampled
from edgekit.edge.service import Service
from edgekit.edge.site import read_site
from edgekit.simulator import gait
from edgekit.tasks import ModelSpec
from edgekit.tasks.prepare import Fit, prepare_sample
from tests.helpers import SMALL, edgekit, refusal, save, stored, write_site
from tests.labelling import correct, submitted


def serve(site):
    with Service.open(read_site(site)) as service:
        service.run()


@pytest.fixture(scope="module")
def served(tmp_path_factory, bundle, dataset):
    folder = tmp_path_factory.mktemp("served")
    serve(write_site(folder, bundle, {"parlour": dataset / "images"}, monitor={"samples": 24}))
    return folder


@pytest.fixture
def site(tmp_path, served):
    return shutil.copytree(served, tmp_path, dirs_exist_ok=True) / "site.yaml"


@pytest.fixture
def truth(bundle, dataset):
    return open_dataset(dataset).split("all"), Bundle(bundle).manifest.spec


def test_the_sample_is_capped_and_only_its_uncertain_half_heeds_the_model(tmp_path):
    fit, rng = Fit.of((4, 4), (4, 4)), np.random.default_rng(0)
    for _ in range(2):  # a restart carries on
        sampler = Sampler(tmp_path, "a", 100, False, threading.Event())
        for number in range(3000):
            pixels = rng.integers(256, size=(4, 4, 1), dtype=np.uint8)
            pixels[0, 0] = unsure = rng.random() < 0.2
            sampler.offer(Frame(pixels, fit, 0, clock.now(), 0), pixels, 0.8 if unsure else 0.1)
            if number % 1000 == 999:
                sampler.flush()
    kept = {True: [], False: []}
    for name, file in sampled(tmp_path, "a").items():
        kept[is_held_out(name)].append(read_picture(file)[0, 0])
    assert (len(kept[True]), len(kept[False])) == (100, 100)
    assert np.mean(kept[True]) < 0.45 and np.mean(kept[False]) > 0.85


@pytest.mark.parametrize("kind", ["label-studio", "coco"])
def test_corrected_labels_give_site_accuracy(tmp_path, site, truth, kind):
    done = edgekit("labels", "export", site, "-o", tmp_path / "out", "--format", kind, "--json")
    exported = json.loads(done.stdout)
    assert (exported["held_out"], exported["train"]) == (24, 24)
    assert "model-labelled" in next(tmp_path.glob("out/*.json")).read_text().lower()
    corrected = correct(tmp_path / "out", *truth)
    corrected.write_bytes(b"\xef\xbb\xbf" + corrected.read_bytes())
    assert "24 frames to score on" in edgekit("labels", "import", site, corrected, "--checked").stdout
    serve(site)
    *_, replay, own = stored(tmp_path, "accuracy")
    assert (replay["labels"], own["labels"], own["fell"]) == ("replay", "site", False)
    assert 15 < own["frames"] <= 24
    assert 0.8 < own["interval"][0] < own["metrics"]["iou"] < own["interval"][1] < 1
    assert own["export_metrics"] == replay["export_metrics"]


def test_a_fall_in_site_accuracy_raises_an_alert(tmp_path, site, truth):
    export_frames(read_site(site), tmp_path / "out", None, True, False)
    samples = [replace(one, read_label=lambda _, one=one: np.roll(one.load()[1], 40, 1)) for one in truth[0]]
    import_labels(read_site(site), correct(tmp_path / "out", samples, truth[1]), False)
    serve(site)
    assert [one["fell"] for one in stored(tmp_path, "accuracy")] == [False, False, True]
    assert [alert["cause"] for alert in stored(tmp_path, "device_alert")] == ["site_accuracy"]


def test_predictions_never_count_as_truth(tmp_path, site):
    keys, tasks = read_site(site), tmp_path / "studio/tasks.json"
    export_frames(keys, tmp_path / "coco", None, True, False)
    with pytest.raises(EdgekitError, match="--again writes the 48"):
        export_frames(keys, tmp_path / "studio", None, False, False)
    export_frames(keys, tmp_path / "studio", None, False, True)
    (accepted := tmp_path / "accepted.json").write_text(json.dumps(submitted(json.loads(tasks.read_text()))))
    for file in (coco := tmp_path / "coco/model-labelled.json", tasks, accepted):
        with pytest.raises(EdgekitError, match="no corrected label"):
            import_labels(keys, file, True)
    with pytest.raises(EdgekitError, match="not truth"):
        open_dataset(tmp_path / "coco")

    content = json.loads(coco.read_text())
    del content["annotations"][0]
    coco.write_text(json.dumps(content))
    result = import_labels(keys, coco, False)
    assert (result["held_out"] + result["train"], result["unchanged"]) == (1, 47)


def test_a_faulty_file_is_refused_whole(tmp_path, site, truth):
    keys = read_site(site)
    export_frames(keys, tmp_path / "out", None, True, False)
    text = correct(tmp_path / "out", *truth).read_text()
    for content, cause in [
        (text[:-9], "not valid JSON"),
        ("[]", "names no frame"),
        (text.replace('"name": "', '"name": "x'), "no class x"),
        (text.replace('"segmentation": [[', '"segmentation": [["a", ', 1), "is malformed"),
        (text.replace('"segmentation"', '"other"', 1), "no outline"),
        (text.replace('"width": ', '"width": 1'), "another shape"),
    ]:
        (tmp_path / "bad.json").write_text(content)
        with pytest.raises(EdgekitError, match=rf"bad\.json: .*{cause}"):
            import_labels(keys, tmp_path / "bad.json", False)
    assert not (tmp_path / "state/labels").exists()
    assert "not empty" in refusal("labels", "export", site, "-o", tmp_path / "out")


def test_boxes_and_keypoints_survive_both_formats(tmp_path):
    spec = ModelSpec(
        task="pose",
        classes=gait.SCHEMA.classes,
        keypoints=gait.SCHEMA.keypoints,
        width=64,
        height=64,
        channels=4,
    )
    labels, entries = {}, []
    for number, (picture, found) in enumerate(gait.stills(6, 2)):
        found.keypoints[:, 3] = 0  # a point that the file never names
        found.keypoints[found.keypoints[..., 2] == 0] = 0
        labels[save(tmp_path / f"{number}.png", picture).name] = found
        entries.append(entry_of(f"{number}.png", picture.shape[1::-1], found, True))
    write_coco(tmp_path / "coco.json", spec, entries)
    write_project(tmp_path, spec, entries, "a")
    coco, tasks = (json.loads((tmp_path / name).read_text()) for name in ("coco.json", "tasks.json"))
    for content in (coco, submitted(tasks)):
        read = labels_in(tmp_path / "a.json", content, list(tmp_path.glob("*.png")), spec)
        assert all(same(label, read[name]) for name, label in labels.items())
    full = max(labels.values(), key=len)
    assert not same(full, full.scaled(1.02, 1)) and same(full, full[::-1])


@pytest.mark.slow
def test_held_out_frames_neither_train_nor_calibrate(tmp_path, site, truth, dataset, monkeypatch):
    from edgekit.training import loop

    export_frames(read_site(site), tmp_path / "out", None, True, False)
    labels = import_labels(read_site(site), correct(tmp_path / "out", *truth), True)["folder"]
    # Even if someone files them under train.
    text = (file := tmp_path / "state/labels/parlour/labels.json").read_text()
    for picture in sorted(file.parent.glob("test/*"))[:5]:
        picture.rename(file.parent / "train" / picture.name)
        text = text.replace(f"test/{picture.name}", f"train/{picture.name}")
    file.write_text(text)

    first = api.train(dataset, tmp_path / "first", epochs=1, **SMALL)
    trainers, fit = [], loop.Trainer.fit
    monkeypatch.setattr(loop.Trainer, "fit", lambda self: trainers.append(self) or fit(self))
    second = api.train(None, tmp_path / "second", start=tmp_path / "first", site=[labels], epochs=1)
    assert second.recipe.spec == first.recipe.spec
    names = [one.name for one in (*trainers[0].examples.samples, *trainers[0].held_out)]
    assert any("parlour_" in name for name in names) and not any(map(is_held_out, names))

    manifest = Bundle(api.export_bundle(tmp_path / "second", tmp_path / "a.ekb", max_drop=100)).manifest
    names = manifest.calibration.frames + [
        one.name for one in manifest.select.frames + manifest.report.frames
    ]
    assert any("parlour_" in name for name in names) and not any(map(is_held_out, names))


def test_a_ready_model_is_a_starting_point_with_the_same_output(real_data):
    import onnxruntime
    import torch

    from edgekit.training.earlier import inherited, load_start
    from edgekit.training.nets.lite import Lite

    ready = inherited(Path("udder"))
    pixels = np.stack(
        [prepare_sample(one, ready["spec"])[0] for one in open_dataset(real_data / "udder").split("val")[:4]]
    )
    load_start(net := Lite(ready["spec"], None, ready["backbone"]), ready["start"], pixels[:3])
    (expected,) = onnxruntime.InferenceSession(ready["start"]).run(None, {"frames": pixels[3:]})
    with torch.no_grad():
        assert net.eval()(torch.from_numpy(pixels[3:])).numpy() == pytest.approx(expected, abs=0.01)
