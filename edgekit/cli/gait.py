import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, json_option, table

_POSITIVE = click.FloatRange(1e-3, 1e6)
_SHOWN = ("speed_lengths_s", "stride_ratio", "back_arch_ratio", "head_bob_ratio", "sway_ratio")


@click.command()
@click.argument("tables", nargs=-1, type=PATH)
@click.option("--fps", type=_POSITIVE, help="Frames a second, for measures in seconds.")
@click.option("--px-per-m", type=_POSITIVE, help="The scale, for measures in metres.")
@click.option("--risk", type=PATH, help="A fitted risk.  [default: the cattle risk, on its own skeleton]")
@click.option(
    "--scores", type=PATH, help="Locomotion scores: fit a risk to them, or with no TABLES, merge them."
)
@click.option("--lame-from", type=float, help="The least score that is lame.  [default: the lowest, plus 1]")
@click.option("-o", "--output", type=PATH, help="Where to save the fitted risk.")
@json_option
def gait(
    tables: tuple[Path, ...],
    fps: float | None,
    px_per_m: float | None,
    risk: Path | None,
    scores: Path | None,
    lame_from: float | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Measure the walks in TABLES of keypoints, and give each a lameness risk.

    A table is a plain CSV, a DeepLabCut CSV, a SLEAP file or what `edgekit predict` wrote.
    """
    from edgekit.gait import reports
    from edgekit.gait.scores import read_scores

    if (output or lame_from is not None) and not (tables and scores):
        raise click.UsageError("--output and --lame-from belong to a fit, which needs TABLES and --scores.")
    if risk and scores:
        raise click.UsageError("--risk uses a risk and --scores fits one. Give one of them.")
    result: Any
    if tables and scores:
        result = reports.fit_tables(tables, scores, lame_from, fps, output)
        text = "\n".join(f"{key}: {', '.join(v) if isinstance(v, list) else v}" for key, v in result.items())
    elif scores:
        result = [asdict(verdict) for verdict in read_scores(scores).values()]
        text = _table(result)
    elif tables:
        result = reports.describe_tables(tables, risk, fps, px_per_m)
        text = _table([_summary(walk) for walk in result])
    else:
        raise click.UsageError("Give keypoint tables, or --scores.")
    click.echo(json.dumps(result) if as_json else text)


def _summary(walk: dict[str, Any]) -> dict[str, Any]:
    shown = {name: walk["measures"][name] for name in _SHOWN}
    return {"file": walk["file"], "track": walk["track"], **shown} | {
        name: walk[name] for name in ("lameness_risk", "no_risk_because")
    }


def _table(rows: list[dict[str, Any]]) -> str:
    """Columns that are empty throughout are left out."""
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    cells = [["-" if row[name] is None else str(row[name]) for name in names] for row in rows]
    return table([names, *cells])
