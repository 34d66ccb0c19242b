"""Train the demo's four models again, on drawings alone: python -m benchmarks.demo_models"""

import shutil
import tempfile
from pathlib import Path

import edgekit
from edgekit.demo import MODELS
from edgekit.demo.farm import SCENES
from edgekit.training.run import GRAPH

SMALL = {"backbone": "mobilenetv4_conv_small_035", "pretrained": False}
# For each camera, its number of stills and its options.
RECIPES = {
    "parlour": (1000, {"size": (256, 192), "epochs": 16}),
    "lane": (800, {"size": (320, 128), "epochs": 70}),
    "gait": (1500, {"size": (384, 160), "epochs": 70}),
    "pasture": (1000, {"size": (384, 224), "epochs": 36, "batch_size": 12}),
}

if __name__ == "__main__":
    for camera, (stills, options) in RECIPES.items():
        with tempfile.TemporaryDirectory() as name:
            data, run = Path(name, "stills"), Path(name, "run")
            SCENES[camera].write_stills(data, stills, seed=0)
            edgekit.train(data, run, **SMALL, **options)
            shutil.copy(run / GRAPH, MODELS[SCENES[camera].station])
