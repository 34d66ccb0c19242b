import json
from pathlib import Path
from typing import Any

import click

from edgekit.choices import MAX_DROP
from edgekit.cli.options import PAIR, PATH, json_option
from edgekit.errors import EdgekitError, needs_extra


@click.command()
@click.argument("model", type=PATH, required=False)
@click.option("--int8", is_flag=True, help="Quantise. Without it the bundle holds only the float model.")
@click.option(
    "--data",
    type=PATH,
    multiple=True,
    help="A dataset, a folder or a clip; may be repeated.  [default: a run's own]",
)
@click.option("-o", "--output", type=PATH, help="The bundle; with no MODEL, a folder.  [default: NAME.ekb]")
@click.option(
    "--max-drop",
    type=click.FloatRange(0),
    default=MAX_DROP,
    show_default=True,
    help="Points of the validation score that INT8 may lose.",
)
@click.option("--classes", metavar="A,B=NEW", help="Keep only these classes, and perhaps rename them.")
@click.option("--describe", type=PATH, help="A YAML file that says what an ONNX file takes and gives.")
@click.option("--size", type=PAIR, metavar="WxH", help="Input size, for a model that takes any.")
@click.option("--tiles", type=PAIR, metavar="AxD", help="Look at a frame in tiles, across and down.")
@json_option
def export(model: Path | None, output: Path | None, as_json: bool, **settings: Any) -> None:
    """Make a bundle from MODEL: a run, an ONNX file, hf:NAME or a ready model's name.

    With no MODEL, export every run under runs/.
    """
    with needs_extra("export"):
        from edgekit.export.pipeline import export_bundle
    from edgekit.training.run import RUN_FILE

    if model is not None:
        summary = _summarise(export_bundle(model, output, **settings))
        click.echo(json.dumps(summary) if as_json else _as_text(summary))
        return

    runs = [path.parent for path in sorted(Path("runs").glob(f"*/{RUN_FILE}"))]
    if not runs:
        raise EdgekitError(
            "runs/: no run here. Train one, or name a model: edgekit export udder --int8 --data DIR"
        )
    if output and output.suffix == ".ekb":
        raise EdgekitError(
            f"{output}: with no MODEL, -o is a folder for all the bundles. Name the model too."
        )
    summaries, failures = [], []
    for run in runs:
        try:
            summaries.append(
                _summarise(export_bundle(run, (output or Path()) / f"{run.name}.ekb", **settings))
            )
        except EdgekitError as error:
            failures.append(f"{run}: {error}")
    click.echo(json.dumps(summaries) if as_json else "\n".join(map(_as_text, summaries)))
    if failures:
        raise EdgekitError("\n".join(failures))


def _summarise(path: Path) -> dict[str, Any]:
    """Loading the bundle builds and checks this machine's engine."""
    from contextlib import closing

    from edgekit.export.report import report_path
    from edgekit.model import load

    with closing(load(path)) as model:
        manifest = model.bundle.manifest
        return {
            "bundle": str(path),
            "report": str(report_path(path)),
            "model": model.describe(),
            "metric": model.task.headline,
            "verdict": manifest.calibration and manifest.calibration.verdict,
            **manifest.model_dump(include={"val", "test", "calibration"}),
        }


def _as_text(summary: dict[str, Any]) -> str:
    metric = summary["metric"]
    lines = ["{bundle}: checked as {precision} on {backend}".format(**summary, **summary["model"])]
    if calibration := summary["calibration"]:
        lines.append("  {int8_share:.1%} of the multiply-adds in INT8, {method} ranges".format(**calibration))
        lines.append(f"  The limit was {calibration['max_drop']:g} points. {summary['verdict']}")
    for split in filter(summary.get, ("val", "test")):
        scores = summary[split]
        values = {precision: metrics[metric] for precision, metrics in scores["metrics"].items()}
        line = f"  {split:4} {scores['frames']:4} frames, {metric}: float {values['float']:.4f}"
        if calibration:
            low, high = (100 * bound for bound in scores["drop_interval"])
            drop = 100 * (values["float"] - values["int8"])
            line += f", int8 {values['int8']:.4f}; loses {drop:.2f} points (95%: {low:.2f} to {high:.2f})"
        lines.append(line)
    return "\n".join([*lines, f"  report: {summary['report']}"])
