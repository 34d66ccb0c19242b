"""From a source's ONNX graph to a checked, simplified one that takes frames and gives one task's output."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from pydantic import ValidationError

from edgekit.arrays import Size
from edgekit.calibration.reference import Reference
from edgekit.errors import EdgekitError, explain, needs_extra
from edgekit.export.description import Description, from_ultralytics
from edgekit.export.editing import Editor
from edgekit.export.foreign import keep_classes, wrap_input, wrap_output
from edgekit.export.sources import Source
from edgekit.export.tiles import add_tiles
from edgekit.tasks import task_of
from edgekit.tasks.spec import METADATA_KEY, ModelSpec

# The first opset with FP16 scales in Q/DQ, and one that TensorRT 10.3 reads.
OPSET, IR_VERSION = 19, 9
_UNFIT = {
    "NonMaxSuppression": "it suppresses repeats itself, so export it without nms=True",
    "QuantizeLinear": "it is already quantised, so give the float model",
    **dict.fromkeys(("If", "Loop", "Scan"), "it has control flow, so export it for a fixed size"),
}
_RUN_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)


@dataclass(frozen=True)
class Adaptation:
    """What the user asks of a graph."""

    description: Description | None = None
    size: Size | None = None
    classes: Sequence[str] = ()
    tiles: Size | None = None


@dataclass(frozen=True)
class Graph:
    # Every node has a unique name.
    model: onnx.ModelProto
    spec: ModelSpec
    credit: str | None


def load_graph(source: Source, asked: Adaptation) -> Graph:
    model = _parse(source)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    try:
        spec = _adapt(model, metadata, source, asked)
        _declare_output(model, spec)
        model = _simplified(model)
    except ValidationError as error:
        raise EdgekitError(f"{source.path}: {explain(error)}. See docs/workstation/own-models.md.") from error
    except (ValueError, RuntimeError, onnx.checker.ValidationError, *_RUN_ERRORS) as error:
        raise EdgekitError(
            f"{source.path}: {str(error).strip().rstrip('.')}. See docs/workstation/own-models.md."
        ) from error
    _cast_first(model.graph)
    # Exporters' notes hold paths of the machine that trained.
    model.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    for index, node in enumerate(model.graph.node):
        weighted = node.op_type in ("Conv", "ConvTranspose", "Gemm") and node.input[1].endswith(".weight")
        node.name = f"{index}:{node.input[1].removesuffix('.weight') if weighted else node.op_type}"
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    licence = (
        f"{metadata['author']}, {metadata['license']}" if {"author", "license"} <= metadata.keys() else None
    )
    return Graph(model, spec, metadata.get("credit", licence))


def _parse(source: Source) -> onnx.ModelProto:
    try:
        content = source.read()
        model = onnx.ModelProto.FromString(content)
        if any(tensor.external_data for tensor in model.graph.initializer):
            raise EdgekitError(f"{source.path}: its weights lie in another file. Save it as one file.")
        onnx.checker.check_model(content)
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise EdgekitError(f"{source.path}: it is damaged, or not an ONNX file. Export it again.") from error
    del content
    if unfit := next((_UNFIT[node.op_type] for node in model.graph.node if node.op_type in _UNFIT), None):
        raise EdgekitError(f"{source.path}: {unfit}.")
    try:
        model = onnx.version_converter.convert_version(model, OPSET)
    except RuntimeError as error:
        raise EdgekitError(
            f"{source.path}: cannot convert it ({error}). Export it at opset {OPSET} or lower."
        ) from error
    model.ir_version = IR_VERSION
    return model


def _adapt(model: onnx.ModelProto, metadata: dict[str, str], source: Source, asked: Adaptation) -> ModelSpec:
    editor, description, prototypes = Editor(model), asked.description, None
    if not description and metadata.get("author") == "Ultralytics" and "task" in metadata:
        description = from_ultralytics(metadata, source.path)
    if description:
        spec = wrap_input(editor, description, asked.size)
        names, run = [value.name for value in model.graph.output], Reference.of(model)
        blank = np.zeros((2, *spec.input_shape), np.uint8)
        shapes = {
            name: output.shape[1:] for name, output in zip(names, run.tap(blank[:1], names), strict=True)
        }
        if spec.batched and not _takes_two(run, blank, names[0]):
            editor.take_frames(spec := spec.model_copy(update={"batched": False}))
        spec, prototypes = wrap_output(editor, description, spec, shapes)
    elif METADATA_KEY in metadata:
        spec = ModelSpec.model_validate_json(metadata[METADATA_KEY])
        if asked.size not in (None, spec.size):
            raise ValueError("it takes only {}x{}, so leave out --size".format(*spec.size))
    else:
        raise ValueError("nothing in it says what it takes and gives, so describe it with --describe FILE")
    if asked.classes:
        spec = keep_classes(editor, spec, asked.classes)
    if asked.tiles:
        spec = add_tiles(editor, spec, asked.tiles)
    if prototypes:
        editor.output = editor.op(
            "Concat", *(editor.op("Flatten", part) for part in (editor.output, prototypes)), axis=1
        )
    editor.give_output()
    return spec


def _takes_two(run: Reference, frames: np.ndarray, output: str) -> bool:
    """Many graphs declare a free batch, and have a 1 written into a reshape."""
    try:
        return len(run.tap(frames, [output])[0]) == 2
    except _RUN_ERRORS:
        return False


def _simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    # onnxsim loads torch if it can, for other work than this, and that doubles a small export's memory.
    hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
    try:
        with needs_extra("export"):
            import onnxsim
    finally:
        if hidden:
            del sys.modules["torch"]
    simplified: onnx.ModelProto = onnxsim.simplify(model)[0]
    return simplified


def _cast_first(graph: onnx.GraphProto) -> None:
    """TensorRT allows only a cast on a uint8 input, and exporters also read the batch size there."""
    readers = [node for node in graph.node if graph.input[0].name in node.input]
    if cast := next((node for node in readers if node.op_type == "Cast"), None):
        graph.node.sort(key=lambda node: node.output != cast.output)
        for node in readers:
            if node.op_type == "Shape":
                node.input[0] = cast.output[0]


def _declare_output(model: onnx.ModelProto, spec: ModelSpec) -> None:
    """Run it once, since shape inference cannot follow every graph."""
    output = Reference.of(model)(np.zeros((1, *spec.input_shape), np.uint8))
    if output.dtype != np.float32 or not task_of(spec).fits(output.shape[1:]):
        raise ValueError(f"its output, {output.dtype} {output.shape}, does not fit its classes and keypoints")
    declared = model.graph.output[0]
    shape = "batch" if spec.batched else 1, *output.shape[1:]
    declared.CopyFrom(onnx.helper.make_tensor_value_info(declared.name, onnx.TensorProto.FLOAT, shape))
