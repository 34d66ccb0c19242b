"""What every network is."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgekit.tasks import ModelSpec
from edgekit.training.loss import Targets, peak_loss, segment_loss

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Net(nn.Module):
    """(N, H, W, C) uint8 frames to the output that the spec describes or, given targets, to the loss."""

    mean: Tensor
    gain: Tensor

    def __init__(
        self, spec: ModelSpec, mean: Sequence[float] = _IMAGENET[0], std: Sequence[float] = _IMAGENET[1]
    ) -> None:
        """`mean` and `std` are on a scale of 0 to 1, for all colours or for each that the network takes."""
        super().__init__()
        self.spec = spec
        self.register_buffer("mean", 255 * torch.tensor(mean).float().reshape(1, -1, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(std).float().reshape(1, -1, 1, 1)))

    def forward(self, frames: Tensor, targets: Targets | None = None) -> Tensor:
        # TensorRT allows nothing but a cast on a uint8 input.
        pixels = frames.float()
        if self.spec.channels == 4:
            pixels = pixels[..., :3]
        # In this order, an engine whose convolutions take channels last never moves a pixel.
        pixels = (pixels - self.mean.flatten()).permute(0, 3, 1, 2) * self.gain
        return self.predict(pixels) if targets is None else self.loss(pixels, targets)

    def predict(self, pixels: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, pixels: Tensor, targets: Targets) -> Tensor:
        if self.spec.task == "segment":
            return segment_loss(self.predict(pixels), targets["mask"], dice=False)
        return peak_loss(self.predict(pixels), targets)


def against_background(logits: Tensor) -> Tensor:
    """(N, K, h, w) logits as the (N, K - 1, h, w) that the task takes."""
    return logits[:, 1:] - logits[:, :1]


def resized(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, like.shape[2:], mode="bilinear")
