"""Muon for the weight matrices, and AdamW for the rest.

Muon (Jordan et al., 2024) needs a fraction of AdamW's steps here. torch's takes no convolutions, and
timm's computes in bfloat16, which is twenty times slower on a CPU that lacks it.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

_WEIGHT_DECAY = 0.1
_MOMENTUM = 0.95
# Five rounds of this odd polynomial take a matrix's singular values close to 1.
_ROUNDS, _POLYNOMIAL = 5, (3.4445, -4.7750, 2.0315)


def make_optimisers(net: nn.Module) -> list[Optimizer]:
    """The loop sets their learning rate."""
    matrices, filters, scalars = [], [], []
    for name, weight in net.named_parameters():
        if weight.ndim < 2:
            scalars.append(weight)
        elif min(weight.shape[:2]) < 4 or name.startswith("head."):  # also stems and depthwise layers
            filters.append(weight)
        else:
            matrices.append(weight)
    groups = [{"params": filters, "weight_decay": _WEIGHT_DECAY}, {"params": scalars, "weight_decay": 0}]
    return [_Muon(matrices, {"lr": 0.0}), AdamW(groups, betas=(0.9, 0.95), fused=True)]


class _Muon(Optimizer):
    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state["momentum"] = torch.zeros_like(weight)
                ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                update = _orthogonalise(ahead.flatten(1))
                # This size matches AdamW's updates, so that one learning rate serves both.
                size = 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * _WEIGHT_DECAY)
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    first, third, fifth = _POLYNOMIAL
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first
        )
    return matrix
