"""What someone gets who has the wheel and no checkout."""

import os
import re
import subprocess
import sys
from importlib.metadata import Distribution

import pytest

from edgekit.doctor import machine
from tests.helpers import EDGEKIT, TOP

PRINT_UNIT = "from edgekit.install.unit import shipped; print(shipped('edgekit.service'))"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=TOP, check=True
    )
    (wheel,) = folder.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, folder / "site"], check=True)
    return folder / "site"


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


def test_it_holds_every_file_of_the_package_and_the_unit(installed):
    unit = {f"install/systemd/{name}" for name in files(TOP / "systemd")}
    assert files(installed / "edgekit") == files(TOP / "edgekit") | unit
    assert sum(path.stat().st_size for path in installed.rglob("*")) < 30e6


def test_the_base_install_is_only_what_the_doctor_checks(installed):
    required = Distribution.at(next(installed.glob("*.dist-info"))).requires
    base = {re.match(r"[\w-]+", line)[0].lower() for line in required if "extra ==" not in line}
    assert base == {"click", "pygobject", *map(str.lower, machine._LIBRARIES.values())}


@pytest.mark.slow
def test_the_demo_and_the_installer_run_from_it(installed, tmp_path):
    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert run(sys.executable, "-c", "import edgekit; print(edgekit.__file__)").startswith(str(installed))
    assert "/event {" in run(*EDGEKIT, "demo")
    assert "Type=notify" in run(sys.executable, "-c", PRINT_UNIT)
