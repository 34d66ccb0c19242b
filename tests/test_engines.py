import sys

import numpy as np
import pytest

import edgekit
from edgekit import EdgekitError
from edgekit.bundle import Bundle
from edgekit.engines import nvidia
from edgekit.engines.base import check
from edgekit.engines.cpu import CpuEngine
from tests.helpers import least_alike


def test_the_cpu_runs_int8_kernels(bundle):
    layers = [
        op.get_rt_info()
        for op in CpuEngine(Bundle(bundle), "int8").compiled.get_runtime_model().get_ordered_ops()
    ]
    types = [
        info["runtimePrecision"].astype(str)
        for info in layers
        if info["layerType"].astype(str) == "Convolution"
    ]
    assert len(types) > 40
    assert set(types) <= {"i8", "u8"}


@pytest.mark.parametrize("precision", ["int8", "float"])
def test_the_cpu_matches_the_reference(bundle, precision):
    opened = Bundle(bundle)
    inputs, references = opened.checks(precision)
    assert least_alike(opened, CpuEngine(opened, precision).infer(inputs), references) > 0.98


def test_frames_on_which_int8_is_unsure_excuse_rounding_but_not_blindness(bundle, monkeypatch):
    opened = Bundle(bundle)
    engine, (inputs, floats) = CpuEngine(opened, "int8"), opened.checks("float")
    shifted = np.roll(floats, 1, axis=-1)
    assert least_alike(opened, shifted, floats) < 0.9
    monkeypatch.setattr(opened, "checks", lambda kind: (inputs, shifted if kind == "int8" else floats))
    monkeypatch.setattr(engine, "infer", lambda _: floats)
    check(engine, opened)
    monkeypatch.setattr(engine, "infer", lambda _: floats - 100)
    with pytest.raises(EdgekitError, match="wrong results"):
        check(engine, opened)


@pytest.mark.parametrize(("missing", "cause"), [("tensorrt", "--system-site-packages"), ("pycuda", "pycuda")])
def test_a_jetson_never_moves_quietly_to_the_cpu(bundle, tmp_path, monkeypatch, missing, cause):
    (tmp_path / "release").write_text("# R36 (release), REVISION: 4.3\n")
    monkeypatch.setattr(nvidia, "_L4T_RELEASE", tmp_path / "release")
    if missing == "tensorrt":
        monkeypatch.setattr(nvidia, "_MODULES", ())
    else:
        monkeypatch.setattr("edgekit.engines.choose.import_tensorrt", lambda: None)
    monkeypatch.setitem(sys.modules, "pycuda", None)
    with pytest.raises(EdgekitError, match=cause):
        edgekit.load(bundle)
    assert edgekit.load(bundle, backend="cpu").engine.backend == "cpu"
