"""Stand-ins for an empty stall, each made in a way that training does not use."""

import numpy as np

from edgekit.datasets import open_dataset
from edgekit.simulator import parlour
from edgekit.tasks.prepare import stretch, to_channels


def empty_stalls(data, each):
    """Yield the kind and a 640x480 uint8 frame, `each` times for every kind."""
    rng = np.random.default_rng(7)
    # The dated frames come from the fixed camera, where the animal stands in the right half.
    frames = (
        sample.load() for sample in open_dataset(data).split("test") if sample.group.startswith("2023-")
    )
    walls = [to_channels(picture, 1)[:, :160, 0] for picture, mask in frames if not mask[:, :160].any()]
    rows, columns = np.mgrid[-1:1:480j, -1:1:640j]

    for index in range(each):
        wall = np.pad(walls[index % len(walls)], ((0, 0), (0, 480)), "reflect")
        yield "mirrored stall", stretch(wall + rng.normal(0, rng.uniform(0, 3), wall.shape))

        yield "simulated stall", parlour.photograph(parlour.draw_stall(rng), None, rng)[0]

        # The lens's own warmth, and a few counts of shot noise.
        shading = rng.uniform(-12, 12) * (rows**2 + columns**2)
        yield "blank wall", stretch(rng.poisson(rng.uniform(1, 20), shading.shape) + np.round(shading))
