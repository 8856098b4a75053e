"""Knot detection: close the chain, simplify the polygon, and compute its knot determinant."""

import numpy as np
from numba import njit

from foldline.structure.backbone import Floats

_TRIMMED_RESIDUE_COUNT = 4  # residues; a knot that disappears when these are trimmed is an artefact of the closure
_GENERIC_ROTATION = np.linalg.qr(np.sin(np.arange(1.0, 10).reshape(3, 3) ** 2))[
    0
]  # so that no two edges project onto each other


def is_knotted(ca: Floats) -> bool:
    """Return whether an unbroken (L, 3) CA trace, in Å, is knotted."""
    traces = (ca, ca[_TRIMMED_RESIDUE_COUNT:-_TRIMMED_RESIDUE_COUNT])
    return len(ca) > 4 * _TRIMMED_RESIDUE_COUNT and all(
        _compute_knot_determinant(_simplify_polygon(_close_chain(trace))) != 1 for trace in traces
    )


def compile_knots() -> None:
    """Compile the knot kernels into Numba's cache."""
    is_knotted(np.random.default_rng(0).normal(size=(20, 3)))


def _close_chain(ca: Floats) -> Floats:
    """Close the chain by extending both ends radially and joining them far from the centre."""
    points = (ca - ca.mean(0, dtype=np.float64)) @ _GENERIC_ROTATION
    ends = points[[0, -1]] + 1e-3 * _GENERIC_ROTATION[:2]
    ends /= np.linalg.norm(ends, axis=1, keepdims=True)
    bisector = ends.sum(0) + 1e-2 * _GENERIC_ROTATION[2]
    radius = 10 * np.abs(points).max() + 10
    return np.vstack([radius * ends[0], points, radius * ends[1], radius * bisector / np.linalg.norm(bisector)])


@njit(cache=True, nogil=True)
def _compute_signed_volume(p: Floats, a: int, b: int, c: int, d: int) -> float:
    total = 0.0
    for x in range(3):
        y, z = (x + 1) % 3, (x + 2) % 3
        cross = (p[b, y] - p[a, y]) * (p[c, z] - p[a, z]) - (p[b, z] - p[a, z]) * (p[c, y] - p[a, y])
        total += cross * (p[d, x] - p[a, x])
    return total


@njit(cache=True, nogil=True)
def _simplify_polygon(vertices: Floats) -> Floats:
    """Apply Koniaris and Muthukumar's reduction: remove each vertex whose triangle no other edge intersects."""
    remaining_indices, index, failure_count = list(range(len(vertices))), 0, 0
    while len(remaining_indices) > 3 and failure_count < len(remaining_indices):
        size = len(remaining_indices)
        a, b, c = (
            remaining_indices[index % size],
            remaining_indices[(index + 1) % size],
            remaining_indices[(index + 2) % size],
        )
        for edge in range(index + 3, index + size - 1):
            s, t = remaining_indices[edge % size], remaining_indices[(edge + 1) % size]
            if _compute_signed_volume(vertices, a, b, c, s) * _compute_signed_volume(vertices, a, b, c, t) < 0:
                sides = (
                    _compute_signed_volume(vertices, s, t, a, b),
                    _compute_signed_volume(vertices, s, t, b, c),
                    _compute_signed_volume(vertices, s, t, c, a),
                )
                if min(sides) > 0 or max(sides) < 0:
                    failure_count += 1
                    break
        else:
            remaining_indices.pop((index + 1) % size)
            failure_count = 0
        index = (index + 1) % size
    return vertices[np.array(remaining_indices)]


def _compute_knot_determinant(vertices: Floats) -> int:
    """Evaluate the Alexander polynomial at -1: 1 for no knot, 3 for a trefoil, 5 for a figure of eight."""
    edges = np.roll(vertices, -1, 0) - vertices
    i, j = np.nonzero((np.arange(len(vertices)) - np.arange(len(vertices))[:, None] + 1) % len(vertices) > 2)

    def compute_cross_product(u: Floats, v: Floats) -> Floats:
        return u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]

    with np.errstate(divide="ignore", invalid="ignore"):
        s, t = (
            compute_cross_product(vertices[j] - vertices[i], edges[k]) / compute_cross_product(edges[i], edges[j])
            for k in (j, i)
        )
        below = vertices[i, 2] + s * edges[i, 2] < vertices[j, 2] + t * edges[j, 2]
    crossing = (s > 0) & (s < 1) & (t > 0) & (t < 1) & below
    order = np.argsort((i + s)[crossing])
    under, over = (i + s)[crossing][order], (j + t)[crossing][order]
    if len(under) < 3:
        return 1
    arcs = np.eye(len(under))  # arc k ends at the kth underpass
    matrix = 2 * arcs[np.searchsorted(under, over) % len(under)] - arcs - np.roll(arcs, -1, 0)
    return round(abs(np.linalg.det(matrix[1:, 1:])))
