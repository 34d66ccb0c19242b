import json
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, json_option
from edgekit.errors import EdgekitError

_SHARE, _CELSIUS = click.FloatRange(0.01, 1), click.FloatRange(-100, 500)


@click.command()
@click.argument("file", type=PATH)
@click.option("-o", "--output", type=PATH, help="Write the grid of °C to this CSV file.")
@click.option("--frame", type=click.IntRange(0), default=0, help="Of a SEQ file, from 0.")
@click.option("--emissivity", type=_SHARE)
@click.option("--distance-m", type=click.FloatRange(0, 10_000))
@click.option("--air-c", type=click.FloatRange(-100, 100))
@click.option("--humidity-percent", type=click.FloatRange(0, 100))
@click.option("--reflected-c", type=_CELSIUS)
@click.option("--window-transmission", type=_SHARE)
@click.option("--window-c", type=_CELSIUS)
@click.option("--kelvin-per-count", type=click.FloatRange(0.001, 1), help="For a TIFF of linear counts.")
@json_option
def thermal(file: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Convert FILE, a FLIR JPEG, SEQ or FFF or a TIFF, to °C. Each parameter defaults to the file's own."""
    from edgekit.files import write_file
    from edgekit.inspection.temperatures import as_csv, read_celsius

    if output and output.suffix.lower() not in (".csv", ".txt"):
        raise EdgekitError(f"{output}: the grid is CSV. Give a name that ends in .csv.")
    celsius, summary = read_celsius(file, **options)
    if output:
        write_file(output, as_csv(celsius))
    if as_json:
        click.echo(json.dumps(summary))
        return
    click.echo("{width}x{height}, from {min_c:.2f} to {max_c:.2f} °C, mean {mean_c:.2f} °C".format(**summary))
    click.echo(", ".join(f"{key} {value:g}" for key, value in summary["parameters"].items()))
