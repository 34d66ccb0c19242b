"""The steps of an export, in order."""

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
from edgekit.datasets.subsets import spread
from edgekit.errors import EdgekitError
from edgekit.export.graph import load_graph, read_metadata
from edgekit.export.sources import find_source
from edgekit.tasks import Comparison, Task, task_of
from edgekit.tasks.prepare import prepare
from edgekit.tasks.scoring import compare_all, drop_interval

_CHECK_FRAMES, _CHECK_CANDIDATES = 4, 32

# For each precision, one comparison a frame.
Results = dict[Precision, list[Comparison]]


def export_bundle(
    model: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    data: str | PathLike[str] | None = None,
    int8: bool = True,
    max_drop: float = 0.5,
) -> Path:
    """Export a run, an ONNX file or a ready model, and return the bundle's path.

    `data` defaults to a run's own. INT8 may lose `max_drop` points on the validation split.
    """
    source = find_source(Path(model))
    path = Path(output or f"{source.name}.ekb")
    if path.suffix != ".ekb" or path.is_dir():
        raise EdgekitError(f"{path}: a bundle is one file whose name ends in .ekb. Give such a name.")
    graph, spec = load_graph(source)
    if (root := data or source.data) is None:
        raise EdgekitError(f"{model}: give --data, the labelled frames to calibrate and score it on.")
    dataset = open_dataset(Path(root), spec.task)
    dataset.check_fits(spec.classes, spec.keypoints)
    task, val, test = task_of(spec), dataset.split("val"), dataset.split("test")

    graphs = {"float": graph}
    runs: dict[Precision, Reference] = {"float": Reference(graph)}
    on_val: Results = {"float": compare_all([runs["float"]], task, val)[0]}
    calibration = None
    if int8:
        found = find_int8(graph, task, dataset.split("train"), val, on_val["float"], max_drop)
        graphs["int8"], runs["int8"] = found.model, Reference(found.model)
        on_val["int8"], calibration = found.val, found.calibration
    # Every choice is made by now.
    on_test = dict(zip(runs, compare_all(list(runs.values()), task, test), strict=True))

    writer = BundleWriter()
    # The frames with the most in them: an engine that finds nothing must fail its check.
    candidates = [prepare(sample.load()[0], spec)[0] for sample in spread(val, _CHECK_CANDIDATES)]
    candidates.sort(key=lambda pixels: -task.found(runs["float"](pixels[None])[0]))
    inputs = np.stack(candidates[:_CHECK_FRAMES])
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
        val=_scores(task, on_val),
        test=_scores(task, on_test),
        select=_frame_set(task, writer, "select", val, on_val),
        report=_frame_set(task, writer, "report", test, on_test),
    )
    writer.write(path, manifest)
    return path


def _scores(task: Task, results: Results) -> Scores:
    return Scores(
        frames=len(results["float"]),
        metrics={precision: task.score(frames) for precision, frames in results.items()},
        drop_interval=drop_interval(task, results["float"], results["int8"]) if "int8" in results else None,
    )


def _frame_set(
    task: Task, writer: BundleWriter, folder: str, samples: Sequence[Sample], results: Results
) -> FrameSet:
    kept = writer.add_frames(folder, samples)
    metrics = {
        precision: task.score([frames[index] for index in kept]) for precision, frames in results.items()
    }
    return FrameSet(frames=list(kept.values()), metrics=metrics)
