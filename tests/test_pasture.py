import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import yaml
from pydantic import ValidationError

from benchmarks.pasture import (
    RATES,
    SPEC,
    frame_at,
    goats,
    paired,
    through_the_service,
)
from edgekit.edge.stations.geometry import Ground
from edgekit.edge.stations.pasture import PastureSettings
from edgekit.errors import EdgekitError
from edgekit.simulator import pasture

# Seen from straight above, at 50 pixels a metre.
MARKS = yaml.safe_load("""
picture: [640, 360]
ground:
  - {pixel: [0, 0], metres: [0, 0]}
  - {pixel: [500, 0], metres: [10, 0]}
  - {pixel: [500, 300], metres: [10, 6]}
  - {pixel: [0, 300], metres: [0, 6]}
zones: {shade: [[0, 0], [200, 0], [200, 360], [0, 360]]}
lines: {gate: [[300, 200], [300, 0]]}
""")


def start(**settings):
    return PastureSettings(kind="pasture", **settings).start(SPEC)


def standing(x, y=100):
    return np.array([x - 20, y - 30, x + 20, y], float)


def watch(station, boxes_at, seconds, fps=10, since=0, size=pasture.SIZE):
    times = np.arange(since * fps, (since + seconds) * fps) / fps
    return [
        seen for now in times.tolist() for seen in station.frame(frame_at(now, size), goats(boxes_at(now)))
    ]


def measures(station, boxes_at, seconds, **options):
    return [seen.measures for seen in watch(station, boxes_at, seconds, **options) + station.end()]


def test_a_walk_in_metres_zones_and_crossings():
    def boxes_at(now):
        x = 100 + 50 * np.clip(now - 4, 0, 8)
        return [standing(x), standing(600 - x, 300)]

    herd, first, second = measures(start(**MARKS), boxes_at, 16)
    assert (first["x_m"], first["y_m"], first["x_px"]) == (10, 2, 500)
    assert first["distance_m"] == pytest.approx(8, abs=0.25)
    assert first["activity"] == pytest.approx(0.5, abs=0.05)
    assert first["zone_shade_s"] == pytest.approx(6, abs=0.4)
    assert (first["line_gate_in"], first["line_gate_out"]) == (1, 0)
    # The second passes beyond the line's end.
    assert (second["line_gate_in"], second["line_gate_out"], herd["line_gate_in"]) == (0, 0, 1)
    assert (herd["visible_max"], herd["tracks"]) == (2, 2)
    assert herd["zone_shade_mean"] == pytest.approx(12 / 16, abs=0.05)


def test_without_ground_points_there_are_no_metres():
    herd, track = measures(start(), lambda now: [standing(100 + 30 * now)], 10)
    assert [herd["distance_m"], track["distance_m"], track["x_m"]] == [None] * 3
    assert track["activity"] > 0.9


def test_a_resting_animal_stays_one_track_and_walks_no_distance():
    """For an hour on the line, its box jitters, is cut from below, grows as it looks up, and vanishes."""
    rng = np.random.default_rng(0)

    def boxes_at(now):
        phase = now % 120
        change = [0, 0, 0, -10] if 20 < phase < 25 else [0, -12, 8, 0] if 50 < phase < 60 else 0
        return (
            [] if 80 < phase < 110 or rng.random() < 0.1 else [standing(300) + change + rng.normal(0, 2, 4)]
        )

    tracks = [each for each in measures(start(**MARKS), boxes_at, 3600, fps=5) if "track" in each]
    assert len(tracks) == 12
    assert {(t["track"], t["distance_m"], t["activity"], t["line_gate_in"]) for t in tracks} == {(1, 0, 0, 0)}


def test_jitter_does_not_prolong_a_walk():
    rng = np.random.default_rng(0)
    _, track = measures(
        start(**MARKS), lambda now: [standing(100 + 40 * min(now, 5)) + rng.normal(0, 2, 4)], 250
    )
    assert track["distance_m"] == pytest.approx(4, rel=0.1)


def test_slow_grazing_adds_up():
    _, track = measures(start(**MARKS), lambda now: [standing(100 + now)], 250)
    assert track["distance_m"] == pytest.approx(5, rel=0.05)


def test_records_agree_at_any_rate_and_with_frames_lost():
    rng, records = np.random.default_rng(0), []
    for fps, lost in RATES:
        station = PastureSettings(**pasture.footage(1, seed=0).station).start(SPEC)
        for index, (_, true) in enumerate(pasture.Herd(6, seed=31).frames(fps)):
            if rng.random() >= lost:
                station.frame(frame_at(index / fps), goats(true.boxes + rng.normal(0, 1, (6, 4))))
        herd, *tracks = (seen.measures for seen in station.end())
        records.append([herd, *sorted(tracks, key=lambda track: track["x_px"])])
    limits = {"distance_m": {"rel": 0.05}, "activity": {"abs": 0.05}, "line_middle_in": {"abs": 0}}
    for other in records[1:]:
        for key, limit in limits.items():
            assert [each[key] for each in other] == pytest.approx([each[key] for each in records[0]], **limit)


def test_a_dead_camera_gives_no_count_and_an_empty_field_gives_zero():
    station = start(every_s=10)
    assert not watch(station, lambda _: [standing(100)], 3) + station.gap()
    herd, track = (seen for now in range(4, 40) for seen in station.tick(now))
    assert (herd.fault, herd.measures["observed_s"], herd.measures["visible_max"]) == ("camera_lost", 2.9, 1)
    assert measures(station, lambda _: [standing(100)], 10, since=40)[1]["track"] == track.measures["track"]
    assert measures(start(), lambda _: [], 10)[0]["visible_max"] == 0
    assert not measures(start(), lambda _: [standing(100)], 0.2)


