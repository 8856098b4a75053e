"""Fragment-insertion Monte Carlo under an energy without restraints."""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldline.folding.kernel.chain import CB, allocate_coordinates, build_coordinates
from foldline.folding.kernel.contact_terms import compute_contact_energy
from foldline.folding.kernel.lanes import compile_cached, compile_inline
from foldline.structure.backbone import CA, Floats

# Between CB atoms, in Å. Each cutoff is smoothed over about 1 Å, linearly in the squared distance.
NEIGHBOUR_DISTANCE, CONTACT_DISTANCE = 10.0, 7.0
CONTACT_SEPARATION = 6
# Consecutive rejections that raise the temperature by 1, until a move is accepted.
_REJECTIONS_PER_HEATING = 150


class CentroidTerms(NamedTuple):
    """The tables and weights that define the fragment-assembly energy."""

    atom_mask: Floats  # (6, residues), as in compute_contact_energy
    burial: Floats  # (L, n): a residue's energy at each number of neighbours
    pairs: Floats  # (L, L): the energy of each contact
    repulsion_weight: float
    hydrogen_bond_weight: float
    burial_weight: float
    pair_weight: float
    radius_weight: float


@compile_inline
def _compute_cutoff_weight(squared_distance: np.float32, radius: float) -> np.float32:
    weight = np.float32(0.5) + (np.float32(radius**2) - squared_distance) * np.float32(0.5 / radius)
    return min(max(weight, np.float32(0)), np.float32(1))


@compile_cached
def _compute_packing_energy(terms: CentroidTerms, xyz: Floats) -> float:
    length, x, y, z = len(terms.burial), xyz[CB, 0], xyz[CB, 1], xyz[CB, 2]
    burial_energy = pair_energy = 0.0
    for i in range(length):
        neighbour_count = pair_sum = np.float32(0)
        for j in range(length):
            squared_distance = (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2 + (z[j] - z[i]) ** 2
            neighbour_count += _compute_cutoff_weight(squared_distance, NEIGHBOUR_DISTANCE)
            pair_sum += _compute_cutoff_weight(squared_distance, CONTACT_DISTANCE) * terms.pairs[i, j]
        clamped_count = min(neighbour_count - 1, terms.burial.shape[1] - 1.001)
        lower_count = int(clamped_count)
        burial_energy += terms.burial[i, lower_count] + (clamped_count - lower_count) * (
            terms.burial[i, lower_count + 1] - terms.burial[i, lower_count]
        )
        pair_energy += float(pair_sum) / 2
    radius = sqrt(xyz[CA, 0, :length].var() + xyz[CA, 1, :length].var() + xyz[CA, 2, :length].var())
    return terms.burial_weight * burial_energy + terms.pair_weight * pair_energy + terms.radius_weight * radius


@compile_cached
def anneal_fragments(
    terms: CentroidTerms,
    torsions: Floats,
    fragments: Floats,
    moves: NDArray[np.int64],
    random_values: Floats,
    temperature: float,
) -> float:
    """Write the lowest-energy conformation visited to (L, 3) `torsions`, in radians, and return its energy.

    `fragments` is (positions, choices, length, 3). Each row of `moves` is a position and a choice. `random_values` has
    one uniform value in [0, 1) per move, for the Metropolis criterion.
    """
    xyz, unused_gradient = allocate_coordinates(len(torsions)), allocate_coordinates(len(torsions))
    current_torsions, fragment_length = torsions.copy(), fragments.shape[2]
    energy = best_energy = np.inf
    rejection_count = 0
    for move_index in range(-1, len(moves)):
        start, choice = moves[move_index]
        previous_torsions = current_torsions[start : start + fragment_length].copy()
        if move_index >= 0:  # the first pass scores the start
            current_torsions[start : start + fragment_length] = fragments[start, choice]
        build_coordinates(current_torsions, xyz)
        trial_energy = _compute_packing_energy(terms, xyz)
        trial_energy += compute_contact_energy(
            terms.atom_mask, terms.repulsion_weight, terms.hydrogen_bond_weight, xyz, unused_gradient
        )
        if trial_energy <= energy or random_values[move_index] < exp(
            (energy - trial_energy) / (temperature + rejection_count // _REJECTIONS_PER_HEATING)
        ):
            energy, rejection_count = trial_energy, 0
            if energy < best_energy:
                best_energy, torsions[:] = energy, current_torsions
        else:
            current_torsions[start : start + fragment_length] = previous_torsions
            rejection_count += 1
    return best_energy
