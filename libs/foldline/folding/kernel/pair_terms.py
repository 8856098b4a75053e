"""Energy terms for predicted distances and orientations.

Pairs are grouped in tiles: residue i with the eight residues that start at j. Predicted contacts are contiguous, so
tiles are dense, coordinates load without gathers, and the cost is proportional to the number of restraints.
"""

from math import pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldline.folding.kernel.chain import CB, FRAME_X, FRAME_Z, TORQUE
from foldline.folding.kernel.lanes import (
    Lanes,
    compile_cached,
    compile_inline,
    floor,
    gather_coefficients,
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
    compute_arctan2,
    compute_cross,
    compute_dot,
    evaluate_b_spline,
    load_vector_lanes,
    scale_vector,
    subtract_vectors,
)
from foldline.structure.backbone import Floats

DISTANCE_RANGE = (0.25, 19.75)
OMEGA, THETA_IJ, THETA_JI, PHI_IJ, PHI_JI = range(5)
_POLE_SOFTENING = 0.01  # sin² of the bond angle below which a dihedral, undefined at 0, is attenuated


class RestraintTiles(NamedTuple):
    """The active tiles, with the splines of all tiles."""

    indices: NDArray[np.int32]  # (tiles, 3): i, the first j, and the row of `splines`
    weights: Floats  # (tiles, kinds, 8): weights of the splines and, for distances, of the attraction
    splines: Floats  # (rows, geometries, 8, coefficients), uniform cubic B-splines


@compile_inline
def _evaluate_splines(
    splines: Floats, row: int, geometry_index: int, x: Lanes, lower: float, upper: float
) -> tuple[Lanes, Lanes]:
    """Return the value and slope of each lane's spline, which spans `lower` to `upper` and is constant outside."""
    coefficient_count = splines.shape[3]
    density = (coefficient_count - 3) / (upper - lower)
    position = minimum(maximum((x - lower) * density, 0.0), coefficient_count - 3.0001)
    segment = floor(position)
    a, b, c, d = gather_coefficients(
        splines, (row, geometry_index, 0, 0), get_lane_indices() * coefficient_count + segment
    )
    value, slope = evaluate_b_spline(a, b, c, d, position - segment)
    return value, slope * density


@compile_cached
def compute_distance_energy(tiles: RestraintTiles, xyz: Floats, gradient: Floats) -> float:
    """Return the CB-CB distance restraint energy of `xyz`, and add its gradient to `gradient`."""
    indices, weights, splines = tiles
    lower, upper = DISTANCE_RANGE
    energy = 0.0
    for tile in range(len(indices)):
        i, j, row = indices[tile, 0], indices[tile, 1], indices[tile, 2]
        offset = subtract_vectors(load_vector_lanes(xyz, CB, j), broadcast_vector(xyz, CB, i))
        distance = sqrt(compute_dot(offset, offset) + 1e-6)
        value, slope = _evaluate_splines(splines, row, 0, distance, lower, upper)
        weight, attraction = load_lanes(weights, (tile, 0, 0)), load_lanes(weights, (tile, 1, 0))
        # The spline is constant beyond the last bin, so a Huber loss attracts probable contacts.
        excess = maximum(distance - upper, 0.0)
        ramp = minimum(excess * 0.25, 1.0)
        energy += sum_lanes(weight * value + attraction * ramp * (excess - 2.0 * ramp))
        force = scale_vector((weight * slope * (distance < upper) + attraction * ramp) / distance, offset)
        accumulate_vector_lanes(gradient, CB, j, force)
        accumulate_lane_sum(gradient, CB, i, scale_vector(-1.0, force))
    return energy


@compile_inline
def _compute_pair_plane(z: Vector, direction: Vector) -> tuple[Vector, Lanes, Lanes, Lanes]:
    """Return the normal of the CA-CB-CB' plane, sin(phi), cos(phi), and 1 / (sin²(phi) + _POLE_SOFTENING)."""
    normal = compute_cross(z, direction)
    squared_sine = compute_dot(normal, normal)
    return normal, sqrt(squared_sine + 1e-12), 0.0 - compute_dot(z, direction), 1.0 / (squared_sine + _POLE_SOFTENING)


