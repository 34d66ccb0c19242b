import json
import subprocess

import pytest

from edgekit.demo.broker import subscription
from edgekit.edge.clock import from_iso
from tests.helpers import EDGEKIT, background, edgekit, receive_until, refusal


def test_clips_give_identified_records_with_the_truth_taken_away(tmp_path):
    folder = tmp_path / "farm #1 é"
    made = json.loads(
        edgekit(
            "simulate", folder, "--clips", "--camera", "parlour", "--animals", 2, "--fps", 10, "--json"
        ).stdout
    )
    animals = json.loads((folder / "truth.json").read_text())["cameras"]["parlour"]["animals"]
    (folder / "truth.json").unlink()
    printed = map(json.loads, edgekit("run", made["site"]).stdout.splitlines())
    records = {record["id"]: record for record in printed if record["kind"] == "udder"}.values()
    assert [record["animal"]["id"] for record in records] == [animal["tag"] for animal in animals]


def test_a_folder_of_other_files_and_a_port_in_use_are_refused(tmp_path, broker):
    (tmp_path / "site.yaml").write_text("site: mine")
    assert "Name a new folder" in refusal("simulate", tmp_path, "--clips")
    assert (tmp_path / "site.yaml").read_text() == "site: mine"
    assert f"port {broker}" in refusal("simulate", tmp_path / "new", "--rtsp-port", 0, "--mqtt-port", broker)
    assert f"port {broker}" in refusal("simulate", tmp_path / "new", "--rtsp-port", broker, "--mqtt-port", 0)


@pytest.mark.slow
def test_a_service_that_joins_late_gets_live_records_that_match_the_truth(tmp_path):
    options = ["--animals", "2", "--fps", "10", "--rtsp-port", "0", "--mqtt-port", "0", "--json"]
    with subprocess.Popen(
        [*EDGEKIT, "simulate", tmp_path / "farm", *options], stdout=subprocess.PIPE
    ) as farm:
        try:
            made, records = json.loads(farm.stdout.readline()), {}

            def all_in(_, payload):
                whole = payload.get("quality", {}).get("usable")
                if whole and (payload["animal"] or payload["kind"] == "herd"):
                    records[payload["camera"]] = payload
                return records.keys() == made["cameras"].keys()

            with (
                subscription(made["mqtt_port"]) as received,
                background("run", made["site"], log=tmp_path / "log"),
            ):
                receive_until(received, all_in, timeout=150)
        finally:
            farm.terminate()
    assert farm.returncode == 0

    truth = json.loads((tmp_path / "farm/truth.json").read_text())
    assert records.pop("pasture")["measures"]["visible_max"] == 2
    for name, record in records.items():
        camera = truth["cameras"][name]
        (animal,) = (each for each in camera["animals"] if each["tag"] == record["animal"]["id"])
        into_loop = (from_iso(record["time"]) - from_iso(truth["started"])) % camera["duration_s"]
        assert animal["start_s"] - 1 < into_loop < animal["end_s"]
        if name == "parlour":
            assert record["measures"]["temp_max_c"] == pytest.approx(animal["temp_max_c"], abs=0.15)
