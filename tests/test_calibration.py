import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgekit import EdgekitError, export_bundle
from edgekit.bundle import Bundle
from edgekit.calibration.placement import find_layers
from edgekit.calibration.ranges import METHODS, Histogram
from edgekit.demo.parlour import MODEL
from edgekit.tasks import task_of


@pytest.fixture(params=["fp32", "fp16"])
def graph(bundle, request):
    model = onnx.load_from_string(Bundle(bundle).graph("int8", request.param))
    onnx.checker.check_model(model, full_check=True)
    return model.graph


def test_qdq_is_in_tensorrts_form(graph):
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    made_by = {node.output[0]: node.op_type for node in graph.node}
    for node in graph.node:
        if node.op_type == "QuantizeLinear":
            scale, zero = constants[node.input[1]], constants[node.input[2]]
            assert zero.dtype == np.int8
            assert not zero.any()
            assert (scale > 0).all()
            assert scale.shape == (constants[node.input[0]].shape[:1] if node.input[0] in constants else ())
        if node.op_type == "Conv":
            assert [made_by[name] for name in node.input[:2]] == ["DequantizeLinear"] * 2
            assert all(constants[bias].dtype.kind == "f" for bias in node.input[2:])
        if node.op_type == "Relu":
            assert made_by[node.input[0]] in ("Conv", "Add")
        if node.op_type == "Add":
            assert sorted(made_by[name] for name in node.input) == ["Conv", "DequantizeLinear"]


def test_uint8_meets_only_a_cast(graph):
    assert [node.op_type for node in graph.node if graph.input[0].name in node.input] == ["Cast"]


@pytest.mark.parametrize("precision", ["int8", "float"])
def test_the_fp16_typed_graph_computes_the_same(bundle, precision):
    import onnxruntime

    opened, options = Bundle(bundle), onnxruntime.SessionOptions()
    # The optimiser mis-runs FP16-typed Q/DQ.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    inputs, references = opened.checks(precision)
    (outputs,) = onnxruntime.InferenceSession(opened.graph(precision, "fp16"), options).run(
        None, {"frames": inputs}
    )
    assert outputs.dtype == np.float32
    assert min(map(task_of(opened.manifest.spec).agreement, outputs, references)) > 0.98


def test_multiply_adds_are_counted():
    def value(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    nodes = [
        helper.make_node("Conv", ["x", "a"], ["h"], "depthwise", group=8, pads=[1] * 4),
        helper.make_node("ConvTranspose", ["h", "b"], ["y"], "up", strides=[2, 2]),
    ]
    shapes = {"a": (8, 1, 3, 3), "b": (8, 4, 2, 2)}
    weights = [numpy_helper.from_array(np.ones(shape, np.float32), name) for name, shape in shapes.items()]
    graph = helper.make_graph(
        nodes, "g", [value("x", ["N", 8, 10, 10])], [value("y", ["N", 4, 20, 20])], weights
    )
    layers = find_layers(helper.make_model(graph))
    assert [(layer.axis, layer.multiply_adds) for layer in layers] == [(0, 100 * 8 * 9), (1, 100 * 8 * 4 * 4)]


def test_only_minmax_follows_an_outlier():
    counts = np.zeros(2048)
    counts[:200], counts[-1] = 1e6, 1
    limits = {name: method(Histogram(10.0, counts)) for name, method in METHODS.items()}
    assert limits == pytest.approx({"minmax": 10, "percentile": 0.98, "mse": 1}, abs=0.1)


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    """The same function, with one channel before the last layer 3,000 times larger than the others."""
    model = onnx.load(MODEL)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    before, last = [node for node in model.graph.node if node.op_type == "Conv"][-2:]
    for name, part, factor in (
        (before.input[1], 0, 3e3),
        (before.input[2], 0, 3e3),
        (last.input[1], np.s_[:, 0], 1 / 3e3),
    ):
        values = numpy_helper.to_array(constants[name]).copy()
        values[part] *= factor
        constants[name].CopyFrom(numpy_helper.from_array(values, name))
    path = tmp_path_factory.mktemp("fragile") / "fragile.onnx"
    onnx.save(model, path)
    return path


def test_the_layer_that_int8_breaks_returns_to_float(fragile, dataset, tmp_path):
    manifest = Bundle(export_bundle(fragile, tmp_path / "a.ekb", data=dataset)).manifest
    assert [name.partition(":")[2] for name in manifest.calibration.float_layers] == ["head"]
    assert manifest.val.metrics["int8"]["iou"] >= manifest.val.metrics["float"]["iou"] - 0.005


def test_export_fails_rather_than_call_float_int8(fragile, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("edgekit.calibration.search._MIN_INT8_SHARE", 1.0)
    with pytest.raises(EdgekitError, match=r"No INT8 graph stays within 0\.5 points.*with 0 layers in float"):
        export_bundle(fragile, tmp_path / "a.ekb", data=dataset)
    assert not list(tmp_path.iterdir())


def test_a_loss_within_the_labels_noise_is_decided_by_agreement(bundle, dataset, tmp_path):
    first = Bundle(bundle).manifest
    lost = first.val.metrics["float"]["iou"] - first.val.metrics["int8"]["iou"]
    limit = 100 * (first.val.drop_interval[0] + lost) / 2
    second = Bundle(export_bundle(MODEL, tmp_path / "a.ekb", data=dataset, max_drop=limit)).manifest
    assert (first.calibration.gate, second.calibration.gate) == ("labels", "agreement")
    assert second.calibration.float_layers == []
