import json
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, engine_options, json_option


@click.command("eval")
@click.argument("bundle", type=PATH)
@click.option("--data", type=PATH, help="Labelled frames.  [default: the bundle's own held-out frames]")
@click.option(
    "--split", type=click.Choice(["train", "val", "test", "all"]), default="test", show_default=True
)
@engine_options
@json_option
def evaluate(bundle: Path, data: Path | None, split: str, as_json: bool, **engine: Any) -> None:
    """Score BUNDLE on this machine's engine."""
    from edgekit.model import load

    with closing(load(bundle, **engine)) as model:
        report = model.evaluate(model.held_out(data, split))
    if as_json:
        click.echo(json.dumps(report))
        return
    click.echo(
        f"{bundle}: {report['frames']} {split} frames, {model.engine.precision} on {model.engine.backend}"
    )
    click.echo("\n".join(f"  {name:12}{value:.4f}" for name, value in report["metrics"].items()))
    for name, point in report.get("keypoints", {}).items():
        if point["distance_px"] is not None:
            click.echo(f"  {name:12}pck {point['pck']:.3f}, {point['distance_px']:.1f} px")
