import json
import random

import jsonschema
import pytest
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from benchmarks.herd import DAY_S, START, alerts, day_of, hot_day, milkings
from edgekit.edge import clock
from edgekit.edge.identity.join import Read
from edgekit.edge.schemas import json_schemas
from tests.helpers import edgekit
from tests.records import cow, passage


def fever(first, last, rise=3):
    return lambda number, day: rise * (number == 7 and first <= day < last)


@pytest.mark.parametrize("heat", [hot_day, lambda day: 5 * (day >= 20), lambda day: -4 * (10 < day < 20)])
def test_weather_that_moves_the_whole_herd_raises_no_alert(tmp_path, heat):
    assert alerts(tmp_path, milkings(1, cows=30, heat=heat)) == []


def test_a_fever_on_a_hot_day_is_named_once(tmp_path):
    (alert,) = alerts(tmp_path, milkings(1, cows=30, days=22, heat=hot_day, fever=fever(20, 22)))
    assert (alert.animal, alert.cause, alert.against) == (cow(7), "AnimalTemperature", "own_baseline")
    assert (int(2 * day_of(alert)), len(alert.records)) == (41, 2)
    assert alert.value - alert.expected == pytest.approx(3, abs=1.5)
    assert alert.text.startswith("Check the udder of 982 000001000007")
    jsonschema.validate(json.loads(alert.to_json()), json_schemas()["alert"])


@pytest.mark.parametrize(("days", "count"), [((5,), 0), ((5, 6), 1), ((5, 6.5), 0)])
def test_two_of_three_visits(tmp_path, days, count):
    def spikes(number, day):
        return 4 * (number == 7 and int(2 * day) / 2 in days)

    assert len(alerts(tmp_path, milkings(2, cows=20, days=7, fever=spikes))) == count


def test_a_clip_that_is_run_twice_is_one_visit(tmp_path):
    for _ in range(2):
        assert alerts(tmp_path, milkings(2, cows=20, days=6, fever=fever(5.5, 6))) == []


@pytest.mark.parametrize(
    ("kind", "measure", "sound", "lame"),
    [("lane", "back_arch_ratio", 0.014, 0.04), ("gait", "lameness_risk", 0.2, 0.9)],
)
def test_a_chronic_case_stands_out_against_the_herd(tmp_path, kind, measure, sound, lame):
    rng, items = random.Random(3), []
    for day in range(6):
        for number in range(20):
            first, value = (
                START + day * DAY_S + 30 * number,
                (lame if number == 7 else sound) * rng.gauss(1, 0.1),
            )
            items += [
                Read("a", cow(number), first + 2, first + 2),
                passage(first, first + 5, kind=kind, **{measure: value}),
            ]
    found = alerts(tmp_path, items)
    assert {(alert.animal, alert.cause, alert.against) for alert in found} == {(cow(7), "Lameness", "herd")}


def test_an_alert_is_withdrawn_if_its_record_was_of_another_animal(tmp_path):
    (alert,) = alerts(tmp_path, milkings(2, cows=20, days=6, fever=fever(5, 6)))
    moment = clock.from_iso(alert.time) + 50
    (withdrawn,) = alerts(tmp_path, [Read("a", cow(99), moment, moment, "topic")])
    assert (withdrawn.id, withdrawn.revision, withdrawn.withdrawn) == (alert.id, 2, True)
    assert withdrawn.icar["meta"]["isDeleted"]


def test_attention_events_fit_icars_schemas(tmp_path, real_data):
    folder = real_data.parent / "reference/icar-ade"
    if not folder.is_dir():
        pytest.skip(f"no ICAR schemas in {folder}")
    alerts(tmp_path, milkings(2, cows=20, days=6, fever=fever(5, 6)))
    (event,) = json.loads(edgekit("events", tmp_path / "state", "--icar").stdout)
    registry = Registry().with_resources(
        (path.as_uri(), Resource(json.loads(path.read_bytes()), DRAFT202012))
        for path in folder.rglob("*.json")
    )
    schema = {"$ref": (folder / "resources/icarAttentionEventResource.json").as_uri()}
    validator = jsonschema.Draft202012Validator(schema, registry=registry)
    validator.validate(event)
    assert not validator.is_valid(event | {"causes": ["Fever"]})
    # The schemas let these through.
    assert (event["causes"], event["animal"]["scheme"]) == (["AnimalTemperature"], "std.iso.11785")
    assert event["eventDateTime"].endswith("Z")