@compile_cached
def compute_orientation_energy(tiles: RestraintTiles, xyz: Floats, gradient: Floats) -> float:
    """Return the energy of omega, and of theta and phi in both directions, and add its gradient to `gradient`.

    Each angle contributes a torque on both residue frames, and a force on the CB atoms that balances the torques.
    """
    indices, weights, splines = tiles
    energy = 0.0
    for tile in range(len(indices)):
        i, j, row = indices[tile, 0], indices[tile, 1], indices[tile, 2]
        offset = subtract_vectors(load_vector_lanes(xyz, CB, j), broadcast_vector(xyz, CB, i))
        inverse_distance = 1.0 / sqrt(compute_dot(offset, offset) + 1e-6)
        u = scale_vector(inverse_distance, offset)
        v = scale_vector(-1.0, u)
        xi, zi = broadcast_vector(xyz, FRAME_X, i), broadcast_vector(xyz, FRAME_Z, i)
        xj, zj = load_vector_lanes(xyz, FRAME_X, j), load_vector_lanes(xyz, FRAME_Z, j)
        ni, sin_i, cos_i, soft_i = _compute_pair_plane(zi, u)
        nj, sin_j, cos_j, soft_j = _compute_pair_plane(zj, v)
        fade_i, fade_j = 1.0 - _POLE_SOFTENING * soft_i, 1.0 - _POLE_SOFTENING * soft_j

        omega, d_omega = _evaluate_splines(
            splines, row, OMEGA, compute_arctan2(0.0 - compute_dot(zi, nj), 0.0 - compute_dot(ni, nj)), -pi, pi
        )
        theta_i, d_theta_i = _evaluate_splines(
            splines, row, THETA_IJ, compute_arctan2(0.0 - compute_dot(xi, ni), compute_dot(xi, u)), -pi, pi
        )
        theta_j, d_theta_j = _evaluate_splines(
            splines, row, THETA_JI, compute_arctan2(0.0 - compute_dot(xj, nj), compute_dot(xj, v)), -pi, pi
        )
        phi_i, d_phi_i = _evaluate_splines(splines, row, PHI_IJ, compute_arctan2(sin_i, cos_i), 0.0, pi)
        phi_j, d_phi_j = _evaluate_splines(splines, row, PHI_JI, compute_arctan2(sin_j, cos_j), 0.0, pi)

        weight = load_lanes(weights, (tile, 0, 0))
        faded_i, faded_j = theta_i + fade_j * omega, theta_j + fade_i * omega
        energy += sum_lanes(weight * (fade_i * faded_i + fade_j * theta_j + phi_i + phi_j))

        tilt_i = weight * (d_phi_i / sin_i + faded_i * (2 * _POLE_SOFTENING) * cos_i * soft_i * soft_i)
        tilt_j = weight * (d_phi_j / sin_j + faded_j * (2 * _POLE_SOFTENING) * cos_j * soft_j * soft_j)
        twist_i = scale_vector(weight * soft_i, combine_vectors(fade_j * d_omega, zi, d_theta_i, v))
        twist_j = scale_vector(weight * soft_j, combine_vectors(fade_i * d_omega, zj, d_theta_j, u))
        torque_i = add_vectors(scale_vector(tilt_i, ni), compute_cross(twist_i, ni))
        torque_j = add_vectors(scale_vector(tilt_j, nj), compute_cross(twist_j, nj))
        force = scale_vector(inverse_distance, compute_cross(u, add_vectors(torque_i, torque_j)))
        accumulate_lane_sum(gradient, TORQUE, i, torque_i)
        accumulate_vector_lanes(gradient, TORQUE, j, torque_j)
        accumulate_lane_sum(gradient, CB, i, scale_vector(-1.0, force))
        accumulate_vector_lanes(gradient, CB, j, force)
    return energy
