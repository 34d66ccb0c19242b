"""A lameness risk: logistic regression on the measures that need neither a frame rate nor a scale."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from edgekit.errors import EdgekitError, explain
from edgekit.gait.measures import PORTABLE, Gait
from edgekit.gait.roles import Roles
from edgekit.gait.travel import Series
from edgekit.texts import read_text

CATTLE = Path(__file__).with_name("cattle-risk.json")
MIN_LENGTH_PX, MIN_FRAMES_PER_STRIDE = 100, 6
# Lame and sound animals that a fit needs, of each.
MIN_ANIMALS = 5
_FOLDS = 10
# On the squared weights of standardised measures: scikit-learn's C = 1.
_PENALTY = 1.0
# A measure with less would add only a way for the risk to be null.
_LEAST_WEIGHT = 0.05
# No measure counts for more than this many standard deviations.
_REACH = 4
# How far an animal's height over its length may lie outside those that were fitted.
_BUILD_SLACK = 1.15


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Term(_Model):
    mean: float
    deviation: float = Field(gt=0)
    weight: float


class Risk(_Model):
    credit: str = ""
    landmarks: list[str]
    # The least and greatest `height_ratio`; None for a skeleton with no hooves.
    build: tuple[float, float] | None
    intercept: float
    terms: dict[str, Term]

    @field_validator("terms")
    @classmethod
    def _known(cls, terms: dict[str, Term]) -> dict[str, Term]:
        if not terms or not set(terms) <= set(PORTABLE):
            raise ValueError(f"give one or more of {', '.join(PORTABLE)}")
        return terms

    @classmethod
    def load(cls, path: Path) -> "Risk":
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError as error:
            raise EdgekitError(
                f"{path}: it is not a risk file ({explain(error)}). Make one with edgekit gait --scores."
            ) from error

    def suits(self, roles: Roles) -> bool:
        return roles.landmarks == self.landmarks

    def require(self, roles: Roles, path: Path) -> None:
        if not self.suits(roles):
            raise EdgekitError(
                f"{path}: it was fitted to a skeleton with {', '.join(self.landmarks)}, not "
                f"{', '.join(roles.landmarks)}. Fit a risk to this skeleton with edgekit gait --scores."
            )

    def obstacle(self, gait: Gait) -> str | None:
        """Why this walk can have no risk."""
        if not self.suits(gait.roles):
            return "other_skeleton"
        if cause := _unfit(gait):
            return cause
        if any(gait.measures[name] is None for name in self.terms):
            return "missing_measures"
        build = gait.measures["height_ratio"] or 0
        if self.build and not self.build[0] / _BUILD_SLACK <= build <= self.build[1] * _BUILD_SLACK:
            return "other_build"
        return None

    def of(self, gait: Gait) -> float | None:
        """From 0 to 1."""
        return None if self.obstacle(gait) else round(self._chance(gait), 4)

    def _chance(self, gait: Gait) -> float:
        logit = self.intercept + sum(
            term.weight * np.clip((gait.measures[name] - term.mean) / term.deviation, -_REACH, _REACH)
            for name, term in self.terms.items()
        )
        return float(_sigmoid(logit))


def fit(gaits: Sequence[Gait], lame: Sequence[bool], animals: Sequence[str]) -> tuple[Risk, dict[str, Any]]:
    """The risk, and a report with its AUC on animals that each fit had not seen.

    Each fit starts from every portable measure that nine walks in ten have, and sees only its own scores.
    """
    if len({tuple(gait.roles.landmarks) for gait in gaits}) > 1:
        raise EdgekitError("the tables have different skeletons. Fit one risk to each.")
    usable = [gait for gait in gaits if not _unfit(gait)]
    names = [name for name in PORTABLE if sum(g.measures[name] is None for g in usable) < 0.1 * len(usable)]
    kept = np.array(
        [not _unfit(g) and all(g.measures[name] is not None for name in names) for g in gaits], bool
    )
    walks, labels, whose = np.array(gaits, object)[kept], np.array(lame, bool)[kept], np.array(animals)[kept]
    counts = [len(set(whose[labels == each])) for each in (True, False)]
    if min(counts) < MIN_ANIMALS or not names:
        raise EdgekitError(
            f"a fit needs usable walks of {MIN_ANIMALS} lame and {MIN_ANIMALS} sound animals, and has "
            f"{counts[0]} and {counts[1]}, with {len(names)} measures. Add walks, or check --lame-from."
        )
    folds, held_out = np.unique(whose, return_inverse=True)[1] % _FOLDS, np.zeros(len(walks))
    for fold in set(folds):
        risk = _regress(walks[folds != fold], labels[folds != fold], names)
        held_out[folds == fold] = [risk._chance(gait) for gait in walks[folds == fold]]
    report = {"walks": len(walks), "lame": int(labels.sum()), "animals": len(set(whose))}
    risk = _regress(walks, labels, names)
    return risk, report | {"measures": list(risk.terms), "auc": round(auc(held_out, labels), 4)}


def auc(values: Series, lame: Any) -> float:
    """The chance that a lame walk outranks a sound one."""
    return float(np.sign(values[lame, None] - values[~lame]).mean() + 1) / 2


def _unfit(gait: Gait) -> str | None:
    if gait.fault:
        return gait.fault
    if gait.measures["length_px"] < MIN_LENGTH_PX:
        return "too_small"
    frames = gait.measures["frames_per_stride"]
    return "too_few_frames" if frames and frames < MIN_FRAMES_PER_STRIDE else None


def _regress(gaits: Any, lame: Any, names: list[str]) -> Risk:
    """By Newton's method. Measures are dropped until each one's sign of lameness raises the risk."""
    values = np.array([[gait.measures[name] for name in names] for gait in gaits])
    means, deviations = values.mean(axis=0), np.maximum(values.std(axis=0), 1e-4)
    inputs = np.column_stack([np.ones(len(values)), np.clip((values - means) / deviations, -_REACH, _REACH)])
    penalty, weights = np.diag([1e-6] + [_PENALTY] * len(names)), np.zeros(len(names) + 1)
    for _ in range(30):
        chance = _sigmoid(inputs @ weights)
        curvature = (inputs.T * chance * (1 - chance)) @ inputs + penalty
        weights -= np.linalg.solve(curvature, inputs.T @ (chance - lame) + penalty @ weights)
    sensible = weights[1:] * [PORTABLE[name] for name in names]
    if sensible.min() < _LEAST_WEIGHT and len(names) > 1:
        return _regress(gaits, lame, [name for name in names if name != names[sensible.argmin()]])
    builds = [build for gait in gaits if (build := gait.measures["height_ratio"])]
    return Risk(
        landmarks=gaits[0].roles.landmarks,
        build=(min(builds), max(builds)) if builds else None,
        intercept=round(weights[0], 5),
        terms={
            name: Term(mean=mean, deviation=deviation, weight=weight)
            for name, (mean, deviation, weight) in zip(
                names, np.column_stack([means, deviations, weights[1:]]).round(5), strict=True
            )
        },
    )


def _sigmoid(logits: Any) -> Any:
    return (1 + np.tanh(logits / 2)) / 2
