"""Selection of a few accurate and diverse models (paper, 2.8)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from foldline.structure.backbone import Floats
from foldline.structure.compare import compute_mutual_lddt

_MIN_CLUSTER_COUNT = 3


def compute_ranking_scores(lddt: Sequence[float], energies: Sequence[float], prediction_names: Sequence[str]) -> Floats:
    """Return (models,) scores: the z-score of `lddt` minus the z-score of `energies` among models of one prediction."""
    scores, sources = _compute_z_scores(np.array(lddt)), np.array(prediction_names)
    for source in set(prediction_names):
        scores[sources == source] -= _compute_z_scores(np.array(energies)[sources == source])
    return scores


def _compute_z_scores(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() + 1e-9)


def select_cluster_representatives(traces: Sequence[Floats], count: int) -> list[int]:
    """Return up to `count` indices into `traces`, which are (L, 3) CA coordinates in Å, sorted best first.

    The best model of each of three clusters comes first, then the best of each cluster that splits off next.
    """
    tree = linkage([1 - compute_mutual_lddt(*pair) for pair in combinations(traces, 2)], "average")
    representatives: list[int] = []
    for cluster_count in range(_MIN_CLUSTER_COUNT, count + 1):
        first_indices = np.unique(cut_tree(tree, cluster_count), return_index=True)[1]
        representatives += sorted({*first_indices.tolist()} - {*representatives})
    return representatives
