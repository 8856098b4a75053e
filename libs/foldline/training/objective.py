"""The geometry network's loss, and the measure that validation reports."""

import torch
from torch import Tensor
from torch.nn import functional as F

from foldline.core.bins import CONTACT_BINS, UNKNOWN_LABEL

_WEIGHTS = {"dist": 1.0, "omega": 0.6, "theta": 0.6, "phi": 0.6, "torsions": 0.15, "cis": 0.15}


def compute_crop_loss(logits: dict[str, Tensor], labels: dict[str, Tensor]) -> Tensor:
    """Return the weighted cross entropy per pair and per residue. Angles count only for pairs in contact."""
    total = logits["dist"].new_zeros((), dtype=torch.float32)
    for name, weight in _WEIGHTS.items():
        target = labels[name].flatten()
        known = (target != UNKNOWN_LABEL).sum().clamp(min=1)
        if name in ("omega", "theta", "phi"):
            target = torch.where(target > 0, target - 1, UNKNOWN_LABEL)
        total = total + weight * F.cross_entropy(logits[name].flatten(0, -2).float(), target, reduction="sum") / known
    return total


def compute_long_range_precision(distance_logits: Tensor, labels: Tensor) -> float:
    """Return the fraction of true contacts among the L likeliest, 24 or more residues apart."""
    eligible = (labels != UNKNOWN_LABEL).triu(24)
    likelihood = distance_logits[eligible].float().softmax(-1)[:, CONTACT_BINS].sum(-1)
    selected = labels[eligible][likelihood.topk(min(len(labels), len(likelihood))).indices]
    return float(((selected >= CONTACT_BINS.start) & (selected < CONTACT_BINS.stop)).sum() / max(len(selected), 1))
