"""What the lane and gait stations share."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from pydantic import ValidationError

from benchmarks import walking as benchmark
from edgekit.demo.farm import SCENES
from edgekit.simulator.walkway import Walkway
from tests.walking import frame_at, observe, results, start

pytestmark = pytest.mark.parametrize("kind", ["lane", "gait"])


def test_records_match_the_truth_at_any_frame_rate_and_with_frames_lost(kind):
    scene, rng = Walkway(4, seed=3), np.random.default_rng(0)
    truth = scene.footage(kind, 25).truth
    for fps, lost in benchmark.RATES:
        kept = (each for each in results(kind, scene, fps) if rng.random() >= lost)
        records = observe(start(kind, px_per_m=100), kept)
        assert [(seen.fault, seen.presence.alone) for seen in records] == [(None, True)] * 4
        assert [seen.measures["direction"] for seen in records] == [cow["direction"] for cow in truth]
        errors = benchmark.worst_errors([seen.measures for seen in records], truth)
        assert len(errors) >= 3 and all(error < 0.03 for error in errors.values()), (fps, lost, errors)
        for seen, cow in zip(records, truth, strict=True):
            assert cow["start_s"] <= seen.presence.first < cow["start_s"] + 1.2
            assert cow["end_s"] - 1.2 < seen.presence.last <= cow["end_s"]
            assert (seen.measures["back_arch_ratio"] > 0.028) == cow["lame"]
            assert (seen.measures["head_bob_ratio"] > 0.015) == cow["lame"]


def test_no_scale_gives_no_metres(kind):
    (seen,) = observe(start(kind), results(kind, Walkway(1, seed=3)))
    metric = [value for key, value in seen.measures.items() if key.endswith(("_m", "_m_s", "_m2"))]
    assert metric and set(metric) == {None}
    assert seen.measures["speed_lengths_s"] > 0.4


@pytest.mark.parametrize("fps", [10, 25])
@pytest.mark.parametrize(("manner", "fault"), [("stop", "stopped"), ("run", "running")])
def test_an_unsteady_walk_is_unusable(kind, manner, fault, fps):
    records = observe(start(kind), results(kind, Walkway(2, 4, [manner]), fps))
    assert [(seen.fault, seen.measures.get("lameness_risk")) for seen in records] == [(fault, None)] * 2


def test_an_animal_that_backs_out_has_turned(kind):
    forth = [result for _, result in islice(results(kind, Walkway(1, seed=3)), 130)]
    records = observe(start(kind), ((at / 25, result) for at, result in enumerate(forth + forth[::-1])))
    assert [seen.fault for seen in records] == ["turned"]


def test_one_that_is_never_whole_is_clipped(kind):
    records = observe(start(kind), islice(results(kind, Walkway(1, seed=3)), 55))
    assert [(seen.fault, seen.measures["speed_lengths_s"]) for seen in records] == [("clipped", None)]


def test_tailgaters_are_measured_but_not_alone_unless_the_antenna_parts_them(kind):
    timed = list(results(kind, Walkway(3, 5, ["walk", "tailgate"])))
    records = observe(start(kind), timed)
    assert [(seen.fault, seen.presence.alone) for seen in records] == [
        (None, False),
        (None, False),
        (None, True),
    ]
    first, second, _ = (seen.presence for seen in observe(start(kind, antenna=(0.48, 0.52)), timed))
    assert first.alone and second.alone and first.last < second.first


def test_animals_that_overlap_are_merged(kind):
    *pair, single = observe(start(kind), results(kind, Walkway(3, 5, ["walk", "push"])))
    # Masks that never part are one shape.
    assert [(seen.fault, seen.presence.alone) for seen in pair] == [("merged", False)] * (
        1 if kind == "lane" else 2
    )
    assert single.fault is None


def test_a_flicker_is_no_passage_and_a_dropout_splits_none(kind):
    timed = list(results(kind, Walkway(1, seed=3)))
    empty = timed[0][1]
    assert (
        observe(
            start(kind),
            [(time, result if 100 <= at < 104 else empty) for at, (time, result) in enumerate(timed)],
        )
        == []
    )
    (seen,) = observe(start(kind), [(time, empty if 3.5 < time < 4.1 else result) for time, result in timed])
    assert seen.fault is None


@pytest.mark.parametrize("loss", [lambda station: station.gap(), lambda station: station.tick(9)])
def test_a_lost_camera_closes_the_passage(kind, loss):
    station = start(kind)
    for time, result in islice(results(kind, Walkway(1, seed=3)), 130):
        assert station.frame(frame_at(time), result) == []
    assert [seen.fault for seen in loss(station)] == ["camera_lost"]
    assert station.end() == []


def test_a_still_has_a_record_with_every_key_and_no_movement(kind):
    timed = list(results(kind, Walkway(1, seed=3)))
    (walked,) = observe(start(kind), timed)
    (still,) = start(kind).frame(replace(frame_at(0), image="a.png"), timed[100][1])
    assert (still.fault, still.image, still.presence) == ("still", "a.png", None)
    assert still.measures.keys() == walked.measures.keys()
    assert still.measures["direction"] is still.measures["speed_lengths_s"] is None
    if kind == "lane":
        assert still.measures["area_px"] == pytest.approx(walked.measures["area_px"], rel=0.05)


def test_a_reversed_antenna_is_refused(kind):
    with pytest.raises(ValidationError, match="left and right ends"):
        start(kind, antenna=(0.6, 0.3))


@pytest.mark.slow
def test_the_whole_pipeline_counts_each_passage_once_and_measures_it(kind, tmp_path):
    footage = Walkway(3, seed=6).footage(kind, 15)
    records = benchmark.run(tmp_path / "site", SCENES[kind].export(tmp_path / "a.ekb"), footage)
    assert [record["quality"]["usable"] for record in records] == [True] * 3
    errors = benchmark.worst_errors([record["measures"] for record in records], footage.truth)
    assert errors["speed_m_s"] < 0.05 and errors["stride_m" if kind == "gait" else "length_m"] < 0.05
