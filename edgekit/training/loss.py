"""The segmentation loss."""

import torch
from torch import Tensor
from torch.nn import functional

from edgekit.datasets import IGNORE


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
