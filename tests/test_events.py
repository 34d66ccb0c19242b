"""`edgekit events`, and the schemas that ship."""

import csv
import json
from importlib.resources import files

import pytest

from edgekit.edge import clock
from edgekit.edge.schemas import json_schemas
from tests.helpers import edgekit, refusal, write_site
from tests.records import cow, record, run

NOON = clock.from_iso("2027-01-01T12:00:00Z")


@pytest.fixture
def site(tmp_path):
    first = record(NOON + 86400, temp_max_c=-1.5)
    named = {"revision": 2, "animal": cow(1), "herd_number": "0412"}
    texts = {"image": "=cmd|' /C calc'!A0", "herd_number": "Rosé;@SUM(1)"}
    run(
        tmp_path,
        [
            first,
            record(NOON, "lane", "b", speed_m_s=None).model_copy(update=texts),
            first.model_copy(update=named),
        ],
    )
    # Neither the clip nor the model is needed.
    return write_site(tmp_path, "gone.ekb", {"a": "gone.mp4"})


@pytest.mark.parametrize(
    ("options", "delimiter", "cold"), [([], ",", "-1.5"), (["--semicolons"], ";", "-1,5")]
)
def test_a_spreadsheet_keeps_the_ids_and_runs_no_text(tmp_path, site, options, delimiter, cold):
    edgekit("events", site, "-o", tmp_path / "a.csv", *options)
    text = (tmp_path / "a.csv").read_text("utf-8")
    assert text.startswith("\ufefftime")
    lane, udder = csv.DictReader(text[1:].splitlines(), delimiter=delimiter)
    assert [udder[key] for key in ("animal_id", "animal", "herd_number", "revision", "temp_max_c")] == [
        "982 000001000001",
        "std.iso.11785:982000001000001",
        "'0412",
        "2",
        cold,
    ]
    assert (lane["image"], lane["herd_number"], lane["speed_m_s"]) == (
        "'=cmd|' /C calc'!A0",
        "Rosé;'@SUM(1)",
        "",
    )


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ([], ["lane", "udder"]),
        (["--camera", "b"], ["lane"]),
        (["--animal", "LA 982 000001000001"], ["udder"]),
        (["--animal", "0412", "--kind", "udder"], ["udder"]),
        (["--until", "2027-01-02T00:00:00Z"], ["lane"]),
        (["--since", "2027-01-04"], []),
    ],
)
def test_choosing_records(site, options, kinds):
    assert [it["kind"] for it in json.loads(edgekit("events", site, "--json", *options).stdout)] == kinds


def test_mistakes_are_named(tmp_path, site):
    assert "there is no store yet" in refusal("events", tmp_path)
    assert "Choose another name" in refusal("events", site, "-o", tmp_path / "state/edgekit.db")


def test_the_schemas_that_ship_are_current(tmp_path):
    edgekit("schemas", tmp_path)
    for name in json_schemas():
        shipped = files("edgekit.edge.schemas") / f"{name}.json"
        assert shipped.read_text() == (tmp_path / f"{name}.json").read_text(), (
            "run: edgekit schemas edgekit/edge/schemas"
        )
