"""Short-range energy terms: repulsion, backbone hydrogen bonds and disulfides."""

from math import sqrt as scalar_sqrt

import numpy as np
from numpy.typing import NDArray

from foldline.folding.kernel.chain import CB, H
from foldline.folding.kernel.lanes import (
    LANE_COUNT,
    Lanes,
    any_positive,
    broadcast_scalar,
    compile_cached,
    compile_inline,
    get_lane_indices,
    load_lanes,
    maximum,
    minimum,
    sqrt,
    sum_lanes,
)
from foldline.folding.kernel.vectors import (
    Vector,
    accumulate_lane_sum,
    accumulate_vector_lanes,
    add_vectors,
    broadcast_vector,
    combine_vectors,
    compute_dot,
    load_vector,
    load_vector_lanes,
    scale_vector,
    store_vector,
    subtract_vectors,
)
from foldline.structure.backbone import CA, C, Floats, N, O
from foldline.structure.disulfides import IDEAL_CB_DISTANCE

# The distance, in Å, within which N, CA, C, O and CB repel each other.
_REPULSION_DISTANCES = np.array(
    [
        [3.2, 3.7, 3.2, 2.7, 3.5],
        [3.7, 4.1, 3.8, 3.2, 3.9],
        [3.2, 3.8, 3.6, 3.1, 3.7],
        [2.7, 3.2, 3.1, 3.1, 3.3],
        [3.5, 3.9, 3.7, 3.3, 3.9],
    ],
    np.float32,
)
_INTERACTION_CUTOFF = 8.0  # Å between CA atoms
# The optimal H···O distance and the range beyond it, in Å.
_HYDROGEN_BOND_LENGTH, _HYDROGEN_BOND_RANGE = 2.0, 1.5
_CARBONYL_LENGTH = 1.231


@compile_inline
def _compute_hydrogen_bond(
    n: Vector, h: Vector, c: Vector, o: Vector, weight: Lanes
) -> tuple[Lanes, Vector, Vector, Vector]:
    """Return the energy and its gradients with respect to H→O, N→H and C→O. A linear N-H···O=C is optimal."""
    h_to_o, donor, acceptor = (
        subtract_vectors(o, h),
        subtract_vectors(h, n),
        scale_vector(1 / _CARBONYL_LENGTH, subtract_vectors(o, c)),
    )
    distance = sqrt(compute_dot(h_to_o, h_to_o) + 1e-6)
    inverse_distance = 1.0 / distance
    u = scale_vector(inverse_distance, h_to_o)
    stretch = minimum(maximum((distance - _HYDROGEN_BOND_LENGTH) * (1 / _HYDROGEN_BOND_RANGE), 0.0), 1.0)
    well = 1.0 - stretch * stretch * (3.0 - 2.0 * stretch)
    donor_cosine = maximum(compute_dot(donor, u), 0.0)
    acceptor_cosine = minimum(maximum(0.2 - compute_dot(acceptor, u), 0.0), 1.0)
    acceptor_factor = acceptor_cosine * acceptor_cosine * (3.0 - 2.0 * acceptor_cosine)

    d_distance = (
        weight * (6 / _HYDROGEN_BOND_RANGE) * stretch * (1.0 - stretch) * donor_cosine * donor_cosine * acceptor_factor
    )
    d_donor_cosine = weight * -2.0 * well * donor_cosine * acceptor_factor
    d_acceptor_cosine = weight * 6.0 * well * donor_cosine * donor_cosine * acceptor_cosine * (1.0 - acceptor_cosine)
    angular_gradient = scale_vector(
        inverse_distance, combine_vectors(d_donor_cosine, donor, d_acceptor_cosine, acceptor)
    )
    d_h_to_o = add_vectors(angular_gradient, scale_vector(d_distance - compute_dot(angular_gradient, u), u))
    return (
        0.0 - weight * well * donor_cosine * donor_cosine * acceptor_factor,
        d_h_to_o,
        scale_vector(d_donor_cosine, u),
        scale_vector(d_acceptor_cosine * (1 / _CARBONYL_LENGTH), u),
    )


@compile_inline
def _accumulate_hydrogen_bonds(
    xyz: Floats, gradient: Floats, i: int, j: int, donor_weight: Lanes, acceptor_weight: Lanes
) -> Lanes:
    n, h, c, o = (
        broadcast_vector(xyz, N, i),
        broadcast_vector(xyz, H, i),
        load_vector_lanes(xyz, C, j),
        load_vector_lanes(xyz, O, j),
    )
    donor_energy, d_h_to_o, d_donor, d_acceptor = _compute_hydrogen_bond(n, h, c, o, donor_weight)
    if any_positive(0.0 - donor_energy):
        accumulate_lane_sum(gradient, N, i, scale_vector(-1.0, d_donor))
        accumulate_lane_sum(gradient, H, i, subtract_vectors(d_donor, d_h_to_o))
        accumulate_vector_lanes(gradient, C, j, scale_vector(-1.0, d_acceptor))
        accumulate_vector_lanes(gradient, O, j, add_vectors(d_acceptor, d_h_to_o))

    n, h, c, o = (
        load_vector_lanes(xyz, N, j),
        load_vector_lanes(xyz, H, j),
        broadcast_vector(xyz, C, i),
        broadcast_vector(xyz, O, i),
    )
    acceptor_energy, d_h_to_o, d_donor, d_acceptor = _compute_hydrogen_bond(n, h, c, o, acceptor_weight)
    if any_positive(0.0 - acceptor_energy):
        accumulate_vector_lanes(gradient, N, j, scale_vector(-1.0, d_donor))
        accumulate_vector_lanes(gradient, H, j, subtract_vectors(d_donor, d_h_to_o))
        accumulate_lane_sum(gradient, C, i, scale_vector(-1.0, d_acceptor))
        accumulate_lane_sum(gradient, O, i, add_vectors(d_acceptor, d_h_to_o))
    return donor_energy + acceptor_energy


