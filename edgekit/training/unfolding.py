"""A ready model's ONNX weights, back in a network that can train."""

from typing import Any

import onnx
import torch
from torch import Tensor, nn

from edgekit.training.nets.base import Net


@torch.no_grad()
def unfold(net: Net, graph: onnx.ModelProto, frames: Tensor) -> None:
    """A graph has each normalisation folded into its convolution. Part them again, with the same output.

    Each normalisation gets the statistics of `frames`, and the scale and shift that undo them.
    """
    stored = {item.name: torch.tensor(onnx.numpy_helper.to_array(item)) for item in graph.graph.initializer}
    convolutions = {node.input[1]: node.input[1:] for node in graph.graph.node if node.op_type == "Conv"}
    names = {layer: name for name, layer in net.named_modules()}
    # The scale and bias that the latest convolution leaves to its normalisation.
    owed: list[Tensor] = []

    def fill(layer: Any, inputs: tuple[Tensor]) -> None:
        if isinstance(layer, nn.Conv2d):
            weight, bias = (stored[name] for name in convolutions[f"{names[layer]}.weight"])
            if layer.bias is None:
                # Folded filters differ widely in size, and would learn at as many rates.
                owed[:] = weight.flatten(1).norm(dim=1).clamp_min(1e-8), bias
                weight = weight / owed[0][:, None, None, None]
            else:
                layer.bias.copy_(bias)
            layer.weight.copy_(weight)
            return
        (scale, bias), (variance, mean) = owed, torch.var_mean(inputs[0], (0, 2, 3))
        layer.running_mean.copy_(mean)
        layer.running_var.copy_(variance)
        layer.weight.copy_(scale * (variance + layer.eps).sqrt())
        layer.bias.copy_(scale * mean + bias)

    layers = [layer for layer in names if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [layer.register_forward_pre_hook(fill) for layer in layers]
    net.eval()(frames)
    net.train()
    for hook in hooks:
        hook.remove()
