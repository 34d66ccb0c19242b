import json
import re
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, json_option, task_option
from edgekit.errors import needs_extra


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d+)(?:x(\d+))?", text.lower())):
        raise click.BadParameter("write it as WIDTHxHEIGHT, such as 320x256")
    return int(sides[1]), int(sides[2] or sides[1])


@click.command()
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, help="The run's folder.  [default: runs/ and the data's name]")
@task_option
@click.option("--model", type=click.Choice(["lite"]), default="lite", show_default=True)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Time to train.  [default: 30]")
@click.option("--epochs", type=click.IntRange(1), help="Passes over the data; repeatable, unlike --minutes.")
@click.option("--size", callback=_size, metavar="WxH", help="Input size.  [default: from the data]")
@click.option("--backbone", help="A timm model.  [default: MobileNetV4-small]")
@click.option("--from-scratch", is_flag=True, help="Start from random weights, and download nothing.")
@click.option("--batch-size", type=click.IntRange(2), default=24, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@json_option
def train(data: Path, output: Path | None, from_scratch: bool, as_json: bool, **settings: Any) -> None:
    """Train a model on DATA. The same command resumes an interrupted run."""
    with needs_extra("train"):
        from edgekit.training import loop

    output = output or Path("runs") / data.resolve().stem
    given = {key: value for key, value in settings.items() if value is not None}
    run = loop.train(data, output, pretrained=not from_scratch, **given)
    best, metric = run.best, run.headline
    if as_json:
        click.echo(json.dumps({"run": str(output), "best": best.model_dump()}))
    else:
        click.echo(f"{output}: validation {metric} {best.metrics[metric]:.4f} at epoch {best.epoch:.0f}")