@compile_inline
def _accumulate_repulsion(xyz: Floats, gradient: Floats, atom_mask: Floats, i: int, j: int, weight: Lanes) -> Lanes:
    """Return Rosetta's centroid repulsion, (r₀² - r²)² / r₀², and add its gradient to `gradient`."""
    energy = broadcast_scalar(0.0)
    for a in range(5):
        atom = broadcast_vector(xyz, a, i)
        for b in range(5):
            offset = subtract_vectors(load_vector_lanes(xyz, b, j), atom)
            squared_limit = _REPULSION_DISTANCES[a, b] * _REPULSION_DISTANCES[a, b]
            overlap = maximum(squared_limit - compute_dot(offset, offset), 0.0) * weight
            if any_positive(overlap):
                strength = overlap * load_lanes(atom_mask, (b, j)) * (atom_mask[a, i] / squared_limit)
                energy += strength * (squared_limit - compute_dot(offset, offset))
                accumulate_vector_lanes(gradient, b, j, scale_vector(-4.0 * strength, offset))
                accumulate_lane_sum(gradient, a, i, scale_vector(4.0 * strength, offset))
    return energy


@compile_cached
def _compute_bounding_boxes(atom_mask: Floats, xyz: Floats) -> Floats:
    """Return the (groups, 2, 3) corners of the box around each eight CA atoms, padded by half the cutoff."""
    boxes = np.empty((xyz.shape[2] // LANE_COUNT, 2, 3), np.float32)
    boxes[:, 0], boxes[:, 1] = np.inf, -np.inf
    for i in range(xyz.shape[2]):
        if atom_mask[CA, i]:
            for axis in range(3):
                boxes[i // LANE_COUNT, 0, axis] = min(
                    boxes[i // LANE_COUNT, 0, axis], xyz[CA, axis, i] - _INTERACTION_CUTOFF / 2
                )
                boxes[i // LANE_COUNT, 1, axis] = max(
                    boxes[i // LANE_COUNT, 1, axis], xyz[CA, axis, i] + _INTERACTION_CUTOFF / 2
                )
    return boxes


@compile_inline
def _find_overlapping_groups(boxes: Floats, group: int, group_starts: NDArray[np.int64]) -> int:
    """Write the first residue of each group from `group` on whose box overlaps its box, and return their count."""
    count = 0
    for other_group in range(group, len(boxes)):
        overlaps = True
        for axis in range(3):
            overlaps &= (boxes[other_group, 0, axis] < boxes[group, 1, axis]) & (
                boxes[group, 0, axis] < boxes[other_group, 1, axis]
            )
        group_starts[count] = other_group * LANE_COUNT
        count += overlaps
    return count


@compile_cached
def compute_contact_energy(
    atom_mask: Floats, repulsion_weight: float, hydrogen_bond_weight: float, xyz: Floats, gradient: Floats
) -> float:
    """Return the repulsion and hydrogen-bond energy of `xyz`, and add its gradient to `gradient`.

    `atom_mask` is (6, residues), with 1 where N, CA, C, O, CB and H exist.
    """
    boxes = _compute_bounding_boxes(atom_mask, xyz)
    group_starts, group_count, energy = np.empty(len(boxes), np.int64), 0, 0.0
    for i in range(xyz.shape[2]):
        if i % LANE_COUNT == 0:
            group_count = _find_overlapping_groups(boxes, i // LANE_COUNT, group_starts)
        if atom_mask[CA, i] == 0:
            continue
        ca = broadcast_vector(xyz, CA, i)
        for index in range(group_count):
            j = group_starts[index]
            offset = subtract_vectors(load_vector_lanes(xyz, CA, j), ca)
            separation = get_lane_indices() + (j - i)
            is_near = (compute_dot(offset, offset) < _INTERACTION_CUTOFF**2) * (broadcast_scalar(1.5) < separation)
            if any_positive(is_near):
                is_near *= load_lanes(atom_mask, (CA, j))
                bond_weight = is_near * (broadcast_scalar(2.5) < separation) * hydrogen_bond_weight
                bond_energy = _accumulate_hydrogen_bonds(
                    xyz, gradient, i, j, bond_weight * atom_mask[H, i], bond_weight * load_lanes(atom_mask, (H, j))
                )
                energy += sum_lanes(
                    bond_energy + _accumulate_repulsion(xyz, gradient, atom_mask, i, j, is_near * repulsion_weight)
                )
    return energy


@compile_cached
def compute_disulfide_energy(pairs: NDArray[np.int32], weight: float, xyz: Floats, gradient: Floats) -> float:
    """Return a bounded well on the CB-CB distance of (n, 2) `pairs`, and add its gradient to `gradient`."""
    energy = 0.0
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        offset = subtract_vectors(load_vector(xyz, CB, j), load_vector(xyz, CB, i))
        distance = scalar_sqrt(compute_dot(offset, offset) + 1e-6)
        well = 1 / (1 + (distance - IDEAL_CB_DISTANCE) ** 2)
        energy -= weight * well
        force = scale_vector(2 * weight * well**2 * (distance - IDEAL_CB_DISTANCE) / distance, offset)
        store_vector(gradient, CB, j, add_vectors(load_vector(gradient, CB, j), force))
        store_vector(gradient, CB, i, subtract_vectors(load_vector(gradient, CB, i), force))
    return energy
