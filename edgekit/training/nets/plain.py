"""`lite`'s backbone for training from scratch: nine convolutions.

With no depthwise layers and no work at half resolution, it runs and learns faster than a MobileNet.
"""

import torch
from torch import Tensor, nn

# Each stage's channels, from stride 4 up, and the dilations of the layers that follow its first.
_STAGES = (32, ()), (48, (1,)), (80, (1,)), (128, (1, 2, 4))


class Plain(nn.Module):
    def __init__(self, colours: int, levels: int) -> None:
        """It gives the features of its last `levels` stages."""
        super().__init__()
        self.levels, self.stages, inputs = levels, nn.ModuleList(), colours
        for width, dilations in _STAGES:
            # The stem takes each patch of 4x4 pixels whole.
            kernel, stride, padding = (3, 2, 1) if self.stages else (4, 4, 0)
            first = nn.Conv2d(inputs, width, kernel, stride, padding, bias=False)
            residuals = (_Residual(width, dilation) for dilation in dilations)
            self.stages.append(nn.Sequential(first, nn.BatchNorm2d(width), nn.ReLU(), *residuals))
            inputs = width

    def forward(self, features: Tensor) -> list[Tensor]:
        return [features := stage(features) for stage in self.stages][-self.levels :]


class _Residual(nn.Sequential):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(nn.Conv2d(width, width, 3, 1, dilation, dilation, bias=False), nn.BatchNorm2d(width))

    def forward(self, features: Tensor) -> Tensor:
        convolution, norm = self
        return torch.relu(features + norm(convolution(features)))
