import io
import json
import sys
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

import click

from edgekit.cli.options import PATH, json_option

_KINDS = ["udder", "lane", "gait", "pasture", "herd", "alert", "device_alert", "state", "metrics", "accuracy"]
_MOMENT = click.DateTime(
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S.%f%z"]
)


@click.command()
@click.argument("site", type=PATH)
@click.option("-o", "--output", type=PATH, help="[default: standard output]")
@click.option("--kind", type=click.Choice(_KINDS), help="[default: every station's records]")
@click.option("--camera")
@click.option("--animal", help="A tag in any spelling, or a herd number.")
@click.option("--since", type=_MOMENT, metavar="TIME", help="2027-01-31 or 2027-01-31T05:00, in local time.")
@click.option("--until", type=_MOMENT, metavar="TIME", help="The first moment to leave out.")
@click.option("--semicolons", is_flag=True, help="Semicolons and decimal commas, as in much of Europe.")
@click.option("--icar", is_flag=True, help="Print the alerts as ICAR ADE attention events.")
@json_option
def events(
    site: Path,
    output: Path | None,
    kind: str | None,
    camera: str | None,
    animal: str | None,
    since: datetime | None,
    until: datetime | None,
    semicolons: bool,
    icar: bool,
    as_json: bool,
) -> None:
    """Write the stored records as CSV. SITE is a site file or its state_dir."""
    from edgekit.edge.clock import iso
    from edgekit.edge.identity.tags import parse_tag
    from edgekit.edge.site import read_state_dir
    from edgekit.edge.store import STORE_FILE
    from edgekit.edge.store.history import Selection, history
    from edgekit.edge.store.spreadsheet import write_csv
    from edgekit.errors import EdgekitError
    from edgekit.files import replacing

    store = (site if site.is_dir() else read_state_dir(site)) / STORE_FILE
    if output and output.resolve() in (store.resolve(), site.resolve()):
        raise EdgekitError(f"{output}: the records are read from there. Choose another name.")
    with suppress(ValueError):
        animal = animal and parse_tag(animal).id
    first, last = (iso(moment.timestamp()) if moment else None for moment in (since, until))
    with ExitStack() as stack:
        records = stack.enter_context(
            history(store, Selection("alert" if icar else kind, camera, animal, first, last))
        )
        # Excel takes a file without a byte-order mark for the local code page.
        file = io.TextIOWrapper(
            stack.enter_context(replacing(output)) if output else sys.stdout.buffer,
            "utf-8-sig" if output and not (as_json or icar) else "utf-8",
            newline="",
        )
        stack.callback(file.detach)
        if as_json or icar:
            file.write("[")
            for count, record in enumerate(records()):
                file.write(f"{',' if count else ''}\n{json.dumps(record['icar'] if icar else record)}")
            file.write("\n]\n")
        else:
            write_csv(records, file, semicolons)
