"""The steps of an export, in order."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from edgekit import __version__
from edgekit.bundle import BundleWriter, Manifest, Precision
from edgekit.bundle.manifest import CHECK_INPUTS, FrameSet, Scores, graph_name, reference_name
from edgekit.calibration.half import to_half
from edgekit.calibration.reference import Reference
from edgekit.calibration.search import find_int8
from edgekit.datasets import Sample, open_dataset
from edgekit.errors import EdgekitError
from edgekit.export.graph import load_graph, read_metadata
from edgekit.export.sources import find_source
from edgekit.tasks.prepare import prepare
from edgekit.tasks.scoring import compare_all, drop_interval
from edgekit.tasks.segment import HEADLINE, Confusion, score

log = logging.getLogger(__name__)

_CHECK_FRAMES = 4

# For each precision, one comparison a frame.
Results = dict[Precision, list[Confusion]]


def export_bundle(
    model: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    data: str | PathLike[str] | None = None,
    int8: bool = True,
    max_drop: float = 0.5,
) -> Path:
    """Export a run, an ONNX file or a ready model, and return the bundle's path.

    `data` defaults to a run's own. INT8 may lose `max_drop` points of IoU on the validation split.
    """
    source = find_source(Path(model))
    path = Path(output or f"{source.name}.ekb")
    if path.suffix != ".ekb" or path.is_dir():
        raise EdgekitError(f"{path}: a bundle is one file whose name ends in .ekb. Give such a name.")
    graph, spec = load_graph(source)
    if (root := data or source.data) is None:
        raise EdgekitError(f"{model}: give --data, the labelled frames to calibrate and score it on.")
    dataset = open_dataset(Path(root))
    dataset.check_classes(spec.classes)
    val, test = dataset.split("val"), dataset.split("test")

    graphs = {"float": graph}
    runs: dict[Precision, Reference] = {"float": Reference(graph)}
    on_val: Results = {"float": compare_all([runs["float"]], spec, val)[0]}
    calibration = None
    if int8:
        found = find_int8(
            graph, spec, dataset.split("train"), val, score(on_val["float"])[HEADLINE], max_drop
        )
        graphs["int8"], runs["int8"] = found.model, Reference(found.model)
        on_val["int8"], calibration = found.val, found.calibration
    # Every choice is made by now.
    on_test = dict(zip(runs, compare_all(list(runs.values()), spec, test), strict=True))

    writer = BundleWriter()
    # Frames with the most foreground found: an engine that finds nothing must fail its check.
    fullest = np.argsort([-frame[:, 1:].sum() for frame in on_val["float"]], kind="stable")[:_CHECK_FRAMES]
    inputs = np.stack([prepare(val[index].load()[0], spec)[0] for index in fullest])
    writer.add_array(CHECK_INPUTS, inputs)
    for precision, run in runs.items():
        writer.members[graph_name(precision, "fp32")] = graphs[precision].SerializeToString()
        writer.members[graph_name(precision, "fp16")] = to_half(graphs[precision]).SerializeToString()
        writer.add_array(reference_name(precision), run(inputs))
    manifest = Manifest(
        edgekit=__version__,
        name=source.name[:200],
        credit=read_metadata(graph, "credit"),
        spec=spec,
        calibration=calibration,
        val=_scores(on_val),
        test=_scores(on_test),
        select=_frame_set(writer, "select", val, on_val),
        report=_frame_set(writer, "report", test, on_test),
    )
    writer.write(path, manifest)
    return path


def _scores(results: Results) -> Scores:
    return Scores(
        frames=len(results["float"]),
        metrics={precision: score(frames) for precision, frames in results.items()},
        drop_interval=drop_interval(results["float"], results["int8"]) if "int8" in results else None,
    )


def _frame_set(writer: BundleWriter, folder: str, samples: Sequence[Sample], results: Results) -> FrameSet:
    kept = writer.add_frames(folder, samples)
    metrics = {precision: score([frames[index] for index in kept]) for precision, frames in results.items()}
    return FrameSet(frames=list(kept.values()), metrics=metrics)
