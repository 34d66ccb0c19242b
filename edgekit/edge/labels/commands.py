"""`edgekit labels export` and `import`."""

import json
import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from edgekit.datasets.pictures import read_picture
from edgekit.datasets.site_frames import is_held_out
from edgekit.edge.labels.coco import Entry, entry_of, read_entries, write_coco
from edgekit.edge.labels.corrected import Corrected
from edgekit.edge.labels.label_studio import TASKS, write_project
from edgekit.edge.labels.reading import labels_in, same
from edgekit.edge.labels.sampler import digest_in, sampled
from edgekit.edge.owner import become_owner
from edgekit.edge.site import Site
from edgekit.edge.updates.slots import Slot, slots_of
from edgekit.errors import EdgekitError
from edgekit.files import holding, write_file
from edgekit.model import Model
from edgekit.tasks import ModelSpec
from edgekit.tasks.prepare import prepare
from edgekit.texts import read_json

# Frames that have been exported wait in this folder, with what the model said of them.
_EXPORTED, _PREDICTIONS = "exported", "predictions.json"
COCO_FILE = "model-labelled.json"


def export_frames(site: Site, output: Path, camera: str | None, coco: bool, again: bool) -> dict[str, Any]:
    """Write the frames that are new, and `again` those that were exported but are not yet labelled."""
    if output.is_file() or any(output.glob("*")):
        raise EdgekitError(f"{output}: it is not empty. Choose a new folder.")
    if output.resolve().is_relative_to(site.state_dir.resolve()):
        raise EdgekitError(f"{output}: it is inside state_dir. Choose another place.")
    _check_access(site)
    camera = _choose(site, camera)
    slot, waiting = _slot(site, camera), site.state_dir / _EXPORTED / camera
    written, output = str(output / (COCO_FILE if coco else TASKS)), _as_the_service(output, site.state_dir)
    spec, model, entries = _take(slot, camera, again)
    for entry in entries:
        name = entry["file_name"]
        entry["file_name"] = f"images/{name}"
        write_file(output / "images" / name, (waiting / name).read_bytes())
    if coco:
        about = f"Model-labelled by {model}. Correct it, then run edgekit labels import."
        write_coco(output / COCO_FILE, spec, entries, description=about, model_labelled=True)
    else:
        write_project(output, spec, entries, model)
    return {"camera": camera, "file": written, **_count(entries)}


def import_labels(site: Site, path: Path, checked: bool) -> dict[str, Any]:
    """Keep the labels that differ from the predictions or, if all were `checked`, every label."""
    _check_access(site)
    content = read_json(path)
    text = json.dumps(content).lower()
    named = {
        camera: [file for file in _waiting(site, camera) if file.stem.lower() in text]
        for camera in site.cameras
    }
    camera, *others = sorted(named, key=lambda name: -len(named[name]))
    if others and named[others[0]]:
        raise EdgekitError(f"{path}: it has frames of {camera} and {others[0]}. Give a file for each camera.")
    if not named[camera]:
        raise EdgekitError(
            f"{path}: it names no frame that was exported from {site.state_dir}. Keep the pictures' names."
        )
    spec = _slot(site, camera).history.base.manifest.spec
    become_owner(site.state_dir)
    return _keep(site, camera, spec, path, content, named[camera], checked)


