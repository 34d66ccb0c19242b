"""Following boxes from frame to frame, after ByteTrack (Zhang et al., 2022).

Sure boxes are preferred, and doubtful ones only keep tracks alive. It runs on capture time, not on a
count of frames, and it waits longer for an animal that was hidden while it stood still.
"""

import numpy as np
from numpy.typing import NDArray

from edgekit.arrays import Floats
from edgekit.datasets import Instances
from edgekit.tasks.detect import box_overlaps

# A track is reported once it has had sure boxes for this long, with no longer a break.
_CONFIRM_S = 0.2
# A track that has been unseen for longer is lost, and takes only a sure box.
_RECENT_S = 1.0
# Each second of sure boxes pays for this many of doubtful ones, so that a false start soon ends.
_CREDIT = 10
# An animal is still while it is within _STILL sizes of its mean place over about _LATELY_S.
_STILL, _LATELY_S = 0.3, 1.5
_MOVING_LOST_S = 3.0
# Boxes grow by this share on each side for matching, so that a small or quick animal still overlaps itself.
_MARGIN = 0.2
_MIN_IOU, _MIN_DOUBTFUL_IOU, _SAME_ANIMAL_IOU = 0.15, 0.4, 0.65
# The Kalman filter's variances, in box sizes and seconds: a box's place, acceleration, and a first speed.
_PLACE, _ACCELERATION, _FIRST_SPEED = 0.05**2, 0.5, 4.0
# A lost animal's speed fades with this time constant, and a box's sides follow the detector's with this.
_COAST_S, _SIDES_S = 1.0, 0.15
_MAX_TRACKS = 600
_TRACK = np.dtype(
    [
        ("id", np.int64),  # 0 until it is confirmed
        ("born", np.float64),
        ("seen", np.float64),
        ("centre", np.float64, 2),
        ("lately", np.float64, 2),
        ("velocity", np.float64, 2),
        ("sides", np.float64, 2),
        # Of place, place with speed, and speed. Both axes share them.
        ("covariance", np.float64, 3),
        ("credit_s", np.float64),
        ("still", np.bool_),
        ("keep_s", np.float64),
    ]
)


