"""Options and output that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from edgekit.choices import Backend, Precision, TaskName


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # GStreamer and JSON hold no other names. An old zip from Windows leaves such accents.
        if re.search("[\udc80-\udcff]", whole := str(Path(value).absolute())):
            self.fail(f"{click.format_filename(whole)} is not a UTF-8 name. Rename it.", param, ctx)
        return super().convert(value, param, ctx)


PATH = _Path(path_type=Path)


class _Pair(click.ParamType):  # type: ignore[type-arg]
    name = "AxB"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        if not (sides := re.fullmatch(r"(\d{1,5})(?:x(\d{1,5}))?", value.lower())):
            self.fail("write it as two numbers, across and then down, such as 320x256", param, ctx)
        return int(sides[1]), int(sides[2] or sides[1])


PAIR = _Pair()

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
task_option = click.option("--task", type=click.Choice(get_args(TaskName)), help="[default: from the labels]")
backend_option = click.option(
    "--backend", type=click.Choice(get_args(Backend)), default="auto", show_default=True
)


def engine_options(command: Callable[..., Any]) -> Callable[..., Any]:
    precision = click.option(
        "--precision",
        type=click.Choice(get_args(Precision)),
        help="[default: on a GPU the fastest that passes, else int8]",
    )
    return precision(backend_option(command))


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
