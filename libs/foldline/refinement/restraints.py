"""Conversion of a model's estogram to distance distributions."""

from dataclasses import replace

import numpy as np

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT, ESTOGRAM_EDGES
from foldline.core.bins import AXES
from foldline.core.geometry import Geometry
from foldline.structure.backbone import Floats, compute_distances, compute_virtual_cb

_NO_CONTACT_DISTANCES = np.arange(20.25, 40, 0.5)  # Å; the no-contact probability is uniform over these
_MIN_PROBABILITY = 3e-3  # lets the estogram support a distance that the prediction excludes


def apply_estogram(geometry: Geometry, backbone: Floats, estogram: Floats) -> Geometry:
    """Return `geometry` with its distance distributions reweighted by `estogram`.

    `estogram` is (n, n, 15), for the n residues that (L, 4, 3) `backbone` has. It sets the probability of each distance
    range. Its bins are wide, so the prediction determines the distribution within each.
    """
    rows = np.flatnonzero(np.isfinite(backbone).all((1, 2)))
    dist, contact_bin_count, grid = (
        geometry.dist.copy(),
        AXES["dist"].count,
        np.concatenate([AXES["dist"].centres, _NO_CONTACT_DISTANCES]),
    )
    for row, model_distances, errors in zip(
        rows, compute_distances(compute_virtual_cb(backbone[rows])), estogram, strict=True
    ):
        predicted = dist[row, rows].astype(np.float32)
        prior = (
            np.hstack(
                [
                    predicted[:, 1:],
                    np.repeat(predicted[:, :1], len(_NO_CONTACT_DISTANCES), 1) / len(_NO_CONTACT_DISTANCES),
                ]
            )
            + _MIN_PROBABILITY
        )
        bins = (
            np.searchsorted(ESTOGRAM_EDGES, model_distances[:, None] - grid)
            + ESTOGRAM_BIN_COUNT * np.arange(len(rows))[:, None]
        )
        posterior = (
            prior
            * errors.ravel()[bins]
            / np.bincount(bins.ravel(), prior.ravel(), ESTOGRAM_BIN_COUNT * len(rows))[bins]
        )
        dist[row, rows, 1:] = posterior[:, :contact_bin_count]
        dist[row, rows, 0] = (1 - posterior[:, :contact_bin_count].sum(1)).clip(0)
    return replace(geometry, dist=dist)
