"""The check's findings."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.datasets import Dataset, Sample
from edgekit.datasets.pictures import encode_png
from edgekit.errors import EdgekitError
from edgekit.files import write_file
from edgekit.inspection.figures import contact_sheet, density_maps
from edgekit.inspection.frames import BOX_MEASURES, MASK_MEASURES, Summary, summarise_all
from edgekit.inspection.leaks import find_leaks
from edgekit.progress import progress_bar

# A held-out split, and one that has shaped the model.
_LEAKS = (("val", "train"), ("test", "train"), ("test", "val"))


def check_dataset(dataset: Dataset, pictures: Path | None = None) -> dict[str, Any]:
    """Read every frame. With `pictures`, also draw a contact sheet and density maps into that folder."""
    samples, schema = dataset.split("all"), dataset.schema
    summaries: dict[str, Summary] = {}
    unreadable = []
    with progress_bar("Checking") as show:
        for index, (sample, summary) in enumerate(zip(samples, summarise_all(samples), strict=True)):
            if isinstance(summary, EdgekitError):
                unreadable.append(str(summary))
            else:
                summaries[sample.name] = summary
            show(index / len(samples), "")
    if not summaries:
        raise EdgekitError(unreadable[0])

    def readable(split: list[Sample]) -> list[Sample]:
        return [sample for sample in split if sample.name in summaries]

    splits = {
        name: (kept, np.stack([summaries[sample.name].thumbnail for sample in kept]))
        for name, split in dataset.splits.items()
        if (kept := readable(split))
    }
    names = MASK_MEASURES if schema.task == "segment" else BOX_MEASURES
    measures = dict(zip(names, np.concatenate([item.measures for item in summaries.values()]).T, strict=True))
    counts = Counter(index for item in summaries.values() for index in item.classes)
    sizes = Counter("{}x{}".format(*item.size) for item in summaries.values())
    if pictures:
        write_file(pictures / "contact-sheet.png", encode_png(contact_sheet(readable(samples))))
        write_file(pictures / "maps.png", encode_png(density_maps(measures)))
    return {
        "format": dataset.format,
        "task": schema.task,
        "frames": {name: len(split) for name, split in dataset.splits.items()},
        "empty_frames": sum(not item.classes for item in summaries.values()),
        "sizes": dict(sizes.most_common(5)),
        "classes": {name: counts[index] for index, name in enumerate(schema.classes) if index},
        "keypoints": schema.keypoints,
        "statistics": {
            name: {"mean": float(values.mean()), "median": float(np.median(values))}
            for name, values in measures.items()
            if values.size
        },
        "leaks": {
            f"{a} in {b}": find_leaks(splits[a], splits[b]) for a, b in _LEAKS if {a, b} <= splits.keys()
        },
        "faults": dataset.faults,
        "unreadable": unreadable,
    }
