"""Angles within and between residues. A backbone is an (L, 4, 3) array of N, CA, C and O, in Å."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

BACKBONE_ATOMS = ("N", "CA", "C", "O")
N, CA, C, O = range(4)  # noqa: E741

# CB = CA + weights · (u × v, u, v), with u = CA - N and v = C - CA.
CB_WEIGHTS = (-0.58273431, 0.56802827, -0.54067466)


def has_frame(backbone: Floats) -> NDArray[np.bool_]:
    """Return an (L,) mask of the residues that have N, CA and C."""
    return np.isfinite(backbone[:, :O].sum((1, 2)))


def compute_virtual_cb(backbone: Floats) -> Floats:
    """Return the (L, 3) CB coordinates of ideal L-residues, in Å, glycine included."""
    u, v = backbone[:, CA] - backbone[:, N], backbone[:, C] - backbone[:, CA]
    return backbone[:, CA] + CB_WEIGHTS[0] * np.cross(u, v) + CB_WEIGHTS[1] * u + CB_WEIGHTS[2] * v


def compute_distances(points: Floats, others: Floats | None = None) -> Floats:
    """Return the (L, L) distances among (L, 3) `points`, or their (L, M) distances to (M, 3) `others`."""
    axes = zip(points.T, (points if others is None else others).T, strict=True)
    return np.sqrt(sum(np.square(first[:, None] - second) for first, second in axes))


def compute_dihedral(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """Return the dihedral angle of four (..., 3) points, in radians."""
    axis = c - b
    first, second = np.cross(b - a, axis), np.cross(axis, d - c)
    sine = np.linalg.norm(axis, axis=-1) * np.sum((b - a) * second, axis=-1)
    return np.arctan2(sine, np.sum(first * second, axis=-1))


def compute_torsions(backbone: Floats) -> Floats:
    """Return (L, 3) phi, psi and omega in radians, NaN at the termini. Omega is of the bond after the residue."""
    chain = backbone[:, :O].reshape(-1, 3)
    inner = compute_dihedral(chain[:-3], chain[1:-2], chain[2:-1], chain[3:])
    return np.concatenate([[np.nan], inner, [np.nan, np.nan]]).reshape(-1, 3)


def compute_frames(backbone: Floats) -> Floats:
    """Return (L, 3, 3) axes x, y and z: z along CA→CB, and N in the xz half-plane. NaN for a collinear residue."""
    z = compute_virtual_cb(backbone) - backbone[:, CA]
    z /= np.linalg.norm(z, axis=-1, keepdims=True)
    y = np.cross(z, backbone[:, N] - backbone[:, CA])
    y /= np.linalg.norm(y, axis=-1, keepdims=True)
    return np.stack([np.cross(y, z), y, z], 1)


def compute_pair_geometry(backbone: Floats) -> dict[str, Floats]:
    """Return trRosetta's four (L, L) maps: `dist` in Å; `omega`, `theta` and `phi` in radians.

    Theta and phi are the azimuth and polar angle of the other CB in a residue's frame, which costs three matrix
    products for all pairs.
    """
    cb, (x, y, z) = compute_virtual_cb(backbone), compute_frames(backbone).transpose(1, 0, 2)

    def project_pairs(axis: Floats) -> Floats:
        return axis @ cb.T - np.sum(axis * cb, axis=-1, keepdims=True)

    dist = compute_distances(cb)
    nonzero_dist = np.maximum(dist, 1e-6)
    dx, dy, dz = project_pairs(x), project_pairs(y), project_pairs(z)
    sine = (dy * (x @ z.T) - dx * (y @ z.T)) / nonzero_dist
    cosine = z @ z.T + dz * dz.T / nonzero_dist**2
    return {
        "dist": dist,
        "omega": np.arctan2(sine, cosine),
        "theta": np.arctan2(dy, dx),
        "phi": np.arctan2(np.hypot(dx, dy), -dz),
    }
