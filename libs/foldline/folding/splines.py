"""Conversion of binned probabilities to the coefficients of the kernel's uniform cubic B-splines.

Smoothing, interpolation and resampling are linear, so one matrix per geometry converts any number of pairs.
"""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.signal import savgol_filter

from foldline.core.bins import AXES
from foldline.folding.kernel.pair_terms import DISTANCE_RANGE
from foldline.structure.backbone import Floats

FIRST_DISTANCE_BIN = 5  # 4.25 Å; the repulsive knots cover shorter distances
_DISTANCES = AXES["dist"].centres[FIRST_DISTANCE_BIN - 1 :]
_REPULSIVE_KNOTS, _REPULSION = (0.0, 2.0, 3.5), (10.0, 3.0, 0.5)
_REFERENCE_EXPONENT = 1.57  # DFIRE's exponent for the growth of pair counts with distance
_MIN_PROBABILITY = 1e-4
ANGLE_SEGMENT_COUNT = 36


def _fit_coefficients(curve: CubicSpline, lower: float, upper: float, segment_count: int) -> Floats:
    """Return (values, segment_count + 3) coefficients that match `curve` at every knot and in slope at both ends."""
    knots = np.linspace(lower, upper, segment_count + 1)
    extended = lower + (upper - lower) / segment_count * np.arange(-3, segment_count + 4)
    slopes = ([(1, curve(lower, 1))], [(1, curve(upper, 1))])
    return make_interp_spline(knots, curve(knots), t=extended, bc_type=slopes).c.T.astype(np.float32)


@cache
def _build_distance_matrix() -> Floats:
    knots = np.concatenate([_REPULSIVE_KNOTS, _DISTANCES])
    smoothing = savgol_filter(np.eye(len(knots)), 7, 3, axis=0)
    return _fit_coefficients(CubicSpline(knots, smoothing, bc_type=("natural", "clamped")), *DISTANCE_RANGE, 39)


@cache
def build_periodic_matrix(bin_count: int) -> Floats:
    """Return the (bin_count, 39) matrix from values at bin centres in [-π, π] to periodic spline coefficients."""
    centres = (np.arange(bin_count + 1) + 0.5) * 2 * np.pi / bin_count - np.pi
    curve = CubicSpline(centres, np.eye(bin_count)[np.arange(bin_count + 1) % bin_count], bc_type="periodic")
    return _fit_coefficients(curve, -np.pi, np.pi, ANGLE_SEGMENT_COUNT)


@cache
def _build_mirrored_matrix(bin_count: int) -> Floats:
    """Return the (bin_count, 39) matrix from values at bin centres in [0, π] to a spline mirrored at both ends."""
    centres = (np.arange(-bin_count, bin_count + 1) + 0.5) * np.pi / bin_count
    order = [*range(bin_count - 1, -1, -1), *range(bin_count), bin_count - 1]
    return _fit_coefficients(
        CubicSpline(centres, np.eye(bin_count)[order], bc_type="periodic"), 0, np.pi, ANGLE_SEGMENT_COUNT
    )


def fit_distance_splines(probabilities: Floats) -> Floats:
    """Convert (..., 37) probabilities to (..., 42) coefficients, with a reference state scaled to the last bin."""
    p = probabilities[..., FIRST_DISTANCE_BIN:].astype(np.float32)
    reference = (p[..., -1:] + _MIN_PROBABILITY) * (_DISTANCES.astype(np.float32) / 19.5) ** _REFERENCE_EXPONENT
    energy = -0.5 - np.log((p + _MIN_PROBABILITY) / reference)
    repulsion = np.maximum(energy[..., :1], 0) + np.array(_REPULSION, np.float32)
    # The energy is zero at the last bin, so restraining a distant pair does not change the total.
    return (np.concatenate([repulsion, energy], -1) - energy[..., -1:]) @ _build_distance_matrix()


def fit_angle_splines(probabilities: Floats, periodic: bool) -> Floats:
    """Convert (..., 1 + bins) probabilities to (..., 39) coefficients of an energy with zero mean."""
    energy = -np.log(probabilities[..., 1:].astype(np.float32) + _MIN_PROBABILITY)
    matrix = (build_periodic_matrix if periodic else _build_mirrored_matrix)(energy.shape[-1])
    return (energy - energy.mean(-1, keepdims=True)) @ matrix
