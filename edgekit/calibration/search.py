"""Finding an INT8 graph that passes the accuracy gate. Only training and validation frames come here."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from edgekit.arrays import Bytes
from edgekit.bundle.manifest import Calibration
from edgekit.calibration.placement import Layer, find_layers
from edgekit.calibration.qdq import quantise
from edgekit.calibration.ranges import METHODS, measure
from edgekit.calibration.reference import Reference
from edgekit.datasets import Sample
from edgekit.datasets.subsets import draw
from edgekit.errors import EdgekitError
from edgekit.tasks import Comparison, ModelSpec, Task
from edgekit.tasks.prepare import prepare
from edgekit.tasks.scoring import compare_all, drop, drop_interval

log = logging.getLogger(__name__)

_CALIBRATION_FRAMES = 256
_METHOD_FRAMES = 96
_RANKING_FRAMES = 16
# With less of the arithmetic than this in INT8, a graph is not called INT8.
_MIN_INT8_SHARE = 0.5


@dataclass(frozen=True)
class Quantised:
    model: onnx.ModelProto
    calibration: Calibration
    # One comparison for each validation frame.
    val: list[Comparison]


def find_int8(
    model: onnx.ModelProto,
    task: Task,
    train: Sequence[Sample],
    val: Sequence[Sample],
    float_val: Sequence[Comparison],
    max_drop: float,
) -> Quantised:
    """Quantise every layer, then return the most harmful to float until at most `max_drop` is lost."""
    layers = find_layers(model)
    if not layers:
        raise EdgekitError(
            "The model has no convolution or matrix product to quantise. Export it without --int8."
        )
    frames = draw(train, _CALIBRATION_FRAMES)
    log.info("Calibrating on %d training frames", len(frames))
    tensors = sorted({ranged for layer in layers for _, _, ranged in layer.edges})
    histograms = measure(model, tensors, lambda: _inputs(frames, task.spec))

    # Agreement with the float model needs no labels, and is far less noisy than a score against them.
    unlabelled = [*draw(val, _METHOD_FRAMES), *frames][:_METHOD_FRAMES]
    inputs, reference = list(_inputs(unlabelled, task.spec)), Reference(model)
    expected = [reference(frame[None])[0] for frame in inputs]

    def harm(chosen: Sequence[Layer], ranges: dict[str, float], count: int) -> float:
        run = Reference(quantise(model, chosen, ranges))
        pairs = zip(inputs[:count], expected, strict=False)
        return 1 - float(np.mean([task.agreement(run(frame[None])[0], output) for frame, output in pairs]))

    by_method = {
        name: {tensor: limit(histograms[tensor]) for tensor in tensors} for name, limit in METHODS.items()
    }
    method = min(by_method, key=lambda name: harm(layers, by_method[name], _METHOD_FRAMES))
    ranges = by_method[method]

    total = sum(layer.multiply_adds for layer in layers)
    tried, in_float = [], 0
    while (share := sum(layer.multiply_adds for layer in layers[in_float:]) / total) >= _MIN_INT8_SHARE:
        candidate = quantise(model, layers[in_float:], ranges)
        results = compare_all([Reference(candidate)], task, val)[0]
        lost, agreement = (
            100 * drop(task, float_val, results),
            1 - harm(layers[in_float:], ranges, _METHOD_FRAMES),
        )
        tried.append(f"{lost:.2f} points with {in_float} layers in float")
        log.info("%s ranges: INT8 loses %s; agreement %.3f", method, tried[-1], agreement)
        # A few labels can show a loss by chance, and returning layers to float for it would fit their noise.
        close = agreement >= task.close_agreement
        if lost <= max_drop or (close and 100 * drop_interval(task, float_val, results)[0] <= max_drop):
            calibration = Calibration(
                method=method,
                frames=[sample.name for sample in frames],
                int8_share=share,
                float_layers=[layer.name for layer in layers[:in_float]],
                gate="labels" if lost <= max_drop else "agreement",
                agreement=agreement,
            )
            return Quantised(candidate, calibration, results)
        if not in_float:
            layers.sort(key=lambda layer: -harm([layer], ranges, _RANKING_FRAMES))
        in_float += max(1, in_float // 2)
    raise EdgekitError(
        f"No INT8 graph stays within {max_drop:g} points of the float model's {task.headline} on {len(val)} "
        f"validation frames. With {method} ranges it lost {', '.join(tried)}. "
        "Train for longer, raise --max-drop, or export without --int8."
    )


def _inputs(samples: Sequence[Sample], spec: ModelSpec) -> Iterator[Bytes]:
    return (prepare(sample.load()[0], spec)[0] for sample in samples)
