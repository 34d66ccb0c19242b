"""Where Q/DQ pairs go, what stays FP32, and the linter that checks both."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from edgekit.calibration.half import fp32_islands, to_half
from edgekit.calibration.lint import lint
from edgekit.calibration.placement import find_layers
from edgekit.calibration.qdq import quantise
from edgekit.calibration.ranges import METHODS, measure
from edgekit.calibration.reference import Reference
from edgekit.calibration.survey import survey
from edgekit.calibration.topology import Topology
from edgekit.engines.cpu import CpuEngine
from edgekit.engines.cpu_overflow import overflows
from edgekit.engines.plans import Plan
from tests.helpers import TOP, needs_tensorrt

FRAMES = np.random.default_rng(0).integers(256, size=(2, 32, 32, 4), dtype=np.uint8)
GRAPH = """
<ir_version: 9, opset_import: ["": 19]>
every_rule (uint8[1, 32, 32, 4] frames) => (float[1, 1, 256, 16] boxes)
<int64[3] tokens_shape = {1, 8, 256}, int64[4] bins_shape = {1, 16, 256, 16}, float stride = {1000}> {
    floats = Cast <to = 1> (frames)
    pixels = Transpose <perm = [0, 3, 1, 2]> (floats)
    stem = Conv <strides = [2, 2]> (pixels, stem_w)
    skip = Relu (stem)
    inner = Conv <pads = [1, 1, 1, 1], group = 8> (skip, depthwise_w)
    gate = Sigmoid (inner)
    silu = Mul (inner, gate)
    residual = Add (silu, skip)
    strip = Conv <pads = [0, 3, 0, 3], group = 8> (residual, strip_w)
    pooled = GlobalAveragePool (strip)
    excite = Conv (pooled, excite_w)
    scaled = Mul (strip, excite)
    joined = Concat <axis = 1> (scaled, skip)
    mixed = Conv (joined, mix_w)
    flat = Reshape (mixed, tokens_shape)
    tokens = Transpose <perm = [0, 2, 1]> (flat)
    query = MatMul (tokens, query_w)
    attention = MatMul (query, flat)
    wide = MatMul (attention, wide_w)
    bins = Reshape (wide, bins_shape)
    shares = Softmax <axis = 1> (bins)
    distance = Conv (shares, bins_w)
    boxes = Mul (distance, stride)
}"""
WEIGHTS = {
    "stem": (8, 4, 2, 2),
    "depthwise": (8, 1, 3, 3),
    "strip": (8, 1, 1, 7),
    "excite": (8, 8, 1, 1),
    "mix": (8, 16, 1, 1),
    "query": (8, 8),
    "wide": (256, 256),
    "bins": (1, 16, 1, 1),
}
# The largest weights on the largest activations. The first layer's input is signed, and the second's is not.
BRIGHTEST = """
<ir_version: 9, opset_import: ["": 19]>
brightest (uint8[1, 8, 8, 4] frames) => (float[1, 16, 8, 8] made) {
    floats = Cast <to = 1> (frames)
    pixels = Transpose <perm = [0, 3, 1, 2]> (floats)
    stem = Conv (pixels, stem_w)
    positive = Relu (stem)
    inner = Conv (positive, inner_w)
    grouped = Conv <group = 2> (inner, grouped_w)
    spread = ConvTranspose (grouped, spread_w)
    made = MatMul (spread, made_w)
}"""
BRIGHTEST_WEIGHTS = {
    "stem": (16, 4, 1, 1),
    "inner": (16, 16, 1, 1),
    "grouped": (16, 8, 1, 1),
    "spread": (16, 16, 1, 1),
    "made": (8, 8),
}


def case_of(text, weights, frames):
    model = onnx.parser.parse_model(text)
    for name, weight in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(weight), f"{name}_w"))
    for node in model.graph.node:
        node.name = node.output[0]
    seen = survey(model, frames)
    layers = find_layers(model, seen.shapes)
    chosen = [layer for layer in layers if not layer.float_because]
    tensors = sorted({chain[0][2] for layer in chosen for chain in layer.inputs})
    ranges = {name: METHODS["minmax"](counts) for name, counts in measure(model, tensors, frames).items()}
    return model, layers, seen, quantise(model, chosen, ranges)


@pytest.fixture(scope="module")
def case():
    rng, spreads = np.random.default_rng(0), {"stem": 0.005, "wide": 0.005}
    weights = {name: rng.normal(0, spreads.get(name, 0.3), shape) for name, shape in WEIGHTS.items()}
    return case_of(GRAPH, weights, FRAMES)


def on_the_cpu(model, frames):
    spec = SimpleNamespace(input_shape=frames.shape[1:])
    bundle = SimpleNamespace(graph=lambda *_: model.SerializeToString(), manifest=SimpleNamespace(spec=spec))
    return CpuEngine(bundle, "int8").infer(frames)


def test_each_rule_keeps_its_layer_in_float(case):
    reasons = {layer.name: layer.float_because.partition(":")[0] for layer in case[1] if layer.float_because}
    assert reasons == {
        "strip": "depthwise",
        "excite": "a single vector",
        "attention": "attention",
        "distance": "decoding",
    }


def test_multiply_adds_are_counted(case):
    counted = {layer.name: layer.multiply_adds for layer in case[1]}
    assert [counted[name] for name in ("stem", "inner", "query", "attention")] == [
        256 * 128,
        256 * 72,
        256 * 64,
        256 * 256 * 8,
    ]


def test_pairs_sit_where_tensorrt_fuses_them(case):
    graph = Topology(case[3])
    assert [graph.made_by(name) for name in graph.makers["residual"].input] == ["Mul", "DequantizeLinear"]
    assert list(graph.makers["silu"].input) == ["inner", "gate"]
    scales = {numpy_helper.to_array(graph.constants[f"{name}.scale"]).item() for name in ("skip", "joined")}
    assert len(scales) == 1
    assert lint(case[3]) == []
    exact, rounded = (Reference.of(model)(FRAMES) for model in (case[0], case[3]))
    assert 0 < np.abs(exact - rounded).mean() < 0.05 * np.abs(exact).mean()


def test_the_cpu_engine_matches_the_reference_across_a_concatenation(case):
    model = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(case[3])).extract_model(
        ["frames"], ["mixed"]
    )
    expected = Reference.of(model)(FRAMES)
    # Where sums would overflow, weights have one bit less.
    allowed = 0.04 if overflows() else 0.005
    assert np.abs(on_the_cpu(model, FRAMES) - expected).mean() < allowed * expected.std()


def brightest_share():
    """The CPU engine's lowest output, as a share of the reference's."""
    frames = np.full((1, 8, 8, 4), 255, np.uint8)
    *_, model = case_of(
        BRIGHTEST, {name: np.ones(shape) for name, shape in BRIGHTEST_WEIGHTS.items()}, frames
    )
    return (on_the_cpu(model, frames) / Reference.of(model)(frames)).min()


@pytest.mark.parametrize("instructions", ["AVX2", "ALL"])
def test_int8_sums_do_not_overflow(instructions):
    code = "from tests.test_placement import brightest_share; print(brightest_share())"
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
    share = subprocess.check_output([sys.executable, "-c", code], cwd=TOP, env=environment)
    assert float(share) == pytest.approx(1, abs=0.04)


def test_decoding_and_large_values_stay_fp32(case):
    model, layers, seen, quantised = case
    assert fp32_islands(model, layers, seen.peaks) == {"bins", "shares", "distance", "boxes"}
    islands = fp32_islands(model, layers, seen.peaks | {"query": 1e5})
    assert {"query", "attention"} < islands
    half = to_half(quantised, islands)
    onnx.checker.check_model(half, full_check=True)
    assert Topology(half).float_tensors() >= {"query", "shares", "boxes"}
    assert "mixed.half" in Topology(half).makers
    assert lint(half) == []


@needs_tensorrt
def test_nvidias_builder_takes_the_islands(case, tmp_path):
    model, layers, seen, quantised = case
    half = to_half(quantised, fp32_islands(model, layers, seen.peaks | {"query": 1e5}))
    (plan := Plan(half.SerializeToString(), "int8", 1, "any", tmp_path)).build()
    assert plan.path.exists()


def paired(node, index, scale="skip.scale"):
    """A fault: one more Q/DQ pair, before an input of `node`."""

    def damage(model):
        target = Topology(model).makers[node]
        for op, given, made in (
            ("QuantizeLinear", target.input[index], "q"),
            ("DequantizeLinear", "q", "dq"),
        ):
            at = list(model.graph.node).index(target)
            model.graph.node.insert(at, onnx.helper.make_node(op, [given, scale, "skip.zero"], [made], made))
        target.input[index] = "dq"

    return damage


def constant(name, value):
    return lambda model: (
        Topology(model).constants[name].CopyFrom(numpy_helper.from_array(np.asarray(value), name))
    )


def rewired(node, index, tensor):
    return lambda model: Topology(model).makers[node].input.__setitem__(index, tensor)


@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        (constant("skip.zero", np.int8(3)), "zero point of 0"),
        (constant("skip.zero", np.uint8(0)), "signed INT8"),
        (constant("skip.scale", np.float32(0)), "positive"),
        (constant("skip.scale", np.ones(8, np.float32)), "one scale"),
        (constant("joined.scale", np.float32(7)), "concatenation"),
        (paired("gate", 0), "between a convolution and its activation"),
        (paired("residual", 0), "only the skip input"),
        (paired("boxes", 0), "decoding must stay in float"),
        (paired("distance", 0), "softmax"),
        (rewired("mixed", 0, "joined"), "needs an INT8 input"),
        (rewired("pixels", 0, "frames"), "only a cast"),
        (lambda model: Topology(model).makers["stem"].input.append("skip.dq"), "bias must be float"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_linter_names_each_broken_rule(case, damage, rule):
    damage(model := onnx.load_from_string(case[3].SerializeToString()))
    assert any(rule in fault for fault in lint(model))