def _as_the_service(output: Path, state_dir: Path) -> Path:
    """Make the folder, and return a way to it that stays open once sudo's root has been given up."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        if os.geteuid() == 0 and state_dir.exists() and (owner := state_dir.stat().st_uid):
            os.chown(output, owner, -1)
            os.chdir(output)
            output = Path()
    except OSError as error:
        raise EdgekitError(f"{output}: cannot make it ({error.strerror}). Choose another place.") from error
    become_owner(state_dir)
    return output


def _take(slot: Slot, camera: str, again: bool) -> tuple[ModelSpec, str, list[Entry]]:
    """Move the sample to where it waits, so that the service starts a new one."""
    site, spec = slot.site, slot.history.base.manifest.spec
    waiting = site.state_dir / _EXPORTED / camera
    with holding(waiting):
        earlier = read_entries(waiting / _PREDICTIONS, spec)
        known = {digest_in(file.name) for file in _waiting(site, camera)}
        for name, file in sampled(site.state_dir, camera).items():
            with suppress(FileNotFoundError):  # the service has just replaced it
                file.unlink() if digest_in(name) in known else file.rename(waiting / name)
        labelled = {
            Path(entry["file_name"]).name for entry in Corrected(site.state_dir, camera).entries(spec)
        }
        predicted = {entry["file_name"] for entry in earlier}
        new = [file for file in _waiting(site, camera) if file.name not in predicted]
        old = [entry for entry in earlier if entry["file_name"] not in labelled]
        if not new and not (again and old):
            cure = (
                f"--again writes the {len(old)} that await labels." if old else "Let the service run first."
            )
            raise EdgekitError(f"{site.state_dir}: {camera} has no new frames to label. {cure}")
        with closing(slot.open_first(slot.history.added())) as model:
            entries = [_predict(model, file) for file in new]
        write_coco(waiting / _PREDICTIONS, spec, earlier + entries, model_labelled=True)
    return spec, f"{model.bundle.manifest.name} {model.bundle.digest}", old * again + entries


def _predict(model: Model, file: Path) -> Entry:
    pixels, fit = prepare(read_picture(file), model.spec)
    label = model.task.as_label(model.engine.infer(pixels[None])[0], fit)
    return entry_of(file.name, fit.camera, label, outlines=True)


def _keep(
    site: Site, camera: str, spec: ModelSpec, path: Path, content: Any, pictures: list[Path], checked: bool
) -> dict[str, Any]:
    waiting, corrected = site.state_dir / _EXPORTED / camera, Corrected(site.state_dir, camera)
    with holding(waiting):
        labels = labels_in(path, content, pictures, spec)
        given = labels_in(waiting / _PREDICTIONS, read_json(waiting / _PREDICTIONS), pictures, spec)
        unchanged = {name for name, label in labels.items() if name in given and same(given[name], label)}
        if len(unchanged) == len(labels):
            raise EdgekitError(
                f"{path}: it holds no corrected label, and the model's own predictions are not truth. "
                "Correct the frames, then export JSON (not JSON-MIN) or COCO from the labelling tool."
            )
        entries = []
        for name in sorted(labels.keys() - (set() if checked else unchanged)):
            place = f"{'test' if is_held_out(name) else 'train'}/{name}"
            write_file(corrected.folder / place, (waiting / name).read_bytes())
            height, width = read_picture(waiting / name).shape[:2]
            entries.append(entry_of(place, (width, height), labels[name], outlines=False))
        corrected.add(spec, entries)
    return {
        "camera": camera,
        "folder": str(corrected.folder),
        **_count(entries),
        "unchanged": len(unchanged),
        "unlabelled": len(pictures) - len(labels),
    }


def _count(entries: list[Entry]) -> dict[str, int]:
    held_out = sum(is_held_out(entry["file_name"]) for entry in entries)
    return {"held_out": held_out, "train": len(entries) - held_out}


def _waiting(site: Site, camera: str) -> list[Path]:
    return sorted((site.state_dir / _EXPORTED / camera).glob("*.png"))


def _check_access(site: Site) -> None:
    if site.state_dir.exists() and not os.access(site.state_dir, os.R_OK | os.W_OK):
        raise EdgekitError(f"{site.state_dir}: this user may not change it. Use sudo.")


def _choose(site: Site, camera: str | None) -> str:
    if camera in site.cameras or (not camera and len(site.cameras) == 1):
        return camera or next(iter(site.cameras))
    raise EdgekitError(f"--camera: give one of {', '.join(site.cameras)}.")


def _slot(site: Site, camera: str) -> Slot:
    return next(slot for slot in slots_of(site) if camera in slot.cameras)
