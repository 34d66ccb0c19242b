"""The FP16-typed copy of a graph, for TensorRT versions that run a graph exactly as it is typed."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Inputs that ONNX defines as float32, whatever the type of the data.
_ALWAYS_FP32 = {"Resize": (1, 2)}


def to_half(source: onnx.ModelProto) -> onnx.ModelProto:
    """Retype every float tensor as FP16. The uint8 input and the float32 output stay as they are."""
    model = onnx.ModelProto.FromString(source.SerializeToString())
    graph = model.graph
    kept = {
        name
        for node in graph.node
        for at, name in enumerate(node.input)
        if at in _ALWAYS_FP32.get(node.op_type, ())
    }
    constants = [item.t for node in graph.node for item in node.attribute if item.HasField("t")]
    largest = float(np.finfo(np.float16).max)
    for tensor in (*graph.initializer, *constants):
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in kept:
            values = np.clip(numpy_helper.to_array(tensor), -largest, largest).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(values), tensor.name))

    output = graph.output[0].name
    for node in graph.node:
        for item in node.attribute:
            if node.op_type == "Cast" and item.name == "to" and item.i == TensorProto.FLOAT:
                item.i = TensorProto.FLOAT16
        for names in (node.input, node.output):
            names[:] = [f"{output}.half" if name == output else name for name in names]
    graph.node.append(
        helper.make_node("Cast", [f"{output}.half"], [output], f"{output}.cast", to=TensorProto.FLOAT)
    )
    graph.ClearField("value_info")
    return model
