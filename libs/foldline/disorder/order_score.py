"""ResidueDisorder (Kim, Seffernick and Lindert, 2018): residues that stay high in energy are disordered."""

import json
from dataclasses import dataclass
from itertools import groupby
from math import floor

import numpy as np
from numpy.typing import NDArray

from foldline.disorder.calls import Calls
from foldline.errors import InputError
from foldline.structure.backbone import Floats
from foldline.weights import ORDER_SCORE

MIN_FRAMES = 50
_EVENT_RADIUS, _MIN_RELATIVE_CHANGE = 25, 0.6  # frames; of the largest change


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The window and the cut-offs of the order score, on the scale of one energy function."""

    half_window: int
    cutoff: float
    # The cut-off slopes up to `end_cutoff` over `ramp_share` of the chain at each end, unless more than `ramp_limit`
    # of the chain is disordered.
    ramp_limit: float = 0
    ramp_share: float = 0
    end_cutoff: float = 0


# The Rosetta application's, by energy function and kind of model.
PUBLISHED = {
    ("talaris2014", "ab initio"): Parameters(
        half_window=5, cutoff=-1.0, ramp_limit=0.6, ramp_share=0.13, end_cutoff=-0.3
    ),
    ("ref2015", "ab initio"): Parameters(half_window=10, cutoff=-1.5, ramp_limit=0.4, ramp_share=0.34, end_cutoff=-0.8),
    ("talaris2014", "AlphaFold"): Parameters(half_window=5, cutoff=-1.2),
    ("ref2015", "AlphaFold"): Parameters(half_window=10, cutoff=-1.8),
}
# For energies that release 0.6.0 stored, which are tmol's terms without fitted weights.
_UNWEIGHTED_PARAMETERS = Parameters(half_window=5, cutoff=0.44, ramp_limit=0.2, ramp_share=0.15, end_cutoff=2.75)


def get_order_score_parameters(energy_function: str) -> Parameters:
    """Return the fitted or published parameters for `energy_function`, or raise `InputError`."""
    fitted = json.loads(ORDER_SCORE.read_text())
    if energy_function == fitted["energy_function"]:
        return Parameters(**fitted["parameters"])
    if energy_function == "beta2016_packed":
        return _UNWEIGHTED_PARAMETERS
    if (energy_function, "ab initio") not in PUBLISHED:
        raise InputError(f"there are no constants for the energy function {energy_function!r}")
    return PUBLISHED[energy_function, "ab initio"]


def _compute_window_means(values: Floats, before: int, after: int) -> Floats:
    """Return the mean from `before` elements before each element to `after` after it, clipped at the ends."""
    sums, rows = np.concatenate([[0], np.cumsum(values, dtype=float)]), np.arange(len(values))
    start, stop = np.maximum(rows - before, 0), np.minimum(rows + after + 1, len(values))
    return (sums[stop] - sums[start]) / (stop - start)


def compute_order_scores(raw: Floats, half_window: int) -> Floats:
    """Return the (L,) means of the `raw` energies over windows of 2 * `half_window` + 1 residues."""
    return _compute_window_means(raw, half_window, half_window)


def is_disordered(scores: Floats, parameters: Parameters) -> NDArray[np.bool_]:
    """Return the (L,) calls for the order `scores`."""
    flat_calls, length = scores >= parameters.cutoff, len(scores)
    if flat_calls.mean() > parameters.ramp_limit:
        return flat_calls
    # As in the application's later version. The first version truncates `ramp_length`, and so can divide by zero.
    ramp_length = round(parameters.ramp_share * length, 9)
    end_distances = np.minimum(np.arange(length), np.arange(length)[::-1])
    ramp = parameters.end_cutoff + (parameters.cutoff - parameters.end_cutoff) * end_distances / max(ramp_length - 1, 1)
    return np.where(end_distances < floor(ramp_length), scores >= ramp, flat_calls)


def call_by_energy(energies: Floats, parameters: Parameters) -> Calls:
    """Return the order scores and calls for per-residue `energies` of shape (models, L)."""
    raw = energies.mean(0)
    scores = compute_order_scores(raw, parameters.half_window)
    return Calls.from_scores(parameters.cutoff, scores, is_disordered(scores, parameters), raw)


def check_frame_count(count: int) -> None:
    """Raise `InputError` if `count` frames are too few to detect events."""
    if count < MIN_FRAMES:
        raise InputError(f"events need {MIN_FRAMES} frames or more, and there are {count}")


def detect_folding_events(fractions: Floats) -> list[tuple[int, str]]:
    """Return the frame, from 1, and the kind of each folding and unfolding, from each frame's disordered fraction."""
    check_frame_count(len(fractions))
    change = (
        _compute_window_means(fractions, 0, _EVENT_RADIUS) - _compute_window_means(fractions, _EVENT_RADIUS, 0)
    ).round(9)
    kinds = np.sign(change) * (np.abs(change) >= _MIN_RELATIVE_CHANGE * np.abs(change).max())
    runs = groupby(range(len(fractions)), lambda frame: kinds[frame])
    return [(int(np.mean([*frames])) + 1, "unfolding" if kind > 0 else "folding") for kind, frames in runs if kind]
