import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from edgekit.cli.options import PATH, json_option, task_option
from edgekit.errors import EdgekitError


@click.group()
def data() -> None:
    """Look into a dataset."""


@data.command()
@click.argument("path", metavar="DATA", type=PATH)
@click.option("-o", "--output", type=PATH, help="A folder for a contact sheet and size and position maps.")
@task_option
@json_option
def check(path: Path, output: Path | None, task: Any, as_json: bool) -> None:
    """Count and measure DATA's labels, and find faults and leaks between its splits."""
    from edgekit.datasets import open_dataset
    from edgekit.inspection.report import check_dataset

    logging.getLogger("edgekit.datasets").setLevel(logging.ERROR)  # the report has the faults
    report = check_dataset(open_dataset(path, task), output)
    click.echo(json.dumps(report) if as_json else "\n".join(_lines(report)))
    if unreadable := report["unreadable"]:
        raise EdgekitError(f"{len(unreadable)} frames cannot be read. The first is {unreadable[0]}")


def _lines(report: dict[str, Any]) -> Iterator[str]:
    def counts(key: str) -> str:
        return ", ".join(f"{count} {name}" for name, count in report[key].items())

    yield f"Format      {report['format']}, to {report['task']}"
    yield f"Frames      {counts('frames')}; {report['empty_frames']} with no animal"
    yield f"Sizes       {counts('sizes')}"
    yield f"Labels      {counts('classes')}"
    if report["keypoints"]:
        yield f"Keypoints   {', '.join(report['keypoints'])}"
    for name, values in report["statistics"].items():
        yield f"  {name:14}mean {values['mean']:.3f}, median {values['median']:.3f}"
    for pair, leak in report["leaks"].items():
        held_out, _, seen = pair.split()
        frames = f"of {leak['frames']} {held_out} frames"
        if shared := leak["frames_in_shared_groups"]:
            example = leak["group_examples"][0]
            yield f"Leak        {shared} {frames} share a day, clip or animal with {seen}, such as {example}"
        if twins := leak["near_duplicates"]:
            example = " and ".join(leak["duplicate_examples"][0])
            yield f"Leak        {twins} {frames} have a near-duplicate in {seen}, such as {example}"
    for cause, places in report["faults"].items():
        yield f"Fault       {len(places)} {cause}:"
        yield from (f"  {place}" for place in places[:10])
        if len(places) > 10:
            yield "  (--json lists them all)"
    yield from (f"Unreadable  {message}" for message in report["unreadable"])
