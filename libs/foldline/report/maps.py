"""The report's maps of residue pairs, in Å. For a long chain they have every second or third residue."""

from math import ceil

import numpy as np

from foldline.accuracy.estogram import ESTOGRAM_CENTRE_BIN, ESTOGRAM_EDGES
from foldline.core.bins import AXES
from foldline.structure.backbone import Floats, compute_distances, compute_virtual_cb

MAX_DISTANCE = AXES["dist"].upper
_MAX_ROW_COUNT = 700
# The open bins are treated as as wide as their neighbours.
_ERROR_EDGES = np.array(
    [2 * ESTOGRAM_EDGES[0] - ESTOGRAM_EDGES[1], *ESTOGRAM_EDGES, 2 * ESTOGRAM_EDGES[-1] - ESTOGRAM_EDGES[-2]]
)
_ERROR_MAGNITUDES = np.abs(_ERROR_EDGES[1:] + _ERROR_EDGES[:-1]) / 2
_ERROR_MAGNITUDES[ESTOGRAM_CENTRE_BIN] = ESTOGRAM_EDGES[ESTOGRAM_CENTRE_BIN] / 2


def compute_stride(length: int) -> int:
    """Return the step between the residues that a map of `length` residues shows."""
    return ceil(length / _MAX_ROW_COUNT)


def _subsample_pairs(pairs: Floats) -> Floats:
    return pairs[:: (stride := compute_stride(len(pairs))), ::stride]


def compute_model_distances(backbone: Floats) -> Floats:
    """Return the distances between the virtual CB atoms of an (L, 4, 3) backbone, capped at MAX_DISTANCE."""
    return np.minimum(compute_distances(compute_virtual_cb(backbone)[:: compute_stride(len(backbone))]), MAX_DISTANCE)


def predicted_distances(dist: Floats) -> Floats:
    """Return the median of each pair's distribution in (L, L, bins) `dist`, whose bin 0 is beyond all others."""
    median_bins = (_subsample_pairs(dist)[..., 1:].cumsum(-1, np.float32) < 0.5).sum(-1)
    return np.append(AXES["dist"].centres, MAX_DISTANCE)[median_bins]


def expected_errors(estogram: Floats) -> Floats:
    """Return the mean absolute error of each CB distance, from an (L, L, bins) estogram."""
    errors = _subsample_pairs(estogram).astype(np.float32) @ _ERROR_MAGNITUDES.astype(np.float32)
    np.fill_diagonal(errors, 0)
    return (errors + errors.T) / 2
