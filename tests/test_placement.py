"""Where Q/DQ pairs go, what stays FP32, and the linter that checks both."""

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
from edgekit.engines.plans import Plan
from tests.helpers import needs_tensorrt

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


@pytest.fixture(scope="module")
def case():
    model, rng = onnx.parser.parse_model(GRAPH), np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        weight = rng.normal(0, 0.005 if name in ("stem", "wide") else 0.3, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, f"{name}_w"))
    for node in model.graph.node:
        node.name = node.output[0]
    seen = survey(model, FRAMES)
    layers = find_layers(model, seen.shapes)
    chosen = [layer for layer in layers if not layer.float_because]
    tensors = sorted({chain[0][2] for layer in chosen for chain in layer.inputs})
    ranges = {name: METHODS["minmax"](counts) for name, counts in measure(model, tensors, FRAMES).items()}
    return model, layers, seen, quantise(model, chosen, ranges)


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
    spec = SimpleNamespace(input_shape=FRAMES.shape[1:])
    bundle = SimpleNamespace(graph=lambda *_: model.SerializeToString(), manifest=SimpleNamespace(spec=spec))
    expected = Reference.of(model)(FRAMES)
    assert np.abs(CpuEngine(bundle, "int8").infer(FRAMES) - expected).mean() < 0.005 * expected.std()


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
