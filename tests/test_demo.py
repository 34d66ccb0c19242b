import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.helpers import EDGEKIT


def test_the_demo_shows_all_four_stations_and_talks_only_to_its_broker(tmp_path):
    # OpenVINO holds its telemetry back where CI is set, which would hide a leak.
    environment = {key: value for key, value in os.environ.items() if key != "CI" and "TELEMETRY" not in key}
    (tmp_path / "torch.py").write_text("raise ImportError('the demo needs no torch')")
    environment["PYTHONPATH"] = str(tmp_path) + os.pathsep + environment.get("PYTHONPATH", "")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmmsg", "-o", tmp_path / "calls"]
    output = subprocess.check_output(
        [*trace, *EDGEKIT, "demo"], text=True, env=environment | {"HOME": str(tmp_path)}
    )
    assert "SIMULATED" in output.splitlines()[0]
    events = [json.loads(text) for text in re.findall(r"^edgekit/\S+/event (.*)", output, re.MULTILINE)]
    assert sorted(event["kind"] for event in events) == sorted(
        ["udder", "lane", "gait", "pasture"] * 2 + ["herd"]
    )
    assert {(event["quality"]["usable"], event["model"]["precision"]) for event in events} == {(True, "int8")}
    assert len({event["animal"]["id"] for event in events if event["camera"] != "pasture"}) == 6

    compared = re.findall(r": (\w+) (\S+) \(true (\S+)\)", output)
    limits = {
        "temp_max_c": {"abs": 0.1},
        "speed_m_s": {"rel": 0.05},
        "stride_m": {"rel": 0.05},
        "distance_m": {"rel": 0.1},
    }
    assert len(compared) == 8
    for key, measured, true in compared:
        assert float(measured) == pytest.approx(float(true), **limits[key]), key

    calls = (tmp_path / "calls").read_text()
    assert set(re.findall(r'inet_(?:addr|pton)\([^"]*"([^"]+)', calls)) == {"127.0.0.1"}
    # The broker's port is any free one; a local resolver or proxy would have a fixed port.
    lowest = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    assert min(map(int, re.findall(r"port=htons\((\d+)\)", calls))) >= lowest
    assert not (tmp_path / "intel").exists()
