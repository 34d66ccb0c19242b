"""Checking and simplifying a float graph."""

import onnx
import onnxsim
from google.protobuf.message import DecodeError
from pydantic import ValidationError

from edgekit.errors import EdgekitError, explain
from edgekit.export.sources import Source
from edgekit.tasks import task_of
from edgekit.tasks.spec import METADATA_KEY, ModelSpec

# The first opset with FP16 scales in Q/DQ, and one that TensorRT 10.3 reads.
OPSET, IR_VERSION = 19, 9


def load_graph(source: Source) -> tuple[onnx.ModelProto, ModelSpec]:
    """Return the simplified graph, with a unique name on every node, and its spec."""
    try:
        model = onnx.ModelProto.FromString(source.graph)
        if any(tensor.external_data for tensor in model.graph.initializer):
            raise EdgekitError(f"{source.path}: its weights lie in another file. Save it as one file.")
        onnx.checker.check_model(model, full_check=True)
    except (DecodeError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise EdgekitError(f"{source.path}: it is damaged, or not an ONNX file. Export it again.") from error
    spec = _read_spec(model, source)
    try:
        simple: onnx.ModelProto = onnxsim.simplify(onnx.version_converter.convert_version(model, OPSET))[0]
    except RuntimeError as error:
        raise EdgekitError(
            f"{source.path}: cannot convert it ({error}). Export it at opset {OPSET}."
        ) from error
    simple.ir_version = IR_VERSION
    for index, node in enumerate(simple.graph.node):
        node.name = (
            f"{index}:{node.input[1].removesuffix('.weight') if node.op_type == 'Conv' else node.op_type}"
        )
    return simple, spec


def read_metadata(model: onnx.ModelProto, key: str) -> str | None:
    return next((entry.value for entry in model.metadata_props if entry.key == key), None)


def _read_spec(model: onnx.ModelProto, source: Source) -> ModelSpec:
    cure = "Give a run's model.onnx, or see 'Your own ONNX file' in docs/export.md."
    if (text := read_metadata(model, METADATA_KEY)) is None:
        raise EdgekitError(f"{source.path}: it has no '{METADATA_KEY}' metadata to describe it. {cure}")
    try:
        spec = ModelSpec.model_validate_json(text)
    except ValidationError as error:
        raise EdgekitError(f"{source.path}: in its metadata, {explain(error)}. {cure}") from error

    def described(value: onnx.ValueInfoProto) -> tuple[int, ...]:
        """The type, then the sides, with 0 for a free one."""
        return value.type.tensor_type.elem_type, *(
            side.dim_value for side in value.type.tensor_type.shape.dim
        )

    inputs, outputs = (list(map(described, values)) for values in (model.graph.input, model.graph.output))
    if inputs != [(onnx.TensorProto.UINT8, 0, *spec.input_shape)]:
        raise EdgekitError(f"{source.path}: its one input must be uint8 {('N', *spec.input_shape)}. {cure}")
    maps = task_of(spec).maps
    if [(*output[:3], len(output)) for output in outputs] != [(onnx.TensorProto.FLOAT, 0, maps, 5)]:
        raise EdgekitError(f"{source.path}: its one output must be float32 (N, {maps}, h, w). {cure}")
    return spec
