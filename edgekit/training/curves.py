"""The picture of a run's loss and validation score."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from edgekit.files import replacing
from edgekit.tasks.segment import HEADLINE
from edgekit.training.run import Validation, best_of


def draw_curves(history: Sequence[Validation], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.15, wspace=0.2)
    loss, quality = figure.subplots(1, 2)
    epochs = [point.epoch for point in history]
    best = best_of(history, HEADLINE)
    loss.plot(epochs, [point.loss for point in history], ".-")
    loss.set(title="Training loss", xlabel="epoch")
    quality.plot(epochs, [point.metrics[HEADLINE] for point in history], ".-")
    quality.plot(best.epoch, best.metrics[HEADLINE], "o")
    quality.set(title=f"Validation {HEADLINE} (best {best.metrics[HEADLINE]:.3f})", xlabel="epoch")
    with replacing(path) as file:
        figure.savefig(file, format="png")