class Tracker:
    def __init__(self, min_score: float, lost_s: float) -> None:
        """A box of `min_score` is sure. A hidden animal that stood still is awaited for `lost_s`."""
        self._min_score, self._lost_s = min_score, lost_s
        self._tracks = np.zeros(0, _TRACK)
        self._time, self._last_id = 0.0, 0

    @property
    def ids(self) -> set[int]:
        """The tracks that may still be seen again."""
        return set(self._tracks["id"].tolist())

    def update(self, found: Instances, time: float) -> NDArray[np.int64]:
        """(n,) each box's track, counted from 1, or 0 if it has none yet."""
        step, self._time = max(0.0, time - self._time), time
        # A new track survives until the next frame, however slow the camera is.
        unseen = time - step - self._tracks["seen"]
        alive = (unseen + step <= self._tracks["keep_s"]) | ((unseen < 1e-6) & (step <= self._lost_s))
        if not alive.all():
            self._tracks, unseen = self._tracks[alive], unseen[alive]
        self._predict(step, unseen)

        centres, sides, sure = found.centres, found.sides, found.scores >= self._min_score
        grown = _grown(centres, sides)
        likeness = box_overlaps(_grown(self._tracks["centre"], self._tracks["sides"]), grown)
        rows, columns = self._match(likeness, sure, unseen <= _RECENT_S)
        self._tracks["credit_s"][rows] += np.where(sure[columns], _CREDIT * step, -step)
        ids = np.zeros(len(found), np.int64)
        ids[columns] = self._correct(rows, centres[columns], sides[columns])

        sure[columns] = False
        if sure.any():
            # A second box on one animal, such as one of another class, starts nothing.
            rivals = np.vstack([likeness[rows], np.triu(box_overlaps(grown, grown), 1)[sure]])
            sure &= rivals.max(axis=0) < _SAME_ANIMAL_IOU
            self._start(centres[sure], sides[sure])
        return ids

    def _predict(self, step: float, unseen: NDArray[np.float64]) -> None:
        tracks = self._tracks
        if (lost := unseen > 1e-6).any():
            tracks["velocity"][lost] *= np.exp(-step / _COAST_S) * ~tracks["still"][lost, None]
        tracks["centre"] += step * tracks["velocity"]
        moved = np.array([[1, 0, 0], [2 * step, 1, 0], [step**2, step, 1]])
        noise = _ACCELERATION * np.array([step**3 / 3, step**2 / 2, step])
        tracks["covariance"] = tracks["covariance"] @ moved + noise

    def _match(
        self, likeness: Floats, sure: NDArray[np.bool_], recent: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Pair tracks with boxes, greedily: by overlap, favouring sure boxes and established tracks."""
        rows, columns = np.nonzero(likeness > _MIN_IOU)
        iou, sure, recent = likeness[rows, columns], sure[columns], recent[rows]
        confirmed = self._tracks["id"][rows] > 0
        trusted = recent & (self._tracks["credit_s"][rows] > 0)
        allowed = (sure & recent) | ((iou > _MIN_DOUBTFUL_IOU) & confirmed & (sure | trusted))
        rank = iou + 0.3 * sure + 0.3 * recent + 0.6 * confirmed
        order = np.argsort(-rank)
        order = order[allowed[order]]
        pairs: dict[int, int] = {}
        taken = set()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if row not in pairs and column not in taken:
                pairs[row] = column
                taken.add(column)
        return np.fromiter(pairs, np.intp), np.fromiter(pairs.values(), np.intp)

    def _correct(self, rows: NDArray[np.intp], centres: Floats, sides: Floats) -> NDArray[np.int64]:
        tracks, matched = self._tracks, self._tracks.take(rows)
        covariance = matched["covariance"]
        gain = covariance[:, :2] / (covariance[:, :1] + _PLACE)
        surprise = centres - matched["centre"]
        matched["centre"] += gain[:, :1] * surprise
        matched["velocity"] += gain[:, 1:] * surprise
        covariance[:, 2] -= gain[:, 1] * covariance[:, 1]
        covariance[:, :2] *= 1 - gain[:, :1]
        waited = (self._time - matched["seen"])[:, None]
        matched["sides"] -= np.expm1(-waited / _SIDES_S) * (sides - matched["sides"])
        strayed = matched["centre"] - matched["lately"]
        matched["lately"] -= np.expm1(-waited / _LATELY_S) * strayed
        matched["seen"] = self._time

        ids = matched["id"]
        for index in np.flatnonzero((ids == 0) & (self._time - matched["born"] >= _CONFIRM_S - 1e-6)):
            ids[index] = self._last_id = self._last_id + 1
        settled = self._time - matched["born"] > _LATELY_S
        still = matched["still"] = settled & (np.hypot(*strayed.T) < _STILL * np.hypot(*sides.T))
        kept_s = np.where(still, self._lost_s, min(self._lost_s, _MOVING_LOST_S))
        matched["keep_s"] = np.where(ids > 0, kept_s, _CONFIRM_S)
        tracks.put(rows, matched)
        return np.asarray(ids)

    def _start(self, centres: Floats, sides: Floats) -> None:
        new = np.zeros(len(centres), _TRACK)
        new["born"] = new["seen"] = self._time
        new["centre"], new["lately"], new["sides"] = centres, centres, sides
        new["covariance"], new["keep_s"] = (_PLACE, 0, _FIRST_SPEED), _CONFIRM_S
        tracks = np.concatenate([self._tracks, new])
        self._tracks = tracks[np.argsort(-tracks["seen"], kind="stable")[:_MAX_TRACKS]]


def _grown(centres: Floats, sides: Floats) -> Floats:
    """(n, 4) boxes with their margin. They have no class: a detector may waver between goat and kid."""
    reach = (0.5 + _MARGIN) * sides
    return np.concatenate([centres - reach, centres + reach], axis=1, dtype=np.float32)
