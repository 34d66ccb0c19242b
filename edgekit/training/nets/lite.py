"""`lite`: a timm backbone or a plain one, with a light top-down neck, built to quantise well.

The neck has only convolutions, ReLU, nearest-neighbour upsampling and sums, which TensorRT and
OpenVINO both fuse into INT8 kernels.
"""

import logging
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.errors import EdgekitError
from edgekit.tasks import ModelSpec, task_of
from edgekit.training.loss import Targets, instance_loss, segment_loss
from edgekit.training.nets.base import Net
from edgekit.training.nets.plain import Plain
from edgekit.training.run import PLAIN
from edgekit.training.weights import Start, fetching

# Channels of the neck, from stride 32 down. Masks end at stride 4, and the others at 8.
_NECKS = {"segment": (64, 48, 32, 16), "detect": (64, 64, 64), "pose": (64, 64, 64)}
# At the start, about one cell in fifty holds a peak, and a box is a few cells across.
_PEAK_BIAS, _REACH_BIAS = -4.0, 1.5


class Lite(Net):
    def __init__(self, spec: ModelSpec, start: Start, backbone: str) -> None:
        widths, colours = _NECKS[spec.task], min(spec.channels, 3)
        if backbone == PLAIN:
            # One mean for all colours is several times quicker to subtract.
            super().__init__(spec, [0.5], [0.25])
            self.backbone: nn.Module = Plain(colours, len(widths))
        else:
            features = _backbone(backbone, colours, start, len(widths))
            mean, std = (features.pretrained_cfg[key] for key in ("mean", "std"))
            super().__init__(spec, *((mean, std) if colours == 3 else ([fmean(mean)], [fmean(std)])))
            self.backbone = features

        with torch.no_grad():
            maps = self.backbone.eval()(torch.zeros(1, colours, 64, 64))
        deepest, *skips = (feature.shape[1] for feature in reversed(maps))
        self.top = nn.Sequential(_conv(deepest, widths[0], 1), nn.ReLU())
        self.laterals = nn.ModuleList(_conv(*sides, 1) for sides in zip(skips, widths, strict=False))
        self.merges = nn.ModuleList(nn.Sequential(_conv(*sides, 3), nn.ReLU()) for sides in pairwise(widths))
        self.head = _head(widths[-1], spec)
        self.train()

    def predict(self, pixels: Tensor) -> Tensor:
        deepest, *skips = reversed(self.backbone(pixels))
        features = self.top(deepest)
        for skip, lateral, merge in zip(skips, self.laterals, self.merges, strict=True):
            features = merge(torch.relu(lateral(skip) + functional.interpolate(features, scale_factor=2.0)))
        logits: Tensor = self.head(features)
        return logits

    def loss(self, pixels: Tensor, targets: Targets) -> Tensor:
        output = self.predict(pixels)
        return segment_loss(output, targets["mask"]) if "mask" in targets else instance_loss(output, targets)


build = Lite


def _head(inputs: int, spec: ModelSpec) -> nn.Module:
    maps, classes = task_of(spec).maps, len(spec.classes) - 1
    if spec.task == "segment":
        return nn.Conv2d(inputs, maps, 3, padding=1)
    head = nn.Conv2d(inputs, maps, 1)
    nn.init.normal_(head.weight, std=0.01)
    biases = [_PEAK_BIAS] * classes + [_REACH_BIAS] * 4 + [0.0] * 2 * len(spec.keypoints)
    head.bias = nn.Parameter(torch.tensor(biases + [_PEAK_BIAS] * len(spec.keypoints)))
    return head


def _conv(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def _backbone(name: str, colours: int, start: Start, levels: int) -> "timm.models.FeatureListNet":
    if not timm.is_model(name):
        raise EdgekitError(f"--backbone: timm has no model called {name}. See timm.list_models().")
    # timm warns of the classifier's weights, which are dropped on purpose.
    logging.getLogger("timm").setLevel(logging.ERROR)
    source = {"pretrained_cfg_overlay": {"file": str(start)}} if isinstance(start, Path) else {}
    with fetching(start if source else name):
        backbone = timm.create_model(
            name,
            pretrained=bool(start),
            in_chans=colours,
            features_only=True,
            out_indices=tuple(range(-levels, 0)),
            **source,
        )
    if backbone.feature_info.reduction() != [4, 8, 16, 32][-levels:]:
        raise EdgekitError(
            f"--backbone: {name} has no features at strides 4 to 32. Choose a convolutional one."
        )
    if name.startswith("mobilenetv4"):
        # Its last stage only widens the features for the classifier.
        backbone.blocks[-1] = nn.Identity()
    return backbone
