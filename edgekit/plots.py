"""Figures that need matplotlib."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from edgekit.files import replacing


def draw_curves(
    epochs: Sequence[float], losses: Sequence[float], scores: Sequence[float], metric: str, path: Path
) -> None:
    figure = Figure(figsize=(9, 3.5))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.15, wspace=0.2)
    titles = {"Training loss": losses, f"Validation {metric} (best {max(scores):.3f})": scores}
    for axes, (title, values) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.plot(epochs, values, ".-")
        axes.set(title=title, xlabel="epoch")
    _save(figure, path)


def draw_trade_off(rows: Sequence[dict[str, Any]], path: Path) -> None:
    """`rows` are those of `edgekit bench --json`."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        point, precision = (row["fps"], 100 * row["metrics"][row["metric"]]), row["model"]["precision"]
        axes.plot(*point, "oC0" if precision == "int8" else "sC1")
        name = f"{Path(row['bundle']).stem} {precision}"
        axes.annotate(name, point, xytext=(0, 7), textcoords="offset points", ha="center", parse_math=False)
    metrics = " or ".join(dict.fromkeys(row["metric"] for row in rows))
    axes.set(
        xlabel=f"Frames a second on {rows[0]['model']['backend']}, with pre-processing",
        ylabel=f"{metrics}, %",
    )
    low, high = axes.get_ylim()
    axes.set(xlim=(0, 1.15 * max(row["fps"] for row in rows)), ylim=(low - 1, high + 1))
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format="png")
