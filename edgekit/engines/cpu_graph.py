"""A bundle's graph, rearranged for OpenVINO without changing what it computes."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np

# Importing OpenVINO reports the import to Intel. With this module out of reach, it uses a silent stub.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
from openvino import opset13  # noqa: E402

__all__ = ["end_of_pair", "moved_inputs", "openvino", "opset13", "read_graph", "rounded_between", "source_of"]

# What a Q/DQ pair is read as, after its FakeQuantize.
_DEQUANTISE = "Convert", "Convert", "Subtract", "Multiply"
# In OpenVINO 2026.5, the first gives wrong results, and the second stops YOLO26's head from compiling.
_FUSED_WRONGLY = {("Concat", "FakeQuantize"), ("Slice", "GatherElements")}


def read_graph(core: Any, graph: bytes, input_shape: tuple[int, int, int]) -> Any:
    """It takes one frame, as RGB if the graph has no use for alpha."""
    model, (height, width, channels) = core.read_model(graph), input_shape
    # Fixed shapes get the fastest kernels, and a CPU gains nothing from batches.
    model.reshape([1, height, width, channels])
    with suppress(RuntimeError):
        model.reshape([1, height, width, min(channels, 3)])
    _quantise_early(model)
    _keep_apart(model)
    return model


def _quantise_early(model: Any) -> None:
    """Move each Q/DQ pair up through joins and splits, as TensorRT does, so that they move bytes."""
    # The step that an input is to be rounded to.
    steps: dict[tuple[int, int], float] = {}

    def key(reader: Any) -> tuple[int, int]:
        return reader.get_node().get_instance_id(), reader.get_index()

    for node in model.get_ordered_ops():
        if (last := end_of_pair(node)) and source_of(node, 0).get_type_name() != "Constant":
            for reader in last.output(0).get_target_inputs():
                steps[key(reader)] = source_of(last, 1).data.item()
                reader.replace_source_output(node.input_value(0))
    # Reading the order again leaves out the pairs, which no output depends on now.
    nodes = model.get_ordered_ops()
    alive = {node.get_instance_id() for node in nodes}
    for node in reversed(nodes):
        if moved := moved_inputs(node):
            readers = [key(reader) for output in node.outputs() for reader in output.get_target_inputs()]
            readers = [reader for reader in readers if reader[0] in alive]
            if len({steps.get(reader) for reader in readers}) == 1 and readers[0] in steps:
                (step,) = {steps.pop(reader) for reader in readers}
                steps |= dict.fromkeys(map(key, moved), step)
    rounded = {}
    for reader in (reader for node in nodes for reader in node.inputs() if key(reader) in steps):
        source, step = reader.get_source_output(), steps[key(reader)]
        if (source, step) not in rounded:
            rounded[source, step] = rounded_between(source, -128 * step, 127 * step)
        reader.replace_source_output(rounded[source, step])


def source_of(node: Any, index: int) -> Any:
    return node.input_value(index).get_node()


def rounded_between(source: Any, low: float, high: float) -> Any:
    ends = np.float32(low), np.float32(high)
    return opset13.fake_quantize(source, *ends, *ends, 256).output(0)


def end_of_pair(node: Any) -> Any:
    """The last node of the Q/DQ pair that begins at `node`, or None."""
    if node.get_type_name() != "FakeQuantize":
        return None
    for kind in _DEQUANTISE:
        readers = [reader.get_node() for reader in node.output(0).get_target_inputs()]
        if [reader.get_type_name() for reader in readers] != [kind]:
            return None
        (node,) = readers
    return node


def moved_inputs(node: Any) -> list[Any]:
    """The inputs whose values a node only moves about."""
    kind = node.get_type_name()
    nearest = kind == "Interpolate" and node.get_attributes()["mode"] == "nearest"
    return list(
        node.inputs()[: None if kind == "Concat" else nearest or kind in ("VariadicSplit", "MaxPool")]
    )


def _keep_apart(model: Any) -> None:
    """Put a maximum, which changes no value, between each pair that OpenVINO would fuse wrongly."""
    for node in model.get_ordered_ops():
        for output in node.outputs():
            for reader in output.get_target_inputs():
                pair = node.get_type_name(), reader.get_node().get_type_name()
                if pair in _FUSED_WRONGLY and output.get_element_type() == openvino.Type.f32:
                    reader.replace_source_output(opset13.maximum(output, np.float32(-1e30)).output(0))
