"""The background distribution of each geometry by sequence separation, which weights merged predictions."""

from pathlib import Path

import torch
from safetensors.torch import save

from foldline.core.bins import ANGLES, AXES, compute_pair_labels
from foldline.core.files import write_atomically
from foldline.nn.logits import SEPARATION_CLASS_COUNT, compute_separation_classes
from foldline.training.corpus import CorpusChain

_MAX_CHAIN_COUNT = 1500
_UNIFORM_FRACTION = 0.002  # mixed in, so that no bin has probability zero


def fit_background(chains: list[CorpusChain], path: Path) -> None:
    """Write a (separation classes, bins) table for each geometry to `path`. Angles are conditional on contact."""
    families = list({chain.family: chain for chain in chains if chain.split == "train"}.values())
    counts = {name: torch.zeros(SEPARATION_CLASS_COUNT, axis.count + 1) for name, axis in AXES.items()}
    for chain in families[:: len(families) // _MAX_CHAIN_COUNT + 1]:
        positions = torch.arange(len(chain.sequence))
        classes = compute_separation_classes(positions - positions[:, None])
        for name, values in compute_pair_labels(chain.backbone).items():
            labels, table = torch.from_numpy(values), counts[name]
            cells = (classes * table.shape[1] + labels)[labels >= 0]
            table += cells.bincount(minlength=table.numel()).view_as(table)
    tables = {}
    for name, table in counts.items():
        table = (table[:, 1:] if name in ANGLES else table) + 1
        tables[name] = (1 - _UNIFORM_FRACTION) * table / table.sum(1, keepdim=True) + _UNIFORM_FRACTION / table.shape[1]
    write_atomically(path, save(tables))
