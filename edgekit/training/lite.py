"""`lite`: a timm backbone with a light top-down neck, built to quantise well.

The neck has only convolutions, ReLU, nearest-neighbour upsampling and sums, which TensorRT and
OpenVINO both fuse into INT8 kernels.
"""

import logging
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.errors import EdgekitError
from edgekit.tasks import ModelSpec, task_of

# Channels of the neck, from stride 32 down. Masks end at stride 4, and the others at 8.
_NECKS = {"segment": (64, 48, 32, 16), "detect": (64, 64, 64), "pose": (64, 64, 64)}
# At the start, about one cell in fifty holds a peak, and a box is a few cells across.
_PEAK_BIAS, _REACH_BIAS = -4.0, 1.5


class Lite(nn.Module):
    """(N, H, W, C) uint8 frames to the (N, maps, h, w) output that the task describes."""

    mean: Tensor
    gain: Tensor

    def __init__(self, spec: ModelSpec, backbone: str, pretrained: bool) -> None:
        super().__init__()
        self.colours = min(spec.channels, 3)
        widths = _NECKS[spec.task]
        self.backbone = _backbone(backbone, self.colours, pretrained, len(widths))
        mean, std = (torch.tensor(self.backbone.pretrained_cfg[key]) * 255 for key in ("mean", "std"))
        if self.colours == 1:
            mean, std = mean.mean(), std.mean()
        self.register_buffer("mean", mean.reshape(1, -1, 1, 1))
        self.register_buffer("gain", 1 / std.reshape(1, -1, 1, 1))

        with torch.no_grad():
            maps = self.backbone.eval()(torch.zeros(1, self.colours, 64, 64))
        deepest, *skips = (feature.shape[1] for feature in reversed(maps))
        self.top = nn.Sequential(_conv(deepest, widths[0], 1), nn.ReLU())
        self.laterals = nn.ModuleList(_conv(*sides, 1) for sides in zip(skips, widths, strict=False))
        self.merges = nn.ModuleList(nn.Sequential(_conv(*sides, 3), nn.ReLU()) for sides in pairwise(widths))
        self.head = _head(widths[-1], spec)
        self.train()

    def forward(self, frames: Tensor) -> Tensor:
        # TensorRT allows nothing but a cast on a uint8 input.
        pixels = frames.float().permute(0, 3, 1, 2)
        if self.colours == 3:
            pixels = pixels[:, :3]
        deepest, *skips = reversed(self.backbone((pixels - self.mean) * self.gain))
        features = self.top(deepest)
        for skip, lateral, merge in zip(skips, self.laterals, self.merges, strict=True):
            features = merge(torch.relu(lateral(skip) + functional.interpolate(features, scale_factor=2.0)))
        logits: Tensor = self.head(features)
        return logits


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


def _backbone(name: str, colours: int, pretrained: bool, levels: int) -> "timm.models.FeatureListNet":
    if not timm.is_model(name):
        raise EdgekitError(f"--backbone: timm has no model called {name}. See timm.list_models().")
    # timm warns of the classifier's weights, which are dropped on purpose.
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        backbone = timm.create_model(
            name,
            pretrained=pretrained,
            in_chans=colours,
            features_only=True,
            out_indices=tuple(range(-levels, 0)),
        )
    except Exception as error:  # the hub's client has many errors, with no common base
        raise EdgekitError(
            f"--backbone: cannot load {name} ({str(error).splitlines()[0]}). "
            "Pretrained weights come from huggingface.co; --from-scratch trains without them."
        ) from error
    if backbone.feature_info.reduction() != [4, 8, 16, 32][-levels:]:
        raise EdgekitError(
            f"--backbone: {name} has no features at strides 4 to 32. Choose a convolutional one."
        )
    if name.startswith("mobilenetv4"):
        # Its last stage only widens the features for the classifier.
        backbone.blocks[-1] = nn.Identity()
    return backbone
