"""Keeping INT8 right on x86 processors without VNNI.

Their kernels add two products of an unsigned activation and a signed weight in 16 bits, which overflows
unless one factor has only 7. OpenVINO makes signed activations unsigned by adding 128, so they use all 8.
"""

from functools import cache
from typing import Any

import numpy as np

from edgekit.engines.cpu_graph import end_of_pair, moved_inputs, openvino, opset13, rounded_between, source_of


@cache
def overflows() -> bool:
    """Tried on the largest products, since the kernels follow oneDNN's settings as well as the processor."""
    given = opset13.parameter([1, 16, 4, 4], np.float32)
    weights = _dequantised(np.full((16, 16, 1, 1), 127), 1)
    made = opset13.convolution(rounded_between(given, 0, 255), weights, [1, 1], [0, 0], [0, 0], [1, 1])
    compiled = openvino.Core().compile_model(openvino.Model([made], [given]), "CPU")
    return bool(compiled(np.full((1, 16, 4, 4), 255, np.float32))[0].max() < 0.9 * 16 * 127 * 255)


def avoid_overflow(model: Any) -> None:
    """What a ReLU gives has 7 bits, and loses nothing. Any other layer's weights lose their last bit."""
    rounders = [node for node in model.get_ordered_ops() if node.get_type_name() == "FakeQuantize"]
    for node in rounders:
        if source_of(node, 0).get_type_name() == "Relu" and not _is_joined(node):
            top = source_of(node, 2).data.item()
            clamped = opset13.clamp(node.input_value(0), 0, top)
            node.output(0).replace(rounded_between(clamped, 0, top / 127 * 255))
    for node in rounders:
        # The only pairs that are still whole are those of weights.
        last = end_of_pair(node)
        if last and any(_may_overflow(reader.get_node()) for reader in last.output(0).get_target_inputs()):
            step = source_of(node, 2).data / 127
            integers = np.rint(source_of(node, 0).data / step)
            last.output(0).replace(_dequantised(np.rint(integers / 2), 2 * step))


def _is_joined(node: Any) -> bool:
    """OpenVINO rounds again where it joins signed and unsigned values."""
    readers = [reader.get_node() for output in node.outputs() for reader in output.get_target_inputs()]
    return any(each.get_type_name() == "Concat" or _is_joined(each) for each in readers if moved_inputs(each))


def _may_overflow(layer: Any) -> bool:
    if layer.get_type_name() in ("Reshape", "ShapeOf"):  # of a grouped convolution's weights
        # A depthwise kernel adds in 32 bits.
        return bool(layer.get_input_shape(0)[1] > 1)
    return not _is_unsigned(source_of(layer, 0))


def _is_unsigned(node: Any) -> bool:
    if moved := moved_inputs(node):
        return all(_is_unsigned(source_of(node, each.get_index())) for each in moved)
    return node.get_type_name() == "FakeQuantize" and not source_of(node, 1).data.any()


def _dequantised(integers: Any, step: Any) -> Any:
    return opset13.multiply(opset13.convert(integers.astype(np.int8), "f32"), np.float32(step)).output(0)
