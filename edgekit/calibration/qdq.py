"""Writing Q/DQ nodes in the one form that TensorRT takes: signed, symmetric, with float biases."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from edgekit.arrays import Floats
from edgekit.calibration.placement import Layer


def quantise(
    source: onnx.ModelProto, layers: Sequence[Layer], ranges: Mapping[str, float]
) -> onnx.ModelProto:
    """A copy of the graph with `layers` in INT8. `ranges` holds each activation's largest magnitude."""
    model = onnx.ModelProto.FromString(source.SerializeToString())
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    by_name = {layer.name: layer for layer in layers}
    edges = {(node, index): ranged for layer in layers for node, index, ranged in layer.edges}
    nodes: list[onnx.NodeProto] = []

    def add_constant(name: str, value: Any) -> str:
        constants[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def through_int8(tensor: str, scale: Floats, **axis: Any) -> str:
        """One pair a tensor, shared by all its readers."""
        if f"{tensor}.scale" not in constants:
            scaling = [
                add_constant(f"{tensor}.scale", scale),
                add_constant(f"{tensor}.zero", np.zeros(scale.shape, np.int8)),
            ]
            steps = (
                ("QuantizeLinear", tensor, f"{tensor}.q"),
                ("DequantizeLinear", f"{tensor}.q", f"{tensor}.dq"),
            )
            nodes.extend(
                helper.make_node(op, [given, *scaling], [made], made, **axis) for op, given, made in steps
            )
        return f"{tensor}.dq"

    for node in graph.node:
        for index, tensor in enumerate(node.input):
            if (ranged := edges.get((node.name, index))) is not None:
                node.input[index] = through_int8(tensor, _scale(ranges[ranged]))
        if layer := by_name.get(node.name):
            weight = numpy_helper.to_array(constants[node.input[1]])
            others = tuple(axis for axis in range(weight.ndim) if axis != layer.axis)
            scale = _scale(np.abs(weight).max(axis=others, keepdims=True))
            # On the grid already, so that the FP16-typed copy rounds to the same integers.
            snapped = add_constant(f"{node.name}.weight", np.clip(np.rint(weight / scale), -127, 127) * scale)
            node.input[1] = through_int8(snapped, scale.ravel(), axis=layer.axis)
        nodes.append(node)

    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in constants.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return model


def _scale(magnitude: ArrayLike) -> Floats:
    """A normal FP16 number, so that both typings of the graph share it and none rounds it to zero."""
    limits = np.finfo(np.float16)
    scale = np.clip(np.asarray(magnitude) / 127, float(limits.tiny), float(limits.max))
    return np.asarray(scale.astype(np.float16), np.float32)
