"""The steps of an export, in order."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import onnx

from edgekit import __version__
from edgekit.arrays import Floats, Size
from edgekit.bundle import BundleWriter, Manifest, Precision, writing_bundle
from edgekit.bundle.manifest import CHECK_INPUTS, FrameSet, Scores, graph_name, reference_name
from edgekit.calibration.effort import Effort
from edgekit.calibration.frames import choose_frames, in_turn
from edgekit.calibration.gate import Gate
from edgekit.calibration.half import fp32_islands, to_half
from edgekit.calibration.lint import lint
from edgekit.calibration.placement import find_layers
from edgekit.calibration.qdq import quantise
from edgekit.calibration.reference import Reference
from edgekit.calibration.search import find_int8
from edgekit.calibration.survey import survey
from edgekit.choices import MAX_DROP
from edgekit.datasets import Label, Sample
from edgekit.datasets.subsets import draw, spread
from edgekit.errors import EdgekitError
from edgekit.export.data import Data, gather
from edgekit.export.description import read_description
from edgekit.export.graph import Adaptation, Graph, load_graph
from edgekit.export.report import render_report, report_path
from edgekit.export.sources import HUB, find_source, hub_source
from edgekit.files import write_file
from edgekit.tasks import Comparison, Task, task_of
from edgekit.tasks.appearance import look_at, usual_ranges
from edgekit.tasks.prepare import Fit, prepare_sample
from edgekit.tasks.scoring import compare_all, drop, drop_interval

log = logging.getLogger(__name__)

_CHECK_FRAMES = _SURVEY_FRAMES = 4
_APPEARANCE_FRAMES = 128
# Of each labelled split. More would narrow the intervals little, and take hours on a large model.
_SCORED_FRAMES = 1024

AnyPath = str | PathLike[str]
# For each precision, one comparison a frame.
Results = dict[Precision, list[Comparison]]


def export_bundle(
    model: AnyPath,
    output: AnyPath | None = None,
    *,
    data: AnyPath | Sequence[AnyPath] | None = None,
    int8: bool = True,
    max_drop: float = MAX_DROP,
    classes: str | Sequence[str] | None = None,
    describe: AnyPath | None = None,
    size: Size | None = None,
    tiles: Size | None = None,
) -> Path:
    """Export a run, an ONNX file, a hub detector or a ready model, and return the bundle's path.

    `data` is one path or several, and defaults to a run's own. INT8 may lose `max_drop` points.
    """
    if not 0 <= max_drop <= 100:
        raise EdgekitError("--max-drop: give points of the score, from 0 to 100.")
    paths = [Path(one) for one in ([data] if isinstance(data, str | PathLike) else data or ())]
    hub = str(model).startswith(HUB)
    source = hub_source(Path(model), paths, size) if hub else find_source(Path(model))
    if not (paths := paths or list(source.data)):
        raise EdgekitError(f"{model}: give --data, the frames to calibrate and check it on.")
    path = Path(output or f"{source.name}.ekb")
    if path.suffix != ".ekb" or path.is_dir():
        raise EdgekitError(f"{path}: a bundle is one file whose name ends in .ekb. Give such a name.")
    if missing := [one for one in paths if not one.exists()]:
        raise EdgekitError(f"{missing[0]}: no such folder or clip. Check --data.")
    classes = classes.split(",") if isinstance(classes, str) else classes or ()
    graph = load_graph(
        source, Adaptation(read_description(Path(describe)) if describe else None, size, classes, tiles)
    )
    frames = gather(paths, graph.spec, strict=not (hub or classes))
    with writing_bundle(path) as writer:
        report = _fill(writer, source.name, graph, frames, max_drop if int8 else None)
    write_file(report_path(path), report.encode())
    return path


def _fill(writer: BundleWriter, name: str, graph: Graph, data: Data, max_drop: float | None) -> str:
    """Write the bundle and return its report. With no `max_drop`, it holds only the float model.

    One session is open at a time, since a large model's takes gigabytes.
    """
    model, spec, task = graph.model, graph.spec, task_of(graph.spec)
    # Frames that calibration never sees come first.
    pool = [one for lists in (data.unseen, data.train) for one in in_turn(draw(each, 256) for each in lists)]
    seen = survey(model, np.stack([prepare_sample(sample, spec)[0] for sample in pool[:_SURVEY_FRAMES]]))
    layers = find_layers(model, seen.shapes)
    effort, islands = (
        Effort.of(sum(layer.multiply_adds for layer in layers)),
        fp32_islands(model, layers, seen.peaks),
    )
    val, test = (spread(split, _SCORED_FRAMES) for split in (data.val, data.test))
    gate = Gate(task, Reference.of(model), val, pool[: effort.agreement_frames], max_drop or 0)
    on_val: Results = {"float": gate.float_val}
    outputs: dict[Precision, list[Floats]] = {"float": gate.expected}
    found, calibrated = None, []
    if max_drop is not None:
        calibrated = choose_frames(data.train, effort.calibration_frames)
        found = find_int8(model, layers, calibrated, gate, effort)
        on_val["int8"], outputs["int8"] = found.verdict.val, found.verdict.outputs

    # Every choice is made by now. An engine that finds nothing must fail its check, so it gets full frames.
    fullest = np.argsort([-task.found(output) for output in gate.expected], kind="stable")[:_CHECK_FRAMES]
    writer.add_array(CHECK_INPUTS, np.stack([gate.inputs[index] for index in fullest]))
    on_test: Results = {}
    for precision in on_val:
        typed = quantise(model, found.layers, found.ranges) if found and precision == "int8" else model
        writer.add(graph_name(precision, "fp16"), _linted(to_half(typed, islands)))
        writer.add(graph_name(precision, "fp32"), content := _linted(typed))
        writer.add_array(
            reference_name(precision), np.stack([outputs[precision][index] for index in fullest])
        )
        del typed
        on_test[precision] = compare_all([Reference(content)], task, test)[0] if test else []
        del content

    if found and test and (lost := 100 * drop(task, *on_test.values())) > gate.max_drop:
        log.warning("INT8 passed the gate, but loses %.2f points on the %d test frames.", lost, len(test))

    select, on_select = (val, on_val) if val else _model_labelled(gate, outputs)
    usual = calibrated or choose_frames(data.train, _APPEARANCE_FRAMES)
    val_scores = _scores(task, on_val, found.verdict.trial.drop_interval if found else None)
    test_scores = _scores(task, on_test)
    manifest = Manifest(
        edgekit=__version__,
        name=name[:200],
        credit=graph.credit,
        spec=spec,
        calibration=found and found.calibration,
        val=val_scores,
        test=test_scores,
        select=_frame_set(task, writer, "select", select, on_select, val_scores),
        report=_frame_set(task, writer, "report", test, on_test, test_scores),
        appearance=usual_ranges(look_at(*prepare_sample(one, spec)) for one in usual[:_APPEARANCE_FRAMES]),
    )
    writer.finish(manifest)
    return render_report(manifest, calibrated, gate, found.verdict if found else None)


def _linted(model: onnx.ModelProto) -> bytes:
    if faults := lint(model):
        raise EdgekitError(
            f"TensorRT would refuse this graph, or run it slowly: {'; '.join(faults[:3])}. "
            "Export it without --int8."
        )
    content: bytes = model.SerializeToString()
    return content


def _model_labelled(gate: Gate, outputs: dict[Precision, list[Floats]]) -> tuple[list[Sample], Results]:
    """The float model's results stand in for labels, so that a device can still check its engines."""
    task, samples = gate.task, []
    results: Results = {precision: [] for precision in outputs}

    def label(index: int, size: Size) -> Label:
        return task.as_label(gate.expected[index], Fit.of(size, task.spec.size))

    for index, (sample, fit) in enumerate(zip(gate.unlabelled, gate.fits, strict=True)):
        samples.append(replace(sample, read_label=partial(label, index)))
        for precision, frames in results.items():
            frames.append(task.compare(outputs[precision][index], fit, label(index, fit.camera)))
    return samples, results


def _scores(task: Task, results: Results, interval: tuple[float, float] | None = None) -> Scores | None:
    """`interval` is that of the drop, if it is known already."""
    if not results["float"]:
        return None
    if "int8" in results:
        interval = interval or drop_interval(task, results["float"], results["int8"])
    metrics = {precision: task.score(frames) for precision, frames in results.items()}
    return Scores(frames=len(results["float"]), metrics=metrics, drop_interval=interval)


def _frame_set(
    task: Task,
    writer: BundleWriter,
    folder: str,
    samples: Sequence[Sample],
    results: Results,
    scores: Scores | None,
) -> FrameSet:
    """`scores` are those of all the `samples`, of which the bundle may keep fewer."""
    kept = writer.add_frames(folder, samples)
    if not scores or len(kept) < len(samples):
        scores = _scores(
            task, {precision: [frames[index] for index in kept] for precision, frames in results.items()}
        )
    return FrameSet(
        frames=list(kept.values()),
        metrics=scores.metrics if scores else {},
        drop_interval=scores and scores.drop_interval,
    )
