import json
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, json_option


@click.command("eval")
@click.argument("bundle", type=PATH)
@click.option("--data", type=PATH, help="Labelled frames.  [default: the bundle's own held-out frames]")
@click.option(
    "--split", type=click.Choice(["train", "val", "test", "all"]), default="test", show_default=True
)
@click.option(
    "--precision", type=click.Choice(["int8", "float"]), help="[default: int8 if the bundle has it]"
)
@click.option("--backend", type=click.Choice(["auto", "tensorrt", "cpu"]), default="auto", show_default=True)
@json_option
def evaluate(bundle: Path, data: Path | None, split: str, as_json: bool, **engine: Any) -> None:
    """Score BUNDLE on this machine's engine."""
    from edgekit.datasets import open_dataset
    from edgekit.model import load

    if data is None and split not in ("val", "test"):
        raise click.UsageError(f"--split {split} needs --data: a bundle holds only val and test frames.")
    dataset = open_dataset(data) if data else None
    with closing(load(bundle, **engine)) as model:
        manifest = model.bundle.manifest
        if dataset:
            dataset.check_classes(model.spec.classes)
            samples = dataset.split(split)
        else:
            samples = model.bundle.samples(manifest.report if split == "test" else manifest.select)
        metrics = model.evaluate(samples)
    if as_json:
        click.echo(json.dumps({"frames": len(samples), "metrics": metrics, "model": model.describe()}))
    else:
        click.echo(
            f"{bundle}: {len(samples)} {split} frames, {model.engine.precision} on {model.engine.backend}"
        )
        click.echo("\n".join(f"  {name:9}{value:.4f}" for name, value in metrics.items()))
