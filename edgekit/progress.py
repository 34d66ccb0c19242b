"""Progress bars, drawn on standard error when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

_STEPS = 1000


@contextmanager
def progress_bar(title: str, show: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the fraction done and a short note."""
    hidden = not (show and sys.stderr.isatty())
    bar: Any = click.progressbar(
        length=_STEPS,
        label=title,
        hidden=hidden,
        item_show_func=lambda note: note,
        file=sys.stderr,
        width=24,
        update_min_steps=0,
    )
    with bar:
        yield lambda done, note: bar.update(max(0, round(done * _STEPS) - bar.pos), note)
