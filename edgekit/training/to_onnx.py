"""A run's best weights as an ONNX graph."""

import logging
import warnings
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from edgekit.errors import EdgekitError
from edgekit.tasks.spec import METADATA_KEY
from edgekit.training.lite import Lite
from edgekit.training.run import BEST_WEIGHTS, Recipe


def to_onnx(folder: Path, recipe: Recipe) -> bytes:
    """The graph takes uint8 frames, with a free batch size, and carries its spec as metadata."""
    net = Lite(recipe.spec, recipe.backbone, pretrained=False).eval()
    path = folder / BEST_WEIGHTS
    try:
        net.load_state_dict(safetensors.torch.load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = "it is damaged" if path.exists() else "the run has saved no weights yet"
        raise EdgekitError(f"{path}: {cause}. Run edgekit train again.") from error
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            net,
            (torch.zeros(2, *recipe.spec.input_shape, dtype=torch.uint8),),
            input_names=["frames"],
            output_names=["logits"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    model.metadata_props.add(key=METADATA_KEY, value=recipe.spec.model_dump_json())
    content: bytes = model.SerializeToString()
    return content
