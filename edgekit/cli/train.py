import json
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PAIR, PATH, json_option, table, task_option
from edgekit.errors import EdgekitError, needs_extra


def _list(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if not asked:
        return
    from edgekit.training.catalogue import CATALOGUE

    sources = {None: "none: starts from random", "file": "from its authors, with --weights"}
    rows = [
        [name, entry.task or "any", entry.licence, sources.get(entry.weights, str(entry.weights))]
        for name, entry in CATALOGUE.items()
    ]
    click.echo(table([["model", "task", "licence", "pretrained weights"], *rows]))
    context.exit()


@click.command()
@click.argument("data", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, help="The run's folder.  [default: runs/ and the data's name]")
@task_option
@click.option("--model", metavar="NAME", help="See --list.  [default: lite]")
@click.option("--from", "start", type=PATH, metavar="RUN", help="Go on from a run or a ready model.")
@click.option("--site", type=PATH, multiple=True, help="Add a camera's folder from edgekit labels import.")
@click.option(
    "--list", is_flag=True, is_eager=True, expose_value=False, callback=_list, help="List the models."
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    help="[default: 30 for lite, else the paper's length]",
)
@click.option("--epochs", type=click.IntRange(1), help="Passes over the data; repeatable, unlike --minutes.")
@click.option("--size", type=PAIR, metavar="WxH", help="Input size.  [default: from the data]")
@click.option("--skeleton", metavar="NAME", help="Learn only these keypoints, such as sow-lateral-6.")
@click.option("--backbone", help="For lite, a timm model.  [default: MobileNetV4-small; from scratch, plain]")
@click.option("--weights", type=PATH, help="Pretrained weights on disk.  [default: from the hub]")
@click.option("--from-scratch", is_flag=True, help="Start from random weights, and download nothing.")
@click.option("--batch-size", type=click.IntRange(1), help="For each process.  [default: the model's]")
@click.option("--seed", type=click.IntRange(0))
@json_option
def train(data: Path | None, output: Path | None, from_scratch: bool, as_json: bool, **settings: Any) -> None:
    """Train a model on DATA, by default that of --from. The same command resumes an interrupted run."""
    if not data and not (settings["start"] and output):
        raise EdgekitError("Give DATA, the labelled frames to train on, or else --from RUN and -o.")
    with needs_extra("train"):
        from edgekit.training import start

    output = output or Path("runs") / (data or Path()).resolve().stem
    given = {key: value for key, value in settings.items() if value is not None}
    run = start.train(data, output, pretrained=not from_scratch, **given)
    best, metric = run.best, run.headline
    if as_json:
        click.echo(json.dumps({"run": str(output), "best": best.model_dump()}))
    else:
        click.echo(f"{output}: validation {metric} {best.metrics[metric]:.4f} at epoch {best.epoch:.0f}")
