"""Progress bars, drawn on standard error when that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(title: str, show: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the fraction done and a short note."""
    console = Console(stderr=True)
    with Progress(
        TextColumn(title, markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not (show and console.is_terminal),
    ) as bar:
        task = bar.add_task("", total=1.0)
        yield lambda done, note: bar.update(task, completed=done, description=note)
