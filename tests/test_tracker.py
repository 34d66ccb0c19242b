import numpy as np
import pytest
import sleap_io

from benchmarks.pasture import goats, identity_f1
from edgekit.edge.stations.tracker import Tracker
from edgekit.simulator import pasture


def follow(frames, fps=10):
    """The tracks in each frame."""
    tracker = Tracker(min_score=0.3, lost_s=60)
    return [tracker.update(found, index / fps).tolist() for index, found in enumerate(frames)]


def box(x, y=100):
    return [x, y, x + 40, y + 30]


def test_doubtful_boxes_keep_a_track_alive_but_start_none():
    sure, doubtful = goats([box(0), box(200)], [0.8, 0.15]), goats([box(0), box(200)], 0.15)
    assert follow([sure] * 200 + [doubtful] * 1000)[-1] == [1, 0]
    assert follow([sure] * 5 + [doubtful] * 100)[-1] == [0, 0]


def test_a_flicker_is_no_track():
    assert not any(map(any, follow([goats([box(0)]), goats([]), goats([]), goats([])] * 10)))


def test_a_hidden_animal_is_awaited_for_long_only_if_it_stood_still():
    before = [goats([box(0), box(100 + 6 * step)]) for step in range(20)]
    after = [goats([box(0), box(260)])] * 5
    assert follow(before + [goats([])] * 500 + after)[-1] == [1, 3]
    assert follow(before + [goats([])] * 700 + after)[-1] == [3, 4]


def test_animals_that_pass_each_other_keep_their_tracks():
    frames = [
        goats([box(5 * step), box(300 - 5 * step, 104)][: 1 if abs(step - 30) < 3 else 2])
        for step in range(60)
    ]
    assert follow(frames)[-1] == [1, 2]


def test_two_boxes_on_one_animal_are_one_track():
    assert follow([goats([box(0), box(2)])] * 20)[-1] == [1, 0]
    assert follow([goats([box(0)])] * 5 + [goats([box(0), box(2)])] * 20)[-1] == [1, 0]


@pytest.mark.parametrize("fps", [0.5, 2, 60])
def test_any_frame_rate_gives_one_track(fps):
    assert follow([goats([box(step * 8 / fps)]) for step in range(int(20 * fps))], fps)[-1] == [1]


def detected(true, rng):
    """A poor detector: jitter, misses, doubtful scores and false boxes."""
    boxes = true.boxes + rng.normal(0, 0.05, true.boxes.shape) * np.tile(true.sides, 2)
    scores = np.where(rng.random(len(true)) < 0.2, 0.2, 0.7)
    false = [box(*rng.uniform(0, 330, 2)) for _ in range(rng.poisson(0.3))]
    found = goats([*boxes, *false], np.append(scores, rng.uniform(0.1, 0.5, len(false))))
    return found[rng.random(len(found)) > 0.1]


@pytest.mark.parametrize("seed", [20, 21, 22])
def test_it_keeps_identities_as_well_as_the_trackers_package(seed):
    pytest.importorskip("trackers")
    rng = np.random.default_rng(seed)
    frames = ((true, detected(true, rng)) for _, true in pasture.Herd(12, seed).frames(10))
    ours, theirs = identity_f1(frames, fps=10)
    assert ours > 0.85
    assert ours > theirs - 0.02


def test_two_real_flies_that_touch_stay_two_tracks(real_data):
    """SLEAP's predictions are the only real video of several animals at hand."""
    labels = sleap_io.load_slp(real_data / "sleap-files/slp/centered_pair_predictions.slp", open_videos=False)
    points = [
        [fly.numpy() for fly in sorted(frame, key=lambda fly: labels.tracks.index(fly.track))]
        for frame in labels
    ]
    pytest.importorskip("trackers")
    flies = [goats([[*np.nanmin(fly, 0), *np.nanmax(fly, 0)] for fly in frame[:2]]) for frame in points]
    rng = np.random.default_rng(0)
    ours, theirs = identity_f1(((pair, pair[rng.permutation(2)]) for pair in flies), fps=15)
    assert ours > max(0.98, theirs - 0.01)
