import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from edgekit import EdgekitError
from edgekit.edge.group import Group
from edgekit.edge.ledger import Ledger
from edgekit.edge.service import Service
from edgekit.edge.site import read_site
from edgekit.edge.updates.slots import Slot
from edgekit.install.unit import render, shipped
from tests.helpers import TOP, altered, edgekit, live, refusal, wait_for, write_site

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def files(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir())


def analyze(*arguments):
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def site(tmp_path, bundle):
    (tmp_path / "barn 100% $x").mkdir()
    return write_site(tmp_path / "barn 100% $x", bundle, {"a": live(5)}, state_dir="/var/lib/edgekit")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def test_the_shipped_and_the_written_unit_are_valid_and_hardened(tmp_path, site, root):
    steps = json.loads(edgekit("install", site, "--root", root, "--dry-run", "--json").stdout)["steps"]
    assert files(root) == []
    (written,) = [step["content"] for step in steps if "ExecStart=" in (step["content"] or "")]
    assert f'ExecStart="{sys.executable}" -m edgekit run "{tmp_path}/barn 100%% $$x/site.yaml"\n' in written
    (tmp_path / "edgekit.service").write_text(written)
    for unit in (TOP / "systemd/edgekit.service", tmp_path / "edgekit.service"):
        analyze("verify", "--recursive-errors=no", unit)
        analyze("security", "--offline=true", "--threshold=30", unit)


def test_of_a_home_the_service_is_shown_only_what_it_needs():
    needed = map(Path, ("/home/ann/venv", "/home/ann/venv/lib/edgekit", "/home/ann/a.ekb", "/usr"))
    lines = render(shipped("edgekit.service"), Path("/etc/a.yaml"), needed).splitlines()
    assert [line for line in lines if line.startswith("Bind")] == [
        'BindReadOnlyPaths="-/home/ann/a.ekb"',
        'BindReadOnlyPaths="-/home/ann/venv"',
    ]
    with pytest.raises(EdgekitError, match="cannot hold this path"):
        render("", Path("/etc/a\nUser=root"), [])


@as_root
def test_install_twice_and_uninstall_in_a_scratch_root(site, root):
    for _ in range(2):
        edgekit("install", site, "--root", root)
    assert (root / "etc/systemd/system/multi-user.target.wants/edgekit.service").is_symlink()
    groups = (root / "etc/group").read_text().splitlines()
    assert {line.split(":")[0] for line in groups if line.endswith(":edgekit")} == {
        "video",
        "render",
        "dialout",
    }
    edgekit("install", "--uninstall", "--root", root)
    assert [name for name in files(root) if "edgekit" in name] == []
    assert "Nothing was changed" in edgekit("install", "--uninstall", "--root", root).stdout


def test_a_site_that_could_not_run_changes_nothing(tmp_path, bundle, root):
    for model, state_dir, cause in [
        (bundle, "state", "Set state_dir"),
        ("a.ekb", "/var/lib/edgekit", "no such file"),
    ]:
        site = write_site(tmp_path, model, {"a": live(5)}, state_dir=state_dir)
        assert cause in refusal("install", site, "--root", root)
    assert files(root) == []


def test_systemd_hears_of_a_slow_start_and_only_of_real_progress(tmp_path, bundle, monkeypatch):
    heard, running, open_model = [], threading.Event(), Slot.open
    running.set()

    def slowly(*arguments):
        wait_for(lambda: count("EXTEND_TIMEOUT_USEC=") > 1)
        return open_model(*arguments)

    def count(word):
        with suppress(BlockingIOError):
            while True:
                heard.append(listener.recv(1024, socket.MSG_DONTWAIT).decode())
        return sum(word in message for message in heard)

    def stall(owner, name):
        """Hold up the thread that calls this method, and show that the pings stop and start again."""
        method, entered = getattr(owner, name), threading.Event()
        running.clear()
        monkeypatch.setattr(owner, name, lambda *given: (entered.set(), running.wait(), method(*given))[2])
        assert entered.wait(30)
        time.sleep(1)
        before = count("WATCHDOG=1")
        time.sleep(2)
        assert count("WATCHDOG=1") == before
        running.set()
        wait_for(lambda: count("WATCHDOG=1") > before + 1)
        monkeypatch.setattr(owner, name, method)

    site = read_site(write_site(tmp_path, bundle, {"a": live(5)}, monitor={"metrics_every_s": 0.2}))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0edgekit-test-{os.getpid()}")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@edgekit-test-{os.getpid()}")
        monkeypatch.setattr(Slot, "open", slowly)
        with Service.open(site) as service:
            assert not count("READY=1")
            thread = threading.Thread(target=service.run)
            thread.start()
            try:
                wait_for(lambda: count("READY=1") and count("WATCHDOG=1"))
                stall(Ledger, "commit")
                stall(Group, "serve")
            finally:
                running.set()
                service.stop()
                thread.join()
        assert count("STOPPING=1")


_UNDER_SYSTEMD = """
python=$0 site=$1 update=$2
show() { systemctl show edgekit --value -p $1; }
mkdir /etc/systemd/system/edgekit.service.d
cat > /etc/systemd/system/edgekit.service.d/test.conf <<END
[Service]
WatchdogSec=8
RestartSec=0
StandardError=append:$PWD/log
ExecStopPost=sh -c 'echo "ended by \\$SERVICE_RESULT" >&2'
END
chmod 600 "$site"
if $python -m edgekit install "$site"; then exit 1; fi
chmod 644 "$site"
$python -m edgekit install "$site"
first=$(show MainPID)
grep -E '^(Seccomp|NoNewPrivs|CapEff):' /proc/$first/status
stat -c %U /proc/$first
grep ^Groups: /proc/$first/status | tr -cs 0-9 ' ' | xargs getent group | cut -d: -f1
$python -m edgekit model add --site "$site" --force "$update"
echo "not the service's: $(find /var/lib/edgekit ! -user edgekit | wc -l)"
sleep 9
echo "healthy: $(show NRestarts) restarts"
kill -STOP $first
until [ "$(show NRestarts) $(show SubState)" = "1 running" ]; do sleep 0.2; done
$python -m edgekit install --uninstall
"""


@as_root
@pytest.mark.slow
def test_a_real_systemd_runs_the_hardened_unit_and_restarts_it_when_it_hangs(tmp_path, bundle):
    if subprocess.run(["unshare", "--mount", "--pid", "--cgroup", "--fork", "true"], check=False).returncode:
        pytest.skip("needs private namespaces")
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        folder = Path(name)
        folder.chmod(0o755)
        site = write_site(folder, shutil.copy(bundle, folder), {"a": live(5)}, state_dir="/var/lib/edgekit")
        script = [
            "timeout",
            "150",
            "sh",
            "-ec",
            _UNDER_SYSTEMD,
            sys.executable,
            site,
            altered(bundle, tmp_path, "second"),
        ]
        command = ["sh", TOP / "tests/private_systemd.sh", folder, *script]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        service = (folder / "log").read_text() if (folder / "log").exists() else ""
    said = " ".join(done.stdout.split())
    assert done.returncode == 0, "\n".join((done.stdout, done.stderr, service))
    assert "the user edgekit cannot read it" in done.stderr
    assert "CapEff: 0000000000000000 NoNewPrivs: 1 Seccomp: 2 edgekit " in said
    assert all(group in said for group in ("video", "render", "dialout"))
    assert "not the service's: 0 healthy: 0 restarts" in said
    assert re.findall("ended by (.*)", service) == ["watchdog", "success"]
    assert "second" in service
