"""`edgekit doctor`. But for the self-test, it only looks, and takes nothing that a running service holds.

Any library may be what is broken, so each is imported inside the check that needs it.
"""

from collections.abc import Iterator
from pathlib import Path

from edgekit.doctor import machine
from edgekit.doctor.findings import Finding, checked, failure
from edgekit.install import SITE, STATE


def examine(path: Path | None, exercise: bool = False, model: Path | None = None) -> Iterator[Finding]:
    """Check this machine, and all that the site file names. With `exercise`, run the self-test too."""
    yield from checked("python", machine.python)
    yield from checked("gstreamer", machine.gstreamer)
    yield from checked("clock", machine.clock)
    site = None
    try:
        if path or SITE.exists():
            from edgekit.edge.site import read_site

            site = read_site(path or SITE)
            yield Finding("site", "ok", f"{path or SITE} is valid")
        else:
            yield Finding("site", "skip", "no site file, so no bundle, camera or broker is checked")
    except Exception as error:
        yield failure("site", error)

    state, backend = (site.state_dir, site.backend) if site else (STATE, "auto")
    running = machine.is_held(state)
    yield from checked("tensorrt", machine.tensorrt, backend)
    yield from checked("cuda", machine.cuda, backend, running)
    yield from checked("permissions", machine.permissions, state if site else None)
    yield from checked("disk", machine.disk, state)
    if site:
        try:
            from edgekit.doctor.equipment import examine_equipment
        except Exception as error:
            yield failure("cameras", error)
        else:
            yield from examine_equipment(site, running)
    if exercise:
        try:
            from edgekit.doctor.self_test import self_test

            yield from self_test(site, model, running)
        except Exception as error:
            yield failure("self-test", error)
