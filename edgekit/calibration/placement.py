"""Where Q/DQ pairs go, by TensorRT's fusion rules."""

import math
from collections import Counter
from dataclasses import dataclass, field

import onnx


@dataclass
class Layer:
    """A weighted node, and the activations that must be INT8 for it to run as one INT8 kernel."""

    name: str
    # The weight's output-channel axis.
    axis: int
    multiply_adds: int
    # Each is a node's name, the index of its input, and the tensor whose range that input takes.
    edges: list[tuple[str, int, str]] = field(default_factory=list)


def find_layers(model: onnx.ModelProto) -> list[Layer]:
    """The graph's nodes must have unique names."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    weights = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    shapes = {
        value.name: [side.dim_value or 1 for side in value.type.tensor_type.shape.dim]
        for value in (*graph.value_info, *graph.output)
    }
    producers = {output: node for node in graph.node for output in node.output}
    uses = Counter(name for node in graph.node for name in node.input)

    def edges_into(node: onnx.NodeProto, index: int) -> list[tuple[str, int, str]]:
        """Quantise before the nodes that only move values too, at the same scale, so that they move bytes."""
        tensor = node.input[index]
        edges = [(node.name, index, tensor)]
        source = producers.get(tensor)
        if source is not None and _only_moves_values(source) and uses[tensor] == 1:
            edges += edges_into(source, 0)
        return [(name, at, edges[-1][2]) for name, at, _ in edges]

    layers: dict[str, Layer] = {}
    for node in graph.node:
        if (axis := _weight_axis(node, weights)) is not None:
            kernel = weights[node.input[1]]
            # A transposed convolution spreads each input; the others gather each output.
            tensor, spread = (node.input[0], 0) if node.op_type == "ConvTranspose" else (node.output[0], axis)
            multiply_adds = math.prod(shapes.get(tensor, ())) * math.prod(kernel) // kernel[spread]
            layers[node.output[0]] = Layer(node.name, axis, multiply_adds, edges_into(node, 0))
        elif node.op_type == "Add" and not weights.keys() & node.input:
            # A residual sum fuses into its convolution when only the other input is quantised.
            fused = [index for index, name in enumerate(node.input) if name in layers and uses[name] == 1]
            if fused:
                layers[node.input[fused[0]]].edges += edges_into(node, 1 - fused[0])
    return list(layers.values())


def _weight_axis(node: onnx.NodeProto, weights: dict[str, list[int]]) -> int | None:
    if len(node.input) < 2 or node.input[1] not in weights or node.input[0] in weights:
        return None
    if node.op_type == "Gemm":
        return 0 if _attribute(node, "transB", 0) else 1
    if node.op_type == "MatMul" and len(weights[node.input[1]]) == 2:
        return 1
    return {"Conv": 0, "ConvTranspose": 1}.get(node.op_type)


def _only_moves_values(node: onnx.NodeProto) -> bool:
    nearest = node.op_type == "Resize" and _attribute(node, "mode", b"nearest") == b"nearest"
    return nearest or node.op_type == "MaxPool"


def _attribute(node: onnx.NodeProto, name: str, default: object) -> object:
    return next(
        (onnx.helper.get_attribute_value(item) for item in node.attribute if item.name == name), default
    )