@pytest.mark.parametrize("every_s", [1, 3, 10])
def test_seldom_and_late_frames_leave_no_time_unwatched(every_s):
    """The service idles until 18.7 s, and wakes at 21 s with the frames that it held."""
    station, records = start(every_s=every_s), []
    for now in np.arange(0, 19, 1.1).tolist():
        records += station.frame(frame_at(now), goats([])) + station.tick(now + 0.1)
    records += station.tick(21) + watch(station, lambda _: [standing(100)], 11.05, since=19)
    herds = [seen for seen in records if seen.kind == "herd"]
    assert [seen.wall - 1e9 for seen in herds] == pytest.approx(range(0, 30, every_s))
    assert {(seen.fault, seen.measures["observed_s"]) for seen in herds} == {(None, every_s)}
    assert sum(seen.measures["visible_mean"] * every_s for seen in herds) == pytest.approx(10.9, abs=0.1)


def test_records_and_memory_stay_bounded_when_tracks_keep_breaking():
    station, records, held = start(every_s=60, max_tracks=20, **MARKS), 0, []

    def boxes_at(now):
        return [standing(*at) for at in np.random.default_rng(int(now // 4)).uniform(40, 340, (10, 2))]

    tracemalloc.start()
    for minute in range(8):
        records += len(watch(station, boxes_at, 60, fps=2, since=60 * minute) + station.gap())
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert records == 7 * 21
    assert held[-1] - held[2] < 100_000


def test_marks_follow_a_resized_stream_but_not_a_reshaped_one():
    _, track = measures(start(**MARKS), lambda _: [standing(250) * 3], 5, size=(1920, 1080))
    assert (track["x_m"], track["y_m"]) == (5, 2)
    station = start(**MARKS)
    watch(station, lambda _: [standing(250)], 5, size=(640, 480))
    assert {seen.fault for seen in station.end()} == {"picture_changed"}


def test_a_still_is_counted_in_the_chosen_classes():
    found = goats([standing(100), standing(300), standing(400), standing(150)], [0.9, 0.9, 0.2, 0.9])
    found = replace(found, classes=np.array([1, 1, 1, 2]))
    (seen,) = start(classes=["goat"], **MARKS).frame(frame_at(0, image="a.jpg"), found)
    assert (seen.kind, seen.image) == ("herd", "a.jpg")
    assert seen.measures == {"visible_mean": 2, "visible_max": 2, "zone_shade_mean": 1}
    with pytest.raises(EdgekitError, match=r"no sheep\. Use goat, dog"):
        start(classes=["sheep"])


def test_ground_takes_map_coordinates_and_ends_before_the_horizon():
    corners = np.array([[0, 0], [10, 0], [10, 8], [0, 8]]) + np.array([512345, 5412345])
    ground = Ground([(100, 300), (500, 300), (400, 200), (200, 200)], corners)
    near, far, sky = ground.metres(np.array([[300.0, 300], [300, 105], [300, 50]]))
    assert near - corners[0] == pytest.approx([5, 0], abs=0.001)
    assert np.isnan([far, sky]).all()


def ground(*rows):
    return {"ground": [{"pixel": row[:2], "metres": row[2:]} for row in rows]}


SQUARE = [0, 0, 0, 0], [500, 0, 10, 0], [500, 300, 10, 6], [0, 300, 0, 6]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"picture": None}, "add picture"),
        (ground(*SQUARE[:3]), "at least 4"),
        (ground(*SQUARE[:3], [250, 0, 5, 0]), "in a line"),
        (ground(*SQUARE[:2], [500, 300, 0, 6], [0, 300, 10, 6]), "its own metres"),
        (ground(*SQUARE, [250, 150, 5, 5]), "measure them again"),
        ({"zones": {"a": [[0, 0], [1, 1], [2, 2]]}}, "not in a line"),
        ({"lines": {"a": [[5, 5], [5, 5]]}}, "two different points"),
        ({"zones": {"a": [[0, 0], [0.5, 0], [0.5, 1]]}}, "in pixels"),
    ],
)
def test_bad_marks_are_refused(change, cause):
    with pytest.raises(ValidationError, match=cause):
        start(**MARKS | change)


@pytest.mark.slow
@pytest.mark.parametrize(("fps", "lost"), RATES)
def test_simulated_goats_through_the_whole_pipeline(tmp_path, pasture_bundle, fps, lost):
    footage = pasture.footage(4, seed=30, fps=fps)
    herd, tracks = through_the_service(tmp_path, pasture_bundle, footage, lost)
    assert herd["tracks"] == 4
    assert herd["visible_mean"] == pytest.approx(4, abs=0.15)
    for true, got in paired(tracks, footage.truth):
        assert got["distance_m"] == pytest.approx(true["distance_m"], rel=0.1)
        assert got["activity"] == pytest.approx(true["activity"], abs=0.12)
        # One goat walks along the zone's edge.
        assert got["zone_trough_s"] == pytest.approx(true["zone_trough_s"], abs=3)
        assert (got["x_m"], got["y_m"]) == pytest.approx((true["x_m"], true["y_m"]), abs=0.6)
