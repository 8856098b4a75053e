"""Three-dimensional vectors as tuples of scalars or Lanes, and functions that the energy terms share."""

from math import pi
from typing import Any

from foldline.folding.kernel.lanes import (
    Lanes,
    absolute,
    accumulate_lanes,
    broadcast_scalar,
    compile_inline,
    copysign,
    load_lanes,
    maximum,
    minimum,
    sum_lanes,
)
from foldline.structure.backbone import Floats

type Vector = tuple[Any, Any, Any]


@compile_inline
def add_vectors(a: Vector, b: Vector) -> Vector:
    """Return `a + b`."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@compile_inline
def subtract_vectors(a: Vector, b: Vector) -> Vector:
    """Return `a - b`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compile_inline
def scale_vector(factor: Any, a: Vector) -> Vector:
    """Return `factor * a`."""
    return factor * a[0], factor * a[1], factor * a[2]


@compile_inline
def combine_vectors(p: Any, a: Vector, q: Any, b: Vector) -> Vector:
    """Return the linear combination `p * a + q * b`."""
    return add_vectors(scale_vector(p, a), scale_vector(q, b))


@compile_inline
def compute_dot(a: Vector, b: Vector) -> Any:
    """Return the dot product of `a` and `b`."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compile_inline
def compute_cross(a: Vector, b: Vector) -> Vector:
    """Return the cross product of `a` and `b`."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


# The arrays below have the shape (rows, 3, residues), so that the coordinates of eight residues are contiguous.


@compile_inline
def load_vector(array: Floats, row: int, i: int) -> Vector:
    """Return the vector of residue `i` in `row`."""
    return array[row, 0, i], array[row, 1, i], array[row, 2, i]


@compile_inline
def store_vector(array: Floats, row: int, i: int, a: Vector) -> None:
    """Write `a` as the vector of residue `i` in `row`."""
    array[row, 0, i], array[row, 1, i], array[row, 2, i] = a


@compile_inline
def broadcast_vector(array: Floats, row: int, i: int) -> Vector:
    """Return the vector of residue `i` in `row`, repeated in every lane."""
    return broadcast_scalar(array[row, 0, i]), broadcast_scalar(array[row, 1, i]), broadcast_scalar(array[row, 2, i])


@compile_inline
def load_vector_lanes(array: Floats, row: int, j: int) -> Vector:
    """Return the vectors of the eight residues that start at `j`, one per lane."""
    return load_lanes(array, (row, 0, j)), load_lanes(array, (row, 1, j)), load_lanes(array, (row, 2, j))


@compile_inline
def accumulate_lane_sum(array: Floats, row: int, i: int, a: Vector) -> None:
    """Add the sum of the lanes of `a` to the vector of residue `i`."""
    array[row, 0, i] += sum_lanes(a[0])
    array[row, 1, i] += sum_lanes(a[1])
    array[row, 2, i] += sum_lanes(a[2])


@compile_inline
def accumulate_vector_lanes(array: Floats, row: int, j: int, a: Vector) -> None:
    """Add each lane of `a` to one of the eight residues that start at `j`."""
    accumulate_lanes(array, (row, 0, j), a[0])
    accumulate_lanes(array, (row, 1, j), a[1])
    accumulate_lanes(array, (row, 2, j), a[2])


@compile_inline
def compute_arctan2(y: Lanes, x: Lanes) -> Lanes:
    """Return atan2(`y`, `x`) to within 2e-5 radians (Abramowitz and Stegun 4.4.47)."""
    ax, ay = absolute(x), absolute(y)
    t = minimum(ax, ay) / maximum(maximum(ax, ay), 1e-20)
    s = t * t
    angle = t * (0.9998660 + s * (-0.3302995 + s * (0.1801410 + s * (-0.0851330 + s * 0.0208351))))
    angle = pi / 4 - copysign(pi / 4 - angle, ax - ay)
    return copysign(pi / 2 - copysign(pi / 2 - angle, x), y)


@compile_inline
def evaluate_b_spline(a: Any, b: Any, c: Any, d: Any, t: Any) -> tuple[Any, Any]:
    """Return the value and slope of a uniform cubic B-spline segment with coefficients `a` to `d`, at `t` in [0, 1]."""
    linear, quadratic = 0.5 * (c - a), 0.5 * (a + c) - b
    cubic = (d - a) * (1 / 6) + 0.5 * (b - c)
    value = b + quadratic * (1 / 3) + t * (linear + t * (quadratic + t * cubic))
    return value, linear + t * (2.0 * quadratic + 3.0 * t * cubic)
