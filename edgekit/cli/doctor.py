import json
import logging
from dataclasses import asdict
from pathlib import Path

import click

from edgekit.cli.options import PATH, json_option

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red", "skip": None}


@click.command()
@click.argument("site", type=PATH, required=False)
@click.option("--self-test", is_flag=True, help="Also build engines, decode video and measure speed.")
@click.option("--model", type=PATH, help="Self-test this bundle.  [default: a small one of its own]")
@json_option
def doctor(site: Path | None, self_test: bool, model: Path | None, as_json: bool) -> None:
    """Check this device and the site file SITE, and give the cure for each fault.

    SITE defaults to the installed service's. It is safe beside a running service, but the self-test needs
    that stopped. Exits 1 if a check fails.
    """
    from edgekit.doctor import examine

    # The findings say all that the cameras would log.
    logging.getLogger("edgekit").setLevel(logging.CRITICAL)
    findings = []
    for finding in examine(site, self_test or bool(model), model):
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:4}", fg=_COLOURS[finding.status])
            click.echo(f"{status}  {finding.check}: {finding.detail}")
            if finding.cure:
                click.echo(f"      {finding.cure}")
    ok = all(finding.status != "fail" for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": ok, "checks": [asdict(finding) for finding in findings]}))
    raise SystemExit(0 if ok else 1)
