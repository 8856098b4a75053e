"""The linear map from 660 attention maps to a few channels, fitted before the cache so that the cache is small."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.core.bins import AXES, UNKNOWN_LABEL, compute_pair_labels
from foldline.nn.language_model import HEAD_COUNT, LAYER_COUNT, LanguageModel
from foldline.training.corpus import CorpusChain

CHANNELS = 64
_PAIRS_PER_CHAIN = 2000
_MAX_SEPARATION = 32
# Some heads attend beside a contact rather than to it. The convolutions can use them,
# so the fit also predicts the distances at these offsets.
_OFFSETS = ((-1, 0), (1, 0), (0, -1), (0, 1), (2, 2), (2, -2), (-2, 2), (-2, -2), (4, 0), (0, 4), (-4, 0), (0, -4))
_CLASSES = 13  # three bins a class, and no contact


def sample_pairs(language_model: LanguageModel, chain: CorpusChain) -> dict[str, Tensor]:
    """Return attention both ways, separation and coarse labels for residue pairs, close ones favoured."""
    labels = compute_pair_labels(chain.backbone)
    i, j = np.nonzero(labels["dist"] != UNKNOWN_LABEL)
    dist = labels["dist"][i, j]
    weight = np.where(dist == 0, 0.5, np.where(dist <= 16, 4.0, 1.0)) * np.where(abs(i - j) < 5, 0.15, 1)
    selected = np.random.default_rng(len(i)).choice(len(i), min(_PAIRS_PER_CHAIN, len(i)), False, weight / weight.sum())
    i, j = i[selected], j[selected]

    padded = np.pad(labels["dist"], 4, constant_values=UNKNOWN_LABEL)
    bins = np.stack([labels[name][i, j] for name in AXES] + [padded[i + 4 + a, j + 4 + b] for a, b in _OFFSETS], 1)
    maps = language_model.compute_features(
        chain.sequence, [LAYER_COUNT], torch.eye(LAYER_COUNT * HEAD_COUNT)
    ).attention.cpu()
    return {
        "attention": torch.stack([maps[i, j], maps[j, i]], 1).half(),
        "separation": torch.from_numpy(np.clip(j - i, -_MAX_SEPARATION, _MAX_SEPARATION) + _MAX_SEPARATION),
        "labels": torch.from_numpy(np.where(bins == UNKNOWN_LABEL, UNKNOWN_LABEL, (bins + 2) // 3)),
    }


def fit_projection(samples: list[dict[str, Tensor]], epochs: int = 6, batch_size: int = 1024) -> Tensor:
    """Return the (660, CHANNELS) first layer of a small pair classifier, whitened on long-range pairs."""
    torch.manual_seed(0)
    attention, separation, labels = (torch.cat([sample[key] for sample in samples]) for key in samples[0])
    distant = attention[(separation - _MAX_SEPARATION).abs() >= 6][::8, 0].float()
    mean, scale = distant.mean(0), distant.std(0) + 0.03

    project = nn.Linear(LAYER_COUNT * HEAD_COUNT, CHANNELS, bias=False)
    embed = nn.Embedding(2 * _MAX_SEPARATION + 1, 2 * CHANNELS)
    classify = nn.Sequential(
        nn.Linear(2 * CHANNELS, 192), nn.LayerNorm(192), nn.ReLU(), nn.Linear(192, labels.shape[1] * _CLASSES)
    )
    with torch.no_grad():
        project.weight *= 0.3  # what is left of the random start is noise in the cache
    optimizer = torch.optim.AdamW(nn.ModuleList([project, embed, classify]).parameters(), weight_decay=0.1)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(labels)).split(batch_size)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, len(batches), pct_start=0.1)
    weights = torch.tensor([3.0, 1, 1, 1] + [0.3] * len(_OFFSETS))
    for rows in batches:
        hidden = project(attention[rows].float().sub_(mean).div_(scale)).flatten(1) + embed(separation[rows])
        losses = F.cross_entropy(classify(hidden).view(-1, _CLASSES), labels[rows].flatten(), reduction="none")
        optimizer.zero_grad()
        (losses.view(len(rows), -1) @ weights).mean().backward()
        optimizer.step()
        schedule.step()

    projection = project.weight.detach().T / scale[:, None]
    variances, axes = torch.linalg.eigh(torch.cov((distant @ projection).T))
    # Partial whitening: the weakest directions stay weak.
    return (projection @ axes / (variances + 0.1 * variances.mean()).sqrt()).flip(1).contiguous()
