"""The commands: parse, call, print. Heavy imports happen inside a command."""

import logging
import signal
import sys
from typing import Any

import click

from edgekit import __version__
from edgekit.cli import (
    bench,
    data,
    demo,
    doctor,
    evaluate,
    events,
    export,
    gait,
    health,
    install,
    labels,
    model,
    predict,
    run,
    schemas,
    simulate,
    thermal,
    train,
)
from edgekit.errors import EdgekitError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except EdgekitError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from error


@click.group(
    cls=_Commands,
    commands=[
        *(data.data, train.train, export.export, evaluate.evaluate, bench.bench, predict.predict),
        *(run.run, install.install, doctor.doctor, model.model, events.events, labels.labels, health.health),
        *(gait.gait, thermal.thermal, schemas.schemas, simulate.simulate, demo.demo),
    ],
)
@click.version_option(__version__)
def main() -> None:
    """INT8 livestock vision, from labelled frames to MQTT records."""
    log = logging.getLogger("edgekit")
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    # Unwind on SIGTERM as on Ctrl-C, so that no part-written file stays.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


class _Handler(logging.Handler):
    """On a terminal, it first clears the line, which may hold a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.title()}: " if record.levelno > logging.INFO else ""
        click.echo("\r\033[K" * sys.stderr.isatty() + level + self.format(record), err=True)
