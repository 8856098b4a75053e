"""The kernel's tiles as energy tables over named atoms, for an engine that fits its own splines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.folding.kernel.pair_terms import DISTANCE_RANGE, OMEGA, PHI_IJ, PHI_JI, THETA_IJ, THETA_JI, RestraintTiles
from foldline.structure.backbone import Floats
from foldline.structure.disulfides import IDEAL_CB_DISTANCE

type AtomKey = tuple[int, str]  # a zero-based residue index and an atom name
_PADDING_KNOT_COUNT = 2  # at each end of an angle's range, so that a spline has the correct slope there


@dataclass(frozen=True)
class RestraintTable:
    """The energy of one distance, angle or dihedral at evenly spaced values."""

    atoms: tuple[AtomKey, ...]  # two for a distance, three for an angle, four for a dihedral
    knots: Floats  # evenly spaced, in Å or radians
    energies: Floats


def _iterate_pairs(tiles: RestraintTiles) -> Iterator[tuple[int, int, Floats]]:
    """Yield each restrained pair's indices and its weighted (geometries, knots) energies."""
    for tile, lane in zip(*np.nonzero(tiles.weights[:, 0]), strict=True):
        i, first_j, row = tiles.indices[tile].tolist()
        spline = tiles.weights[tile, 0, lane] * tiles.splines[row, :, lane]
        yield i, first_j + int(lane), (spline[:, :-2] + 4 * spline[:, 1:-1] + spline[:, 2:]) / 6


def _build_angle_table(atoms: tuple[AtomKey, ...], energies: Floats) -> RestraintTable:
    segment_count = len(energies) - 1
    steps = np.arange(-_PADDING_KNOT_COUNT, segment_count + _PADDING_KNOT_COUNT + 1) / segment_count
    if len(atoms) == 3:
        return RestraintTable(atoms, np.pi * steps, np.pad(energies, _PADDING_KNOT_COUNT, "reflect"))
    return RestraintTable(
        atoms, np.pi * (2 * steps - 1), np.pad(energies[:-1], (_PADDING_KNOT_COUNT, _PADDING_KNOT_COUNT + 1), "wrap")
    )


def build_restraint_tables(distances: RestraintTiles, orientations: RestraintTiles) -> Iterator[RestraintTable]:
    """Yield a table for each restraint, without the attraction beyond 20 Å.

    Distance tables end at zero, which is the value that Rosetta returns outside a table.
    """
    for i, j, (energies,) in _iterate_pairs(distances):
        yield RestraintTable(
            ((i, "CB"), (j, "CB")), np.linspace(*DISTANCE_RANGE, len(energies)), energies - energies[-1]
        )
    for i, j, energies in _iterate_pairs(orientations):
        yield _build_angle_table(((i, "CA"), (i, "CB"), (j, "CB"), (j, "CA")), energies[OMEGA])
        for a, b, theta, phi in ((i, j, THETA_IJ, PHI_IJ), (j, i, THETA_JI, PHI_JI)):
            yield _build_angle_table(((a, "N"), (a, "CA"), (a, "CB"), (b, "CB")), energies[theta])
            yield _build_angle_table(((a, "CA"), (a, "CB"), (b, "CB")), energies[phi])


def build_disulfide_tables(pairs: NDArray[np.int32], weight: float) -> Iterator[RestraintTable]:
    """Yield the kernel's bounded CB-CB well, of depth `weight`, for each of (n, 2) `pairs`."""
    knots = np.linspace(*DISTANCE_RANGE, 79)
    well = -weight / (1 + (knots - IDEAL_CB_DISTANCE) ** 2)
    for i, j in pairs.tolist():
        yield RestraintTable(((i, "CB"), (j, "CB")), knots, well - well[-1])
