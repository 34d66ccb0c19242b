"""What the MODEL of `edgekit export` names."""

import logging
from dataclasses import dataclass
from pathlib import Path

from edgekit.errors import EdgekitError, needs_extra
from edgekit.training.run import GRAPH, RUN_FILE, Run

log = logging.getLogger(__name__)

READY = Path(__file__).parents[1] / "ready"


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    graph: bytes
    # The dataset that a run was trained on.
    data: Path | None = None


def find_source(model: Path) -> Source:
    if (model / RUN_FILE).exists():
        return _from_run(model)
    ready = {path.stem: path for path in sorted(READY.glob("*.onnx"))}
    # A ready model's name wins over a folder, since a dataset is often called the same.
    path = ready.get(str(model), model)
    if not path.is_file():
        cause = f"this folder has no {RUN_FILE}" if model.is_dir() else "no such file or folder"
        raise EdgekitError(
            f"{model}: {cause}. Give a run, an ONNX file or a ready model ({', '.join(ready)})."
        )
    return Source(path.resolve().parent.name if path.name == GRAPH else path.stem, path, path.read_bytes())


def _from_run(folder: Path) -> Source:
    run, path = Run.read(folder), folder / GRAPH
    if not run.finished:
        log.warning("%s has not finished; exporting its best weights so far", folder)
    if run.finished and path.is_file():
        graph = path.read_bytes()
    else:
        with needs_extra("train"):
            from edgekit.training.to_onnx import to_onnx
        graph = to_onnx(folder, run.recipe)
    return Source(folder.resolve().name, path, graph, run.recipe.data)
