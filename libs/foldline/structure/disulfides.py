"""Disulfide candidates from the backbone alone."""

import numpy as np
from numpy.typing import NDArray

from foldline.structure.backbone import Floats, compute_distances, compute_virtual_cb

IDEAL_CB_DISTANCE, BOND_LENGTH = 3.9, 2.04  # Å
ALL_ATOM_TOLERANCE = 1.0  # Å


def select_disjoint_pairs(pairs: NDArray[np.integer], lengths: Floats) -> list[tuple[int, int]]:
    """Select from (K, 2) `pairs` in order of their (K,) `lengths`, skipping any that reuses an index."""
    selected_pairs, used_indices = [], set[int]()
    for first, second in pairs[np.argsort(lengths, kind="stable")].tolist():
        if used_indices.isdisjoint((first, second)):
            selected_pairs.append((first, second))
            used_indices.update((first, second))
    return selected_pairs


def find_disulfides(sequence: str, backbone: Floats, tolerance: float) -> NDArray[np.int32]:
    """Return (K, 2) indices of cysteines whose CB distance is below the ideal plus `tolerance` Å, closest first."""
    cysteines = np.flatnonzero([letter == "C" for letter in sequence])
    cb_distances = compute_distances(compute_virtual_cb(backbone[cysteines]))
    is_candidate = (cb_distances < IDEAL_CB_DISTANCE + tolerance) & (cysteines - cysteines[:, None] >= 3)
    pairs = select_disjoint_pairs(cysteines[np.argwhere(is_candidate)], cb_distances[is_candidate])
    return np.array(pairs, np.int32).reshape(-1, 2)
