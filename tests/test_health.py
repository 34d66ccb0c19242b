"""Camera health, on drawn scenes and on real photographs with simulated faults."""

import cv2
import numpy as np
import pytest

from edgekit.clips import write_clip
from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import read_picture
from edgekit.edge.monitor.health import LOOK_EVERY_S, Health
from edgekit.edge.monitor.sight import Sight, request_reset
from edgekit.edge.stations.lane import LaneSettings
from edgekit.simulator import lane, pasture
from edgekit.tasks import ModelSpec
from edgekit.tasks.appearance import look_at, usual_ranges
from edgekit.tasks.prepare import prepare
from tests.helpers import edgekit, refusal, stored, write_site

SPEC = ModelSpec(classes=("background", "cow"), width=256, height=160, channels=4)
NOISE = np.random.default_rng(0).normal(0, 2, (7, 160, 256, 1)).astype(np.float32)


def shifted(picture, share):
    matrix = np.array([[1, 0, share * picture.shape[1]], [0, 1, 0]], float)
    return cv2.warpAffine(picture, matrix, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def blurred(picture):
    return cv2.GaussianBlur(picture, (0, 0), 3)


def smeared(picture):
    return np.hstack([blurred(picture)[:, :128], picture[:, 128:]])


def infrared(picture):
    """Grey, with plants bright, and lit from the camera."""
    lamp = np.linspace(0.35, 1, len(picture))[:, None]
    return np.dstack([lamp * (0.9 * picture[..., 1] + 0.3 * (255 - picture[..., 2]))] * 3)


def look(picture, noise=0):
    return look_at(*prepare(np.clip(picture + noise, 0, 255).astype(np.uint8), SPEC))


class Camera:
    def __init__(self, health=None, usual=None):
        self.health, self.time, self.usual = health or Health({}, True), 0, usual or {}

    def show(self, pictures, cover=0.0, every_s=LOOK_EVERY_S, noisy=True):
        """Every fault that was reported meanwhile."""
        seen = set()
        for picture in pictures:
            self.time += every_s
            noise = NOISE[self.time // every_s % len(NOISE)] * noisy
            self.health.see(look(picture, noise), self.time, cover, self.usual)
            seen |= set(self.health.faults)
        return seen

    def after(self, picture, looks, **options):
        self.show([picture] * looks, **options)
        return set(self.health.faults)


def settled(scene, **options):
    camera = Camera(**options)
    assert camera.show([scene] * 20) == set()
    return camera


@pytest.fixture(scope="module")
def scene():
    return cv2.resize(next(lane.stills(1, 3))[0], SPEC.size, interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module", params=["drawn", "real"])
def scenes(request, scene):
    if request.param == "drawn":
        return [scene]
    data = request.getfixturevalue("real_data")
    files = Folder(data / "cattle-keypoints").pictures[::60] + Folder(data / "sheep-voc").pictures[::30]
    return [cv2.resize(read_picture(file), SPEC.size, interpolation=cv2.INTER_AREA) for file in files]


@pytest.mark.parametrize(
    ("fault", "change", "looks"),
    [
        ("blurred", blurred, 24),
        ("blurred", smeared, 24),
        ("dark", lambda picture: picture * 0.03, 30),
        ("moved", lambda picture: shifted(picture, 0.02), 4),
        ("moved", lambda picture: shifted(picture, -0.25), 4),
    ],
)
def test_a_fault_is_named_and_clears(scenes, fault, change, looks):
    for scene in scenes:
        camera = settled(scene)
        assert camera.after(change(scene), looks) == {fault}
        assert camera.after(scene, 30) == set()


def test_a_repeated_picture_is_frozen_but_a_still_scene_is_not(scene):
    camera = settled(scene)
    assert camera.after(scene, 16, noisy=False) == {"frozen"}
    assert camera.show([scene] * 40) == set()


def test_a_camera_that_points_elsewhere_has_moved(scene):
    elsewhere = cv2.resize(next(pasture.stills(1, 3))[0], SPEC.size, interpolation=cv2.INTER_AREA)
    assert "moved" in settled(elsewhere).after(scene, 30)
    # An animal that fills the view is no move.
    assert "moved" not in settled(elsewhere).after(scene, 60, cover=0.6)


def test_dusk_infrared_dawn_and_a_shaking_pole_are_no_fault(scenes):
    for scene in scenes:
        camera = Camera(usual=usual_ranges(look(scene * gain, NOISE[0]) for gain in (0.7, 0.85, 1)))
        dusk = [scene * gain for gain in np.geomspace(1, 0.15, 40)]
        shaking = [shifted(scene, share) for share in (0.02, 0, -0.02) * 5]
        day = [*[scene] * 15, *shaking, *dusk, *[scene * 0.02] * 5, *[infrared(scene)] * 40, *dusk[::-1]]
        assert camera.show(day, cover=0.05, every_s=60) == set()


def test_dirt_that_builds_up_after_the_first_day_is_not_learnt(scene, monkeypatch):
    monkeypatch.setattr("edgekit.edge.monitor.health._FIXED_LOOKS", 20)
    camera = settled(scene)
    assert "blurred" in camera.show(cv2.GaussianBlur(scene, (0, 0), s) for s in np.linspace(0.1, 3, 300))


def test_drift_is_against_the_calibration_frames_and_needs_animals(scene):
    usual = usual_ranges(look(scene * gain, NOISE[0]) for gain in (0.8, 1))
    assert Camera(usual=usual).after(blurred(scene), 30, every_s=60) == set()
    assert Camera(usual=usual).after(blurred(scene), 30, cover=0.1) == set()
    camera = Camera(usual=usual)
    assert camera.after(blurred(scene), 30, cover=0.1, every_s=60) == {"drift"}
    assert "softer" in camera.health.faults["drift"]


def test_a_view_outlives_a_restart_until_it_is_marked_again_or_reset(tmp_path, scene):
    def restart(px_per_m=100):
        return Sight(tmp_path, "a", LaneSettings(kind="lane", px_per_m=px_per_m), live=True)

    sight = restart()
    settled(scene, health=sight.health)
    sight.tend(last=True)
    sight.flush()
    assert Camera(restart(101).health).after(shifted(scene, 0.1), 20) == set()
    sight = restart()
    assert Camera(sight.health).after(shifted(scene, 0.1), 4) == {"moved"}
    sight.tend(last=True)
    sight.flush()
    sight = restart()
    assert "moved" in sight.health.faults
    request_reset(tmp_path, "a")
    sight.tend()
    assert Camera(sight.health).after(shifted(scene, 0.1), 20) == set()
    (tmp_path / "health/a.npz").write_bytes(b"PK\3\4 cut")
    assert restart().health.faults == {}


def test_a_moved_camera_suspends_metres_and_zones(tmp_path, pasture_bundle):
    frames = list(pasture.footage(3, 1, 2, 60).frames())
    write_clip(tmp_path / "a.mp4", frames[:60] + [shifted(frame, 0.05) for frame in frames[60:]], 2)
    corners = [[0, 0], [frames[0].shape[1], 0], [*frames[0].shape[1::-1]], [0, frames[0].shape[0]]]
    station = {
        "kind": "pasture",
        "every_s": 20,
        "picture": [*frames[0].shape[1::-1]],
        "zones": {"all": corners},
        "ground": [{"pixel": point, "metres": [x / 50 for x in point]} for point in corners],
    }
    site = write_site(tmp_path, pasture_bundle, {"field": "a.mp4"}, camera={"station": station})
    edgekit("run", site)
    before, *_, after = stored(tmp_path, "herd")
    assert (before["camera_faults"], after["camera_faults"]) == ([], ["moved"])
    assert before["measures"]["zone_all_mean"] > 2 and before["measures"]["distance_m"] is not None
    assert after["measures"]["zone_all_mean"] is after["measures"]["distance_m"] is None
    assert after["measures"]["visible_mean"] > 2
    assert [alert["cause"] for alert in stored(tmp_path, "device_alert")] == ["moved"]
    assert stored(tmp_path, "metrics")[-1]["camera_faults"] == ["moved"]
    assert "Give one of field" in refusal("health", "reset", site, "barn")
    edgekit("health", "reset", site, "field")
    assert (tmp_path / "state/health/field.reset").exists()
