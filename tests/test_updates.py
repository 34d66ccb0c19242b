import json
import re
import shutil
import subprocess
import sys
from contextlib import closing
from itertools import groupby

import numpy as np
import onnx
import pytest
import yaml

from edgekit import EdgekitError
from edgekit.bundle import Bundle
from edgekit.bundle.manifest import CHECK_INPUTS, graph_name, reference_name
from edgekit.edge.cameras.feed import Frame, refit
from edgekit.edge.site import read_site
from edgekit.edge.updates import commands
from edgekit.edge.updates.slots import Follower, slots_of
from edgekit.engines import nvidia
from edgekit.engines.cpu import CpuEngine
from edgekit.tasks.prepare import prepare
from tests.fake_gpu import install_fake_gpu
from tests.helpers import (
    altered,
    background,
    edgekit,
    live,
    needs_tensorrt,
    refusal,
    stored,
    wait_for,
    write_site,
)

LIVE = live(10)


def rewired(bundle, folder, name, change, spec=None):
    """A float bundle whose graph has been through `change`, and which passes its own check."""
    opened = Bundle(bundle)
    model, spec = onnx.load_from_string(opened.graph("float", "fp32")), spec or opened.manifest.spec
    change(model.graph)
    graph = {graph_name("float", "fp32"): model.SerializeToString()}
    path = altered(bundle, folder, name, graph, calibration=None, spec=spec)
    inputs = np.stack([prepare(pixels, spec)[0] for pixels in opened.checks("float")[0]])
    outputs = CpuEngine(Bundle(path), "float").infer(inputs)
    return altered(path, folder, name, {CHECK_INPUTS: inputs, reference_name("float"): outputs})


def timid(graph):
    """Its masks are too small."""
    output = graph.output[0].name
    next(node for node in graph.node if output in node.output).output[0] = "bold"
    graph.initializer.append(onnx.numpy_helper.from_array(np.float32(5), "doubt"))
    graph.node.append(onnx.helper.make_node("Sub", ["bold", "doubt"], [output]))


def running(site):
    with closing(Follower(slots_of(read_site(site))[0])) as follower:
        return follower.model.bundle.manifest.name


def add(site, path, camera=None, force=False):
    return commands.add(read_site(site), path, camera, 1, force)


@pytest.fixture
def site(tmp_path, bundle):
    return write_site(
        tmp_path, altered(bundle, tmp_path, "first"), {"a": LIVE, "b": LIVE}, monitor={"metrics_every_s": 0.2}
    )


@pytest.mark.slow
def test_models_are_swapped_under_running_cameras(tmp_path, bundle, site):
    def models():
        names = (each["model"]["name"] for each in stored(tmp_path, "metrics") if each["camera"] == "b")
        return [name for name, _ in groupby(names)]

    def taller(graph):
        graph.input[0].type.tensor_type.shape.dim[1].dim_value = spec.height
        graph.output[0].type.tensor_type.ClearField("shape")
        del graph.value_info[:]

    spec = Bundle(bundle).manifest.spec
    spec = spec.model_copy(update={"height": spec.height + 64})
    with background("run", site, log=tmp_path / "log") as service:
        wait_for(lambda: (tmp_path / "log").read_text().count("receiving") == 2 and models())
        added = edgekit("model", "add", altered(bundle, tmp_path, "second"), "--site", site, "--json")
        wait_for(lambda: models()[-1] == "second")
        add(site, rewired(bundle, tmp_path, "taller", taller, spec), force=True)
        wait_for(lambda: models()[-1] == "taller")
        assert "second" in edgekit("model", "rollback", "--site", site).stdout
        wait_for(lambda: models() == ["first", "second", "taller", "second"])
        wait_for(lambda: "second" in [each["model"]["name"] for each in stored(tmp_path, "accuracy")])
        service.terminate()
        assert service.wait(30) == 0
    assert (tmp_path / "log").read_text().count("receiving") == 2
    (score,) = json.loads(added.stdout)["scores"]
    assert score["new"] == score["current"] > 0.9
    (listed,) = json.loads(edgekit("model", "list", "--site", site, "--json").stdout)
    assert [model["name"] for model in listed["models"]] == ["second", "first"]


def test_a_queued_frame_is_refitted_for_the_new_model(bundle, footage):
    old = Bundle(bundle).manifest.spec
    new = old.model_copy(update={"width": 160, "height": 160, "channels": 4})
    frame = refit(Frame(*prepare(footage[0][0], old), 0, 0, 0), new)
    pixels, fit = prepare(footage[0][0], new)
    assert frame.fit == fit
    assert np.abs(frame.pixels.astype(int) - pixels).mean() < 1


def test_a_worse_model_is_refused_unless_forced(tmp_path, bundle, site):
    worse = rewired(bundle, tmp_path, "worse", timid)
    assert "validation frames its iou is 0." in refusal("model", "add", worse, "--site", site)
    assert running(site) == "first"
    add(site, worse, force=True)
    assert running(site) == "worse"
    assert not add(site, worse)["changed"]


