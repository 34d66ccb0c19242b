"""What the commands say of the library without loading it."""

import subprocess
import sys
from typing import get_args

from edgekit.cli import events, simulate
from edgekit.demo.farm import SCENES
from edgekit.edge import messages
from edgekit.edge.stations import StationSettings


def choices(command, name):
    return set(next(option for option in command.params if option.name == name).type.choices)


def test_the_listed_cameras_and_kinds_are_the_librarys():
    assert choices(simulate.simulate, "cameras") == set(SCENES)
    types = [*get_args(get_args(StationSettings)[0]), *messages.Message.__subclasses__()]
    kinds = {kind for each in types for kind in get_args(each.model_fields["kind"].annotation)}
    assert choices(events.events, "kind") == kinds | {"herd"}


def test_parsing_a_command_loads_nothing_heavy():
    """The doctor has to start where these are broken."""
    script = "import sys, edgekit.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "cv2", "pydantic", "gi"} & set(loaded)
