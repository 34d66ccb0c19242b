"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
task_option = click.option(
    "--task", type=click.Choice(["segment", "detect", "pose"]), help="[default: from the labels]"
)
backend_option = click.option(
    "--backend", type=click.Choice(["auto", "tensorrt", "cpu"]), default="auto", show_default=True
)


def engine_options(command: Callable[..., Any]) -> Callable[..., Any]:
    precision = click.option(
        "--precision", type=click.Choice(["int8", "float"]), help="[default: int8 if the bundle has it]"
    )
    return precision(backend_option(command))
