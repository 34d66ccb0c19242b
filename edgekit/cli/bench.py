import json
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, backend_option, json_option, table
from edgekit.errors import needs_extra

# The metrics that papers tabulate. --json has them all.
_OF_MASKS = ("miou", "mdice", "aacc", "macc", "mfscore", "mprecision", "mrecall")
_SHOWN = (*_OF_MASKS, "map", "map50", "oks_map", "pck")


@click.command()
@click.argument("bundles", type=PATH, nargs=-1, required=True)
@click.option("--data", type=PATH, help="Score on its test split.  [default: each bundle's held-out frames]")
@click.option("--plot", type=PATH, help="Also draw accuracy against speed into this .png file.")
@backend_option
@json_option
def bench(
    bundles: tuple[Path, ...], data: Path | None, plot: Path | None, backend: Any, as_json: bool
) -> None:
    """Compare BUNDLES, each as INT8 and as float, by accuracy and speed on this machine."""
    from edgekit.bundle import Bundle
    from edgekit.model import load

    if plot:
        if plot.suffix != ".png":
            raise click.BadParameter("give a name that ends in .png", param_hint="--plot")
        with needs_extra("plot"):
            from edgekit.plots import draw_trade_off
    rows: list[dict[str, Any]] = []
    for path, precisions in [(path, Bundle(path).manifest.precisions) for path in bundles]:
        for precision in precisions:
            with closing(load(path, precision, backend)) as model:
                samples = model.held_out(data)
                # The cow paper ranks by mIoU.
                metric = "miou" if model.spec.task == "segment" else model.task.headline
                speed = {"metric": metric, "fps": model.frames_per_second(samples)}
                rows.append(
                    {"bundle": str(path), "size": model.spec.size, **model.evaluate(samples), **speed}
                )
    if plot:
        draw_trade_off(rows, plot)
    click.echo(json.dumps(rows) if as_json else _table(rows))


def _table(rows: list[dict[str, Any]]) -> str:
    keys = [key for key in _SHOWN if any(key in row["metrics"] for row in rows)]
    lines = [["bundle", "input", "engine", "frames", *keys, "fps"]]
    for row in rows:
        scores = [f"{100 * row['metrics'][key]:.2f}" if key in row["metrics"] else "-" for key in keys]
        engine, size = "{precision} {backend}".format(**row["model"]), "{}x{}".format(*row["size"])
        lines.append([row["bundle"], size, engine, str(row["frames"]), *scores, f"{row['fps']:.0f}"])
    return table(lines)
