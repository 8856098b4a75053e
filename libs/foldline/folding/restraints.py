"""Selection of restrained residue pairs, and their layout in the kernel's tiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.core.geometry import Geometry
from foldline.core.sequence import MAX_LENGTH
from foldline.folding.kernel.lanes import LANE_COUNT
from foldline.folding.kernel.pair_terms import RestraintTiles
from foldline.folding.splines import FIRST_DISTANCE_BIN, fit_angle_splines, fit_distance_splines
from foldline.structure.backbone import Floats

PROBABILITY_CUTOFFS = (0.05, 0.15, 0.25, 0.35, 0.45)
MIN_SEPARATION = 3
# Angles are restrained where the contact probability exceeds the cutoff by this margin. trRosetta2 uses 0.5, and 0.6
# for phi; a lower margin gave better models of hard validation chains.
_ANGLE_MARGIN = 0.25


@dataclass(frozen=True, kw_only=True)
class RestraintSelection:
    """The probability cutoff, weights and maximum sequence separation of the active restraints."""

    cutoff: float
    distance: float
    angle: float
    attraction: float = 0.0  # weight of the attraction between probable contacts beyond 20 Å
    max_separation: int = MAX_LENGTH


@dataclass(frozen=True)
class _TiledPairs:
    """Residue pairs as (tiles, 8) arrays. The probability is zero in a lane without a restrained pair."""

    i: NDArray[np.int64]
    j: NDArray[np.int64]
    probability: Floats

    @classmethod
    def from_probabilities(cls, threshold: float, probability: Floats) -> Self:
        length = len(probability)
        padded = np.pad(np.triu(probability, MIN_SEPARATION), ((0, 0), (0, -length % LANE_COUNT))).reshape(
            length, -1, LANE_COUNT
        )
        i, group = np.nonzero(padded.max(-1) >= threshold)
        j = np.minimum(group[:, None] * LANE_COUNT + np.arange(LANE_COUNT), length - 1)
        return cls(np.broadcast_to(i[:, None], j.shape), j, padded[i, group])

    def build_tiles(
        self, splines: Floats, weights: tuple[Floats, ...], is_eligible: NDArray[np.bool_]
    ) -> RestraintTiles:
        stacked = (np.stack(weights, 1) * is_eligible[:, None]).astype(np.float32)
        rows = np.flatnonzero(stacked.any((1, 2)))
        return RestraintTiles(
            np.stack([self.i[rows, 0], self.j[rows, 0], rows], 1).astype(np.int32), stacked[rows], splines
        )


class Restraints:
    """The splines of every pair that any cutoff selects, built once and shared by all models of a target."""

    def __init__(self, geometry: Geometry) -> None:
        dist, omega, theta, phi = geometry.dist, geometry.omega, geometry.theta, geometry.phi
        self._distances = distance_pairs = _TiledPairs.from_probabilities(
            PROBABILITY_CUTOFFS[0], dist[..., FIRST_DISTANCE_BIN:].sum(-1, dtype=np.float32)
        )
        self._distance_splines = fit_distance_splines(dist[distance_pairs.i, distance_pairs.j])[:, None]

        # A pair's five angles are evaluated together, so they share one probability of contact.
        contact = 1 - (omega[..., 0].astype(np.float32) + theta[..., 0] + phi[..., 0]) / 3
        self._orientations = orientation_pairs = _TiledPairs.from_probabilities(
            PROBABILITY_CUTOFFS[0] + _ANGLE_MARGIN, (contact + contact.T) / 2
        )
        i, j = orientation_pairs.i, orientation_pairs.j
        self._orientation_splines = np.stack(
            [fit_angle_splines(p, periodic=True) for p in (omega[i, j], theta[i, j], theta[j, i])]
            + [fit_angle_splines(p, periodic=False) for p in (phi[i, j], phi[j, i])],
            1,
        )

    def select_tiles(
        self, selection: RestraintSelection, is_skipped: NDArray[np.bool_] | None = None
    ) -> tuple[RestraintTiles, RestraintTiles]:
        """Return the distance tiles and the orientation tiles, without pairs with a residue in (L,) `is_skipped`."""

        def get_eligible_pairs(pairs: _TiledPairs) -> NDArray[np.bool_]:
            is_in_range = pairs.j - pairs.i <= selection.max_separation
            return is_in_range if is_skipped is None else is_in_range & ~is_skipped[pairs.i] & ~is_skipped[pairs.j]

        distance_pairs, orientation_pairs = self._distances, self._orientations
        is_selected = distance_pairs.probability >= selection.cutoff
        attraction = selection.attraction * is_selected * np.maximum(2 * distance_pairs.probability - 1, 0) ** 2
        angle = selection.angle * (orientation_pairs.probability >= selection.cutoff + _ANGLE_MARGIN)
        return (
            distance_pairs.build_tiles(
                self._distance_splines,
                (selection.distance * is_selected, attraction),
                get_eligible_pairs(distance_pairs),
            ),
            orientation_pairs.build_tiles(self._orientation_splines, (angle,), get_eligible_pairs(orientation_pairs)),
        )