def test_without_labels_the_other_bundles_frames_decide_or_it_is_refused(tmp_path, bundle, site):
    def unlabelled(path, name):
        return altered(path, tmp_path, name, val=None, test=None)

    with pytest.raises(EdgekitError, match="On the current bundle's"):
        add(site, unlabelled(rewired(bundle, tmp_path, "worse", timid), "bare-worse"))
    assert [score["frames_of"] for score in add(site, unlabelled(bundle, "bare"))["scores"]] == ["current"]
    with pytest.raises(EdgekitError, match="Neither it nor the current bundle holds labelled frames"):
        add(site, unlabelled(bundle, "bare-too"))
    assert [score["frames_of"] for score in add(site, bundle)["scores"]] == ["new"]


def test_force_does_not_pass_a_broken_or_foreign_bundle(tmp_path, bundle, site):
    opened = Bundle(bundle)
    inverted = {reference_name(each): -opened.checks(each)[1] for each in ("int8", "float")}
    more = opened.manifest.spec.model_copy(update={"classes": ("background", "udder", "teat")})
    (tmp_path / "cut.ekb").write_bytes(bundle.read_bytes()[:-99])
    for path, cause in [
        (altered(bundle, tmp_path, "wrong", inverted), "gives wrong results"),
        (altered(bundle, tmp_path, "teats", spec=more), "task, classes or keypoints differ"),
        (tmp_path / "cut.ekb", "damaged"),
    ]:
        with pytest.raises(EdgekitError, match=cause):
            add(site, path, force=True)
    assert "nothing to roll back" in refusal("model", "rollback", "--site", site)


def test_two_models_of_one_task_need_a_camera(tmp_path, bundle, site):
    fields = yaml.safe_load(site.read_text())
    fields["cameras"]["b"]["model"] = str(bundle)
    site.write_text(yaml.safe_dump(fields))
    with pytest.raises(EdgekitError, match="Choose with --camera"):
        add(site, altered(bundle, tmp_path, "second"))
    assert add(site, tmp_path / "second.ekb", "b")["cameras"] == ["b"]
    assert running(site) == "first"


def test_a_damaged_update_or_an_edited_site_file_still_gives_a_model(tmp_path, bundle, site):
    for name in ("second", "third"):
        add(site, altered(bundle, tmp_path, name), force=True)
    slots_of(read_site(site))[0].history.added()[0].write_bytes(b"worn flash")
    assert running(site) == "second"
    assert commands.rollback(read_site(site), None)["model"]["name"] == "second"
    shutil.move(altered(bundle, tmp_path, "fourth"), tmp_path / "first.ekb")
    assert running(site) == "fourth"


def test_a_cut_at_any_step_leaves_the_old_model_or_the_new(tmp_path, bundle, site):
    """A child adds a model and rolls it back, and dies at each of its calls into the system in turn."""
    second, history = altered(bundle, tmp_path, "second"), slots_of(read_site(site))[0].history
    done = subprocess.run(
        [sys.executable, "-c", _CUTS, tmp_path, history.base.path, second],
        capture_output=True,
        text=True,
        check=True,
    )
    *cuts, calls = done.stdout.splitlines()
    assert [name for name, _ in groupby(cuts)] == ["first", "second", "first"]
    # What a kill cannot show: the bytes reach the disk before the name does.
    assert re.search("write.* fsync .*replace .*fsync .*unlink sync", calls)


_CUTS = """
import os, sys
from itertools import count
from pathlib import Path
from edgekit.bundle import Bundle
from edgekit.edge.updates.history import History

folder, first, second = map(Path, sys.argv[1:])
digest, calls = Bundle(second).digest, []

def watch(frame, event, function):
    if event == "c_call" and function.__name__ in "mkdir open write flush fsync replace unlink sync".split():
        calls.append(function.__name__)
        if len(calls) == cut:
            os._exit(9)

for cut in count(1):
    history = History(folder / f"cut{cut}", Bundle(first))
    if not os.fork():
        sys.setprofile(watch)
        history.push(second.open("rb"), digest)
        history.pop()
        print(*calls, flush=True)
        os._exit(0)
    if not os.wait()[1]:
        break
    print(history.current().manifest.name, flush=True)
    history.push(second.open("rb"), digest)
    assert not list(history.folder.glob(".*"))
"""


@needs_tensorrt
def test_add_builds_for_the_service_and_a_jetpack_upgrade_rebuilds(tmp_path, bundle, monkeypatch):
    install_fake_gpu(monkeypatch, bundle)

    def engines():
        return {path: path.stat().st_ino for path in (tmp_path / "state/engines").glob("*.engine")}

    monkeypatch.setattr(nvidia, "_L4T_RELEASE", release := tmp_path / "nv_tegra_release")
    release.write_text("# R36 (release), REVISION: 4.3\n")
    site = write_site(tmp_path, bundle, {"a": LIVE, "b": LIVE}, camera={"precision": "int8"}, backend="auto")
    add(site, altered(bundle, tmp_path, "second"), force=True)
    built = engines()
    assert (running(site), engines(), len(built)) == ("second", built, 1)
    release.write_text("# R36 (release), REVISION: 5.0\n")
    assert (running(site), len(engines())) == ("second", 1)
    assert engines().keys() != built.keys()
