"""The total energy of a backbone as a function of its torsions."""

from math import floor, pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldline.folding.kernel.chain import add_torsion_gradient, build_coordinates
from foldline.folding.kernel.contact_terms import compute_contact_energy, compute_disulfide_energy
from foldline.folding.kernel.lanes import compile_cached, compile_inline
from foldline.folding.kernel.pair_terms import RestraintTiles, compute_distance_energy, compute_orientation_energy
from foldline.folding.kernel.tether import NO_TETHER, Tether, compute_tether_energy
from foldline.folding.kernel.vectors import evaluate_b_spline
from foldline.structure.backbone import Floats


class EnergyTerms(NamedTuple):
    """The restraints, tables and weights that define the folding energy."""

    distances: RestraintTiles
    orientations: RestraintTiles
    atom_mask: Floats  # (6, residues), as in compute_contact_energy
    ramachandran: Floats  # (L, n + 3, n + 3) coefficients of a periodic spline over phi and psi, from -π
    disulfides: NDArray[np.int32]  # (pairs, 2)
    repulsion_weight: float
    hydrogen_bond_weight: float
    ramachandran_weight: float
    omega_weight: float
    disulfide_weight: float
    tether: Tether = NO_TETHER


@compile_inline
def _locate_segment(angle: float, segment_count: int) -> tuple[int, float]:
    position = (angle + pi) * (segment_count / (2 * pi))
    segment = floor(position)
    return segment % segment_count, position - segment


@compile_inline
def _interpolate_psi(table: Floats, i: int, row: int, column: int, t: float) -> tuple[float, float]:
    return evaluate_b_spline(
        table[i, row, column], table[i, row, column + 1], table[i, row, column + 2], table[i, row, column + 3], t
    )


@compile_cached
def _compute_torsion_energy(
    table: Floats, weight: float, omega_weight: float, torsions: Floats, torsion_gradient: Floats
) -> float:
    segment_count = table.shape[1] - 3
    slope_weight = weight * segment_count / (2 * pi)
    energy = 0.0
    for i in range(len(torsions)):
        (row, s), (column, t) = (
            _locate_segment(torsions[i, 0], segment_count),
            _locate_segment(torsions[i, 1], segment_count),
        )
        a, b = _interpolate_psi(table, i, row, column, t), _interpolate_psi(table, i, row + 1, column, t)
        c, d = _interpolate_psi(table, i, row + 2, column, t), _interpolate_psi(table, i, row + 3, column, t)
        value, d_phi = evaluate_b_spline(a[0], b[0], c[0], d[0], s)
        omega_deviation = torsions[i, 2] - pi * floor(
            torsions[i, 2] / pi + 0.5
        )  # from cis or trans, whichever is nearer
        energy += weight * value + omega_weight * omega_deviation**2
        torsion_gradient[i, 0] = slope_weight * d_phi
        torsion_gradient[i, 1] = slope_weight * evaluate_b_spline(a[1], b[1], c[1], d[1], s)[0]
        torsion_gradient[i, 2] = 2 * omega_weight * omega_deviation
    return energy


@compile_cached
def evaluate_energy(
    terms: EnergyTerms, torsions: Floats, xyz: Floats, atom_gradient: Floats, torsion_gradient: Floats
) -> float:
    """Return the energy of (L, 3) `torsions`, in radians, and write its (L, 3) gradient to `torsion_gradient`.

    `xyz` receives the coordinates. `atom_gradient` is scratch space of the same shape.
    """
    build_coordinates(torsions, xyz)
    atom_gradient[:] = 0
    energy = _compute_torsion_energy(
        terms.ramachandran, terms.ramachandran_weight, terms.omega_weight, torsions, torsion_gradient
    )
    energy += compute_distance_energy(terms.distances, xyz, atom_gradient)
    energy += compute_orientation_energy(terms.orientations, xyz, atom_gradient)
    energy += compute_contact_energy(
        terms.atom_mask, terms.repulsion_weight, terms.hydrogen_bond_weight, xyz, atom_gradient
    )
    energy += compute_disulfide_energy(terms.disulfides, terms.disulfide_weight, xyz, atom_gradient)
    energy += compute_tether_energy(terms.tether, xyz, atom_gradient)
    add_torsion_gradient(xyz, atom_gradient, torsion_gradient)
    return energy
