"""The losses."""

import torch
from torch import Tensor
from torch.nn import functional

from edgekit.datasets import IGNORE


def loss_of(output: Tensor, targets: dict[str, Tensor]) -> Tensor:
    return segment_loss(output, targets["mask"]) if "mask" in targets else instance_loss(output, targets)


def segment_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy plus per-image soft Dice, for (N, K - 1, h, w) logits and (N, H, W) uint8 labels."""
    logits = functional.interpolate(logits.float().contiguous(), labels.shape[1:], mode="bilinear")
    counted = (labels != IGNORE)[:, None].float()
    classes = torch.arange(1, logits.shape[1] + 1, device=labels.device).reshape(1, -1, 1, 1)
    truth = (labels[:, None] == classes).float()
    # The softmax's normaliser, with the background's logit fixed at 0.
    log_total = functional.softplus(logits if len(classes[0]) == 1 else logits.logsumexp(1, keepdim=True))
    entropy = ((log_total - (logits * truth).sum(1, keepdim=True)) * counted).mean()
    belief = torch.exp(logits - log_total) * counted
    smoothing = 0.001 * labels[0].numel()
    dice = (2 * (belief * truth).sum((2, 3)) + smoothing) / ((belief + truth).sum((2, 3)) + smoothing)
    return 2 * entropy + 1 - dice.mean()


def instance_loss(output: Tensor, targets: dict[str, Tensor]) -> Tensor:
    """For (N, maps, h, w) outputs and the maps of `dense_targets`."""
    parts = [targets[name].shape[1] for name in ("heat", "reach", "offsets", "points")]
    heat, log_reach, offsets, points = output.float().split(parts, dim=1)
    weight, counted = targets["weight"], 1 - targets["ignored"]
    animals = weight.sum().clamp(min=1)

    # Generalised IoU. Both boxes hold the cell's centre, so their reaches give the overlap.
    def area(reach: Tensor) -> Tensor:
        return (reach[:, :2] + reach[:, 2:]).prod(dim=1, keepdim=True)

    ours, theirs = log_reach.clamp(-8, 8).exp(), targets["reach"]
    shared = area(torch.minimum(ours, theirs))
    union = area(ours) + area(theirs) - shared
    giou = shared / union + union / area(torch.maximum(ours, theirs)) - 1
    loss = _focal(heat, targets["heat"], counted) + 2 * ((1 - giou) * weight).sum() / animals
    if points.shape[1]:
        seen = targets["seen"].repeat_interleave(2, dim=1) * weight
        loss = loss + 10 * ((offsets - targets["offsets"]).abs() * seen).sum() / seen.sum().clamp(min=1)
        loss = loss + 2 * _focal(points, targets["points"], counted)
    return loss


def _focal(logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
    """Cross-entropy towards soft peaks, turned down where the model is already close."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return 4 * (entropy * (logits.sigmoid() - target).square() * counted).sum() / target.sum().clamp(min=16)
