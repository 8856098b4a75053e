"""Construction of an ideal backbone from torsions, and back-propagation of atom gradients to the torsions."""

from math import cos, radians, sin, sqrt

import numpy as np

from foldline.folding.kernel.lanes import LANE_COUNT, compile_cached, compile_inline
from foldline.folding.kernel.vectors import (
    Vector,
    add_vectors,
    combine_vectors,
    compute_cross,
    compute_dot,
    load_vector,
    scale_vector,
    store_vector,
    subtract_vectors,
)
from foldline.structure.backbone import CA, CB_WEIGHTS, C, Floats, N, O

# Rows of the coordinate array after N, CA, C and O. FRAME_Z points from CA to CB; FRAME_X is orthogonal, toward N.
CB, H, FRAME_X, FRAME_Z = range(4, 8)
# In the gradient array, this row holds the torque on the residue's frame.
TORQUE = FRAME_X

# Engh and Huber's bond lengths, in Å, each with its angle to the previous bond, in radians.
_CA_C = (1.525, radians(111.0))
_C_N = (1.329, radians(116.4))
_N_CA = (1.458, radians(121.7))
_C_O = (1.231, radians(120.6))
_N_H = (1.0, radians(119.2))


@compile_cached
def allocate_coordinates(length: int) -> Floats:
    """Return a zeroed (8, 3, residues) array, with `length` padded to a multiple of LANE_COUNT."""
    return np.zeros((8, 3, -(-length // LANE_COUNT) * LANE_COUNT), np.float32)


@compile_inline
def _rotate_frame(frame: tuple[Vector, Vector, Vector], torsion: float) -> tuple[Vector, Vector, Vector]:
    """Rotate `frame` (the last bond's direction, the cis direction, and their normal) by `torsion` radians."""
    direction, cis_direction, normal = frame
    c, s = cos(torsion), sin(torsion)
    return direction, combine_vectors(c, cis_direction, s, normal), combine_vectors(-s, cis_direction, c, normal)


@compile_inline
def _place_chain_atom(
    frame: tuple[Vector, Vector, Vector], atom: Vector, bond: tuple[float, float]
) -> tuple[tuple[Vector, Vector, Vector], Vector]:
    direction, cis_direction, normal = frame
    c, s = cos(bond[1]), sin(bond[1])
    next_direction = combine_vectors(-c, direction, s, cis_direction)
    return (next_direction, combine_vectors(-s, direction, -c, cis_direction), normal), add_vectors(
        atom, scale_vector(bond[0], next_direction)
    )


@compile_inline
def _place_branch_atom(frame: tuple[Vector, Vector, Vector], atom: Vector, bond: tuple[float, float]) -> Vector:
    """Return the atom in the plane of `frame` that lies opposite the next chain atom."""
    return add_vectors(atom, combine_vectors(-bond[0] * cos(bond[1]), frame[0], -bond[0] * sin(bond[1]), frame[1]))


@compile_cached
def build_coordinates(torsions: Floats, xyz: Floats) -> None:
    """Fill `xyz`, in Å, from (L, 3) phi, psi and omega in radians. Intermediates are float64, as errors accumulate."""
    frame = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
    n, ca, h = (0.0, 0.0, 0.0), (_N_CA[0], 0.0, 0.0), (-0.5, -0.87, 0.0)
    for i in range(len(torsions)):
        frame, c = _place_chain_atom(_rotate_frame(frame, np.float64(torsions[i, 0])), ca, _CA_C)
        frame = _rotate_frame(frame, np.float64(torsions[i, 1]))
        u, v = subtract_vectors(ca, n), subtract_vectors(c, ca)
        ca_to_cb = add_vectors(
            scale_vector(CB_WEIGHTS[0], compute_cross(u, v)), combine_vectors(CB_WEIGHTS[1], u, CB_WEIGHTS[2], v)
        )
        z = scale_vector(1 / sqrt(compute_dot(ca_to_cb, ca_to_cb)), ca_to_cb)
        x = combine_vectors(compute_dot(u, z), z, -1.0, u)
        store_vector(xyz, N, i, n)
        store_vector(xyz, H, i, h)
        store_vector(xyz, CA, i, ca)
        store_vector(xyz, C, i, c)
        store_vector(xyz, O, i, _place_branch_atom(frame, c, _C_O))
        store_vector(xyz, CB, i, add_vectors(ca, ca_to_cb))
        store_vector(xyz, FRAME_X, i, scale_vector(1 / sqrt(compute_dot(x, x)), x))
        store_vector(xyz, FRAME_Z, i, z)
        frame, n = _place_chain_atom(frame, c, _C_N)
        frame = _rotate_frame(frame, np.float64(torsions[i, 2]))
        h = _place_branch_atom(frame, n, _N_H)
        frame, ca = _place_chain_atom(frame, n, _N_CA)


@compile_inline
def _load_float64_vector(array: Floats, row: int, i: int) -> Vector:
    x, y, z = load_vector(array, row, i)
    return np.float64(x), np.float64(y), np.float64(z)


@compile_inline
def _accumulate_force_and_torque(
    sums: tuple[Vector, Vector], xyz: Floats, gradient: Floats, row: int, i: int
) -> tuple[Vector, Vector]:
    force = _load_float64_vector(gradient, row, i)
    return add_vectors(sums[0], force), add_vectors(sums[1], compute_cross(_load_float64_vector(xyz, row, i), force))


@compile_inline
def _project_torque(sums: tuple[Vector, Vector], start: Vector, end: Vector, bond: tuple[float, float]) -> float:
    return compute_dot(subtract_vectors(end, start), subtract_vectors(sums[1], compute_cross(end, sums[0]))) / bond[0]


@compile_cached
def add_torsion_gradient(xyz: Floats, gradient: Floats, torsion_gradient: Floats) -> None:
    """Add the (L, 3) torsion derivatives implied by the atom `gradient` to `torsion_gradient`.

    A torsion's derivative is the torque about its bond on all later atoms, accumulated from the C terminus.
    """
    sums = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0))  # force, and torque about the origin
    for i in range(len(torsion_gradient) - 1, -1, -1):
        n, ca, c = _load_float64_vector(xyz, N, i), _load_float64_vector(xyz, CA, i), _load_float64_vector(xyz, C, i)
        sums = _accumulate_force_and_torque(sums, xyz, gradient, O, i)
        torsion_gradient[i, 1] += _project_torque(sums, ca, c, _CA_C)
        for row in (C, CB, CA):
            sums = _accumulate_force_and_torque(sums, xyz, gradient, row, i)
        sums = (sums[0], add_vectors(sums[1], _load_float64_vector(gradient, TORQUE, i)))
        torsion_gradient[i, 0] += _project_torque(sums, n, ca, _N_CA)
        for row in (H, N):
            sums = _accumulate_force_and_torque(sums, xyz, gradient, row, i)
        if i > 0:
            torsion_gradient[i - 1, 2] += _project_torque(sums, _load_float64_vector(xyz, C, i - 1), n, _C_N)
