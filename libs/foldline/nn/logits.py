"""Conversions of logits, and per-pair merging of predictions by divergence from the background (paper, 2.5)."""

from collections.abc import Iterable
from functools import cache
from itertools import chain, islice

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from foldline.core.bins import ANGLES, AXES, TORSION_BINS
from foldline.core.geometry import Geometry
from foldline.weights import BACKGROUND

# A network's outputs by name. The logits of angles are conditional on contact.
type Logits = dict[str, Tensor]

SEPARATION_CLASS_COUNT = 2 * 35 + 1
_PER_RESIDUE_OUTPUTS = ("torsions", "cis")
_MIN_PROBABILITY = 1e-8


def compute_separation_classes(offsets: Tensor) -> Tensor:
    """Return the background table's row for each of `offsets` (j - i): exact up to ±16, and logarithmic beyond."""
    separation = offsets.abs().clamp(max=400)
    coarse = 16 + (4 * (separation.clamp(min=16) / 16).log2()).ceil().long()
    return SEPARATION_CLASS_COUNT // 2 + offsets.sign() * torch.where(separation <= 16, separation, coarse)


@cache
def _load_background(device: torch.device) -> Logits:
    return {name: table.log().to(device) for name, table in load_file(BACKGROUND).items()}


def compute_divergence(logits: Logits, positions: Tensor) -> Tensor:
    """Return the (L, L) KL divergence from the background, averaged over the geometries and both pair directions."""
    classes, background = compute_separation_classes(positions - positions[:, None]), _load_background(positions.device)
    divergences = {}
    for name in AXES:
        log_p = logits[name].log_softmax(-1)
        divergences[name] = (log_p.exp() * (log_p - background[name][classes])).sum(-1)
    contact_probability = 1 - logits["dist"].softmax(-1)[..., 0]
    mean = (divergences["dist"] + contact_probability * sum(divergences[name] for name in ANGLES)) / len(AXES)
    return (mean + mean.T) / 2


def merge_predictions(predictions: Iterable[Logits], positions: Tensor) -> Logits:
    """Return the divergence-weighted mean of `predictions` for the residues at (L,) `positions`.

    They are consumed lazily, so memory does not grow with their count. An output may be missing from some of them.
    """
    first, *second = islice(remaining := iter(predictions), 2)
    if not second:
        return first
    sums: Logits = {}
    total_weights: Logits = {}
    for logits in chain([first], second, remaining):
        pair_weight = compute_divergence(logits, positions).exp()[..., None]  # bounded by the background's floor
        angle_weight = pair_weight * (1 - logits["dist"].softmax(-1)[..., :1]) + _MIN_PROBABILITY
        for name, values in logits.items():
            weight = pair_weight if name == "dist" else angle_weight if name in ANGLES else pair_weight.mean(1)
            sums[name] = (values if name == "usage" else values.softmax(-1)) * weight + sums.get(name, 0)
            total_weights[name] = weight + total_weights.get(name, 0)
    means = {name: total / total_weights[name] for name, total in sums.items()}
    return {name: mean if name == "usage" else mean.add_(_MIN_PROBABILITY).log_() for name, mean in means.items()}


def convert_to_geometry(logits: Logits) -> Geometry:
    """Return `logits` as float16 probabilities, with the no-contact bin added to the angles."""
    no_contact = logits["dist"].softmax(-1)[..., :1].clone()
    arrays = {}
    for name in (*AXES, *_PER_RESIDUE_OUTPUTS):
        probabilities = logits[name].softmax(-1)
        arrays[name] = (
            (torch.cat([no_contact, probabilities.mul_(1 - no_contact)], -1) if name in ANGLES else probabilities)
            .half()
            .cpu()
            .numpy()
        )
    torsions, cis = arrays.pop("torsions"), arrays.pop("cis")
    return Geometry(**arrays, torsions=torsions.reshape(-1, TORSION_BINS, TORSION_BINS), cis=cis[:, 1])


def convert_to_logits(geometry: Geometry, rows: np.ndarray, device: torch.device) -> Logits:
    """Return (n, n, bins) logits of `geometry` at the indices `rows`. trRosetta's 15° bins are resampled to 10°."""
    logits = {}
    for name, axis in AXES.items():
        probabilities = torch.from_numpy(getattr(geometry, name)[rows[:, None], rows]).to(device, torch.float32)
        if name in ANGLES:
            common_bin_count = axis.count * 2
            probabilities = (
                probabilities[..., 1:]
                .repeat_interleave(common_bin_count // (probabilities.shape[-1] - 1), -1)
                .unflatten(-1, (axis.count, 2))
                .sum(-1)
            )
        logits[name] = probabilities.add(_MIN_PROBABILITY).log_()
    return logits
