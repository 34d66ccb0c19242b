"""From a user's options to a finished run."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from edgekit.arrays import Size
from edgekit.datasets import TaskName, open_dataset
from edgekit.datasets.fitting import fitted
from edgekit.datasets.skeletons import SKELETONS
from edgekit.errors import EdgekitError, explain
from edgekit.files import holding
from edgekit.training.catalogue import entry_of
from edgekit.training.earlier import inherited, with_sites
from edgekit.training.loop import Trainer
from edgekit.training.recipe import choose_spec, digest_of, open_run
from edgekit.training.run import (
    DEFAULT_BACKBONE,
    PLAIN,
    Recipe,
    Run,
)

log = logging.getLogger(__name__)


def train(
    data: str | PathLike[str] | None,
    output: str | PathLike[str],
    *,
    task: TaskName | None = None,
    model: str | None = None,
    start: str | PathLike[str] | None = None,
    site: Sequence[str | PathLike[str]] = (),
    minutes: float | None = None,
    epochs: int | None = None,
    size: Size | None = None,
    skeleton: str | None = None,
    backbone: str | None = None,
    pretrained: bool = True,
    weights: str | PathLike[str] | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
) -> Run:
    """Train on `data` into the folder `output`, resuming the run there if there is one.

    Training ends after `minutes` or `epochs`, whichever comes first. The defaults are the model's recipe.
    `start` is a run or a ready model to go on from, and a run's own data is the default. `site` adds frames.
    """
    earlier = inherited(Path(start)) if start else {}
    if start and any((task, model, size, skeleton, backbone, weights, not pretrained)):
        raise EdgekitError("--from: it decides the task, model, size and weights. Leave out those options.")
    if not (data := data or earlier.get("data")):
        raise EdgekitError("Give DATA, the labelled frames to train on. A site's labels will do.")
    spec, model = earlier.get("spec"), earlier.get("model", model or "lite")
    task = spec.task if spec else task
    entry, folder = entry_of(model), Path(output)
    schedule, task = entry.schedule, task or entry.task or ("pose" if skeleton else None)
    if entry.task not in (None, task):
        raise EdgekitError(f"--task: {model} can only learn to {entry.task}. See edgekit train --list.")
    if backbone and model != "lite":
        raise EdgekitError(f"--backbone: only lite has a choice, and {model} has its paper's. Leave it out.")
    if model == "lite":
        backbone = backbone or (DEFAULT_BACKBONE if pretrained else PLAIN)
    if backbone == PLAIN and pretrained:
        raise EdgekitError(f"--backbone: {PLAIN} has no pretrained weights. Add --from-scratch.")
    if weights and not (pretrained and Path(weights).exists()):
        raise EdgekitError(
            f"--weights: {f'{weights} does not exist' if pretrained else 'it excludes --from-scratch'}."
        )
    dataset = open_dataset(Path(data), task)
    if skeleton:
        if skeleton not in SKELETONS:
            raise EdgekitError(f"--skeleton: there is no {skeleton}. Choose from {', '.join(SKELETONS)}.")
        dataset = fitted(dataset, dataset.schema.classes, SKELETONS[skeleton])
    sites = [Path(one).resolve() for one in ([site] if isinstance(site, str | PathLike) else site)]
    dataset = with_sites(fitted(dataset, spec.classes, spec.keypoints) if spec else dataset, sites)
    length = {"minutes": minutes, "epochs": epochs}
    if minutes is None and epochs is None:
        length = {key: getattr(schedule, key) for key in ("minutes", "epochs", "steps")}
    try:
        recipe = Recipe.model_validate({
            "spec": spec or choose_spec(dataset, size, entry),
            "model": model,
            "backbone": backbone,
            **earlier,
            "data": dataset.root.resolve(),
            "site": sites,
            "data_digest": digest_of(dataset),
            "pretrained": pretrained,
            "weights": weights and Path(weights).resolve(),
            **length,
            "batch_size": schedule.batch_size if batch_size is None else batch_size,
            "seed": schedule.seed if seed is None else seed,
        })  # fmt: skip
    except ValidationError as error:
        raise EdgekitError(explain(error)) from error
    if recipe.batch_size < min(2, schedule.batch_size):
        raise EdgekitError(f"--batch-size: {model} normalises over its batch, so give 2 or more.")
    run = open_run(folder, recipe)
    if run.finished:
        log.info("%s has already finished", folder)
        return run
    trainer = Trainer(run, dataset, folder)
    with holding(folder) if trainer.leads else nullcontext():
        trainer.fit()
    # Only the leading process has validated.
    trainer.accelerator.wait_for_everyone()
    return Run.read(folder)
