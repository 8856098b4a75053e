"""Rigid superposition of CA traces, and the search for the superpositions that maximize GDT and TM-score.

The search makes thousands of fits per model, so a fit allocates nothing: small matrices are tuples of rows.
"""

from math import sqrt
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from foldline.structure.backbone import Floats

GDT_CUTOFFS = (0.5, 1.0, 2.0, 4.0, 8.0)
type Rows = Any

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
_inlined = numba.njit(forceinline=True, error_model="numpy", fastmath=True)
_SQUARED_CUTOFFS = tuple(np.float32(cutoff**2) for cutoff in GDT_CUTOFFS)


@_inlined
def _compute_dot_product(a: Rows, b: Rows) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@_inlined
def _multiply_vector(m: Rows, v: Rows, factor: float) -> Rows:
    return (
        factor * _compute_dot_product(m[0], v),
        factor * _compute_dot_product(m[1], v),
        factor * _compute_dot_product(m[2], v),
        factor * _compute_dot_product(m[3], v),
    )


@_inlined
def _find_leading_eigenvector(m: Rows) -> Rows:
    """Solve a positive definite 4 × 4 matrix by repeated squaring, which unlike LAPACK allocates nothing."""
    for _ in range(40):
        trace = m[0][0] + m[1][1] + m[2][2] + m[3][3]
        f = 1 / trace**2
        m = (
            _multiply_vector(m, m[0], f),
            _multiply_vector(m, m[1], f),
            _multiply_vector(m, m[2], f),
            _multiply_vector(m, m[3], f),
        )
        if m[0][0] + m[1][1] + m[2][2] + m[3][3] > 1 - 1e-5:  # one eigenvalue is left
            break
    best = m[0]
    for row in m:
        if _compute_dot_product(row, row) > _compute_dot_product(best, best):
            best = row
    refined = _multiply_vector(m, best, 1.0)
    return _multiply_vector(m, best, 1 / sqrt(_compute_dot_product(refined, refined)))


@_compiled
def compute_optimal_rotation(covariance: Rows) -> Rows:
    """Return the optimal 3 × 3 rotation for a 3 × 3 covariance. Its quaternion is Horn's leading eigenvector."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = covariance[0], covariance[1], covariance[2]
    # Every eigenvalue is at least -shift.
    shift = sqrt(3 * (xx**2 + xy**2 + xz**2 + yx**2 + yy**2 + yz**2 + zx**2 + zy**2 + zz**2)) + 1e-9
    w, x, y, z = _find_leading_eigenvector(
        (
            (shift + xx + yy + zz, yz - zy, zx - xz, xy - yx),
            (yz - zy, shift + xx - yy - zz, xy + yx, zx + xz),
            (zx - xz, xy + yx, shift + yy - xx - zz, yz + zy),
            (xy - yx, zx + xz, yz + zy, shift + zz - xx - yy),
        )
    )
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )


@_inlined
def _compute_moments(axis: Floats, native: Floats, weights: Floats) -> Rows:
    """Return the weighted sums of `axis` times the native's x, y, z and 1."""
    x = y = z = total = np.float32(0)
    for k in range(len(weights)):
        weighted = weights[k] * axis[k]
        x, y, z = x + weighted * native[0, k], y + weighted * native[1, k], z + weighted * native[2, k]
        total += weighted
    return np.float64(x), np.float64(y), np.float64(z), np.float64(total)


@_inlined
def _center_moments(row: Rows, sums: Rows) -> Rows:
    mean = row[3] / sums[3]
    return row[0] - mean * sums[0], row[1] - mean * sums[1], row[2] - mean * sums[2]


@_compiled
def _fit_weighted_residues(model: Floats, native: Floats, weights: Floats, squares: Floats) -> None:
    """Write each residue's squared deviation to `squares`, after a least-squares fit of those with weight 1."""
    x, y, z = (
        _compute_moments(model[0], native, weights),
        _compute_moments(model[1], native, weights),
        _compute_moments(model[2], native, weights),
    )
    sums = _compute_moments(weights, native, weights)
    rotation = compute_optimal_rotation((_center_moments(x, sums), _center_moments(y, sums), _center_moments(z, sums)))
    squares[:] = 0
    for a in range(3):
        p, q, r = rotation[a]
        shift = np.float32((sums[a] - p * x[3] - q * y[3] - r * z[3]) / sums[3])
        u, v, w = np.float32(p), np.float32(q), np.float32(r)
        for k in range(len(squares)):
            offset = u * model[0, k] + v * model[1, k] + w * model[2, k] + shift - native[a, k]
            squares[k] += offset * offset


@_inlined
def _count_within_limit(squares: Floats, limit: np.float32) -> np.int32:
    count = np.float32(0)
    for k in range(len(squares)):
        count += np.float32(squares[k] <= limit)
    return np.int32(count)


@_compiled
def _search_fragment_seeds(
    model: Floats, native: Floats, d0: float, tags: NDArray[np.int64]
) -> tuple[Floats, float, float]:
    """Search (3, L) traces. A set of residues is hashed as the sum of their random `tags`."""
    length = model.shape[1]
    radius, scale = min(max(d0, 4.5), 8.0), np.float32(d0**2)
    weights, squares = np.ones(length, np.float32), np.empty(length, np.float32)
    _fit_weighted_residues(model, native, weights, squares)
    counts, best_sum, rmsd = np.zeros(len(GDT_CUTOFFS)), np.float32(0), sqrt(squares.mean())
    visited_keys = {0}
    for level in range(6):
        size = min(4, length) if level == 5 else max(length >> level, min(4, length))
        for start in range(length - size + 1):
            weights[:] = 0
            weights[start : start + size] = 1
            for iteration in range(21):
                _fit_weighted_residues(model, native, weights, squares)
                tm_sum = np.float32(0)
                for k in range(length):
                    tm_sum += scale / (scale + squares[k])
                best_sum = max(best_sum, tm_sum)
                for index, cutoff in enumerate(_SQUARED_CUTOFFS):
                    counts[index] = max(counts[index], _count_within_limit(squares, cutoff))
                limit = radius + (1 if iteration else -1)
                while _count_within_limit(squares, np.float32(limit**2)) < min(3, length):
                    limit += max(0.5, limit / 1000)
                key, squared_limit = 0, np.float32(limit**2)
                for k in range(length):
                    weights[k] = squares[k] <= squared_limit
                    key += tags[k] * (squares[k] <= squared_limit)
                if key in visited_keys:  # most seeds converge to a set that was already visited
                    break
                visited_keys.add(key)
        if size <= 4:
            break
    return counts, np.float64(best_sum), rmsd


def search_superpositions(model: Floats, native: Floats, d0: float) -> tuple[Floats, float, float]:
    """Return, for (L, 3) traces in Å, the maximum count within each GDT cutoff, the maximum TM sum, and the RMSD.

    This is Zhang and Skolnick's search. Every fragment of L, L/2, ... 4 residues seeds a fit, which is repeated on
    the residues that it brings within a distance limit.
    """
    model_coordinates, native_coordinates = (
        np.ascontiguousarray((trace - trace.mean(0)).T, np.float32) for trace in (model, native)
    )
    return _search_fragment_seeds(
        model_coordinates, native_coordinates, float(d0), np.random.default_rng(0).integers(2**48, size=len(model))
    )
