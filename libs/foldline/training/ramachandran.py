"""Fitting of the phi and psi frequencies that folding uses as its background."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save
from scipy.ndimage import gaussian_filter

from foldline.core.bins import TORSION_BINS, UNKNOWN_LABEL, compute_torsion_labels
from foldline.core.files import write_atomically
from foldline.core.sequence import AMINO_ACIDS, encode_sequence
from foldline.training.corpus import CorpusChain


def fit_ramachandran(chains: list[CorpusChain], path: Path) -> None:
    """Write (2, 20, 36, 36) frequencies, by whether proline follows and by amino acid, from one chain per cluster."""
    counts = np.zeros((2, len(AMINO_ACIDS) + 1, TORSION_BINS**2))
    for chain in {chain.cluster: chain for chain in chains if chain.split == "train"}.values():
        labels, _ = compute_torsion_labels(chain.backbone)
        residues = np.array(encode_sequence(chain.sequence))
        known_indices = np.flatnonzero(labels != UNKNOWN_LABEL)
        np.add.at(
            counts,
            (
                (residues[known_indices + 1] == AMINO_ACIDS.index("P")).astype(int),
                residues[known_indices],
                labels[known_indices],
            ),
            1,
        )
    grid = counts[:, :-1].reshape(2, -1, TORSION_BINS, TORSION_BINS)
    grid /= grid.sum((2, 3), keepdims=True)
    # The wide tails give forbidden regions a slope toward allowed ones.
    smooth = sum(
        weight * gaussian_filter(grid, (0, 0, width, width), mode="wrap", truncate=6)
        for weight, width in ((0.97, 0.7), (0.028, 1.6), (0.002, 4.0))
    )
    write_atomically(path, save({"frequencies": np.asarray(smooth, np.float32)}))
