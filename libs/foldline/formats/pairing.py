"""Pairing the residues of a model with those of a native.

Two chains of one protein are paired by their sequences, chain breaks and coordinates, so no numbering can change the
result. Residue numbers are used only for a design on a backbone with gaps, where nothing else gives the gaps' lengths.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldline.core.pairwise_alignment import Scores, align_chains, create_sequence_scorer
from foldline.core.sequence import standardize_sequence
from foldline.errors import InputError
from foldline.formats.traces import Trace
from foldline.structure.backbone import Floats
from foldline.structure.rebuild import find_chain_breaks

MAX_CHAIN_LENGTH = 10_000

type PairingMethod = Literal["auto", "sequence", "position", "number"]
type _Pairs = NDArray[np.intp]  # (K, 2) zero-based residue indices in the model and in the native

_MIN_PAIR_COUNT = 3
_SAME_PROTEIN_IDENTITY, _SAME_PROTEIN_MATCH_COUNT = 0.8, 12
# Alignment scores: the minimum for related sequences, and the gain required to override pairing by position or number.
_RELATED_SCORE, _OVERRIDE_MARGIN = 30, 20
_TIE_BREAK_TOTAL = 0.2  # the sum of all geometric bonuses, which is below any difference in sequence scores
_MATCH_DISTANCE = 3.0  # Å
_MIN_SUPERPOSED_FRACTION = 0.8


@dataclass(frozen=True)
class ResiduePairing:
    """Which residues of a model and a native correspond, and how that was determined."""

    pairs: _Pairs
    method: Literal["sequence", "position", "number", "structure"]
    sequence_identity: float  # from 0 to 1, over the pairs

    def arrange_coordinates(self, model: Trace, native: Trace) -> Floats:
        """Return the model's CA coordinates in the native's (L, 3) order, in Å; NaN where a residue is unpaired."""
        coordinates = np.full_like(native.coordinates, np.nan)
        coordinates[self.pairs[:, 1]] = model.coordinates[self.pairs[:, 0]]
        return coordinates


def check_chain_length(trace: Trace) -> None:
    """Require at most MAX_CHAIN_LENGTH residues."""
    if len(trace.sequence) > MAX_CHAIN_LENGTH:
        raise InputError(f"{len(trace.sequence):,} residues exceeds the limit of {MAX_CHAIN_LENGTH:,} for a comparison")


def check_pairing_method(method: str) -> None:
    """Require `method` to be a PairingMethod."""
    if method not in (methods := get_args(PairingMethod.__value__)):
        raise InputError(f"pairing method: expected one of {', '.join(methods)}, got {method!r}")


def pair_residues(model: Trace, native: Trace, method: PairingMethod = "auto") -> ResiduePairing:
    """Pair the residues of `model` and `native` by `method`. Chains that cannot be paired raise an InputError."""
    check_pairing_method(method)
    check_chain_length(model)
    check_chain_length(native)
    match method:
        case "auto":
            pairing = _pair_automatically(model, native)
        case "sequence":
            pairing = _create_pairing(model, native, _align_by_sequence(model, native)[0], method)
        case "position":
            pairing = _create_pairing(model, native, _pair_by_position(model, native), method)
        case "number":
            indices = {label: index for index, label in enumerate(model.labels)}
            pairs = [(indices[label], index) for index, label in enumerate(native.labels) if label in indices]
            pairing = _create_pairing(model, native, np.array(pairs, np.intp).reshape(-1, 2), method)
    if len(pairing.pairs) < _MIN_PAIR_COUNT:
        raise InputError(f"{len(pairing.pairs)} residues pair with the native's, and scores need {_MIN_PAIR_COUNT}")
    return pairing


def pair_with_native(model: Trace, native: Trace) -> Floats:
    """Return the model's CA coordinates in the native's (L, 3) order, in Å; NaN where a residue is unpaired."""
    return pair_residues(model, native).arrange_coordinates(model, native)


def _create_pairing(
    model: Trace, native: Trace, pairs: _Pairs, method: Literal["sequence", "position", "number", "structure"]
) -> ResiduePairing:
    match_count = sum(model.sequence[i] == native.sequence[j] for i, j in pairs.tolist())
    return ResiduePairing(pairs, method, match_count / max(len(pairs), 1))


def _pair_automatically(model: Trace, native: Trace) -> ResiduePairing:
    shorter_length, longer_length = sorted((len(model.sequence), len(native.sequence)))
    if model.sequence == native.sequence:
        return _create_pairing(model, native, _pair_by_position(model, native), "sequence")
    aligned_pairs, score = _align_by_sequence(model, native)
    aligned = _create_pairing(model, native, aligned_pairs, "sequence")
    min_match_count = min(_SAME_PROTEIN_MATCH_COUNT, _SAME_PROTEIN_IDENTITY * shorter_length)
    is_same_protein = (
        score > 0
        and aligned.sequence_identity >= _SAME_PROTEIN_IDENTITY
        and aligned.sequence_identity * len(aligned_pairs) >= min_match_count
    )
    if is_same_protein:
        return aligned

    design = None
    if shorter_length == longer_length:
        design = _create_pairing(model, native, _pair_by_position(model, native), "position")
    elif (pairs := _pair_by_span(model, native)) is not None:
        design = _create_pairing(model, native, pairs, "number")
    elif 2 * shorter_length >= longer_length and (pairs := _align_by_structure(model, native)) is not None:
        design = _create_pairing(model, native, pairs, "structure")
    compute_scores = _create_sequence_scorer(model, native)
    design_score = sum(compute_scores(i)[j] for i, j in design.pairs.tolist()) if design else -np.inf
    if score >= max(_RELATED_SCORE, design_score + _OVERRIDE_MARGIN):
        # At low identity, a mismatch penalty would leave the redesigned termini unpaired, and so unscored.
        pairs = align_chains(
            lambda i: np.maximum(compute_scores(i), 0) / 2,
            find_chain_breaks(model.coordinates),
            find_chain_breaks(native.coordinates),
        ).pairs
        return _create_pairing(model, native, pairs, "sequence")
    if design:
        return design
    raise InputError(
        f"the model does not match the native in sequence, length ({len(model.sequence):,} and "
        f"{len(native.sequence):,} residues) or fold; to compare them anyway, set the pairing method to number "
        "or position"
    )


def _pair_by_position(model: Trace, native: Trace) -> _Pairs:
    return np.arange(min(len(model.sequence), len(native.sequence))).repeat(2).reshape(-1, 2)


def _pair_by_span(model: Trace, native: Trace) -> _Pairs | None:
    """Pair by the offset from the first residue number, if the numbers span one length and skip only at breaks."""
    offsets = []
    for trace in (model, native):
        numbers = np.array([number for number, _ in trace.labels])
        steps = np.diff(numbers)
        if (steps < 1).any() or (steps[~find_chain_breaks(trace.coordinates)[1:]] > 1).any():
            return None
        offsets.append(numbers - numbers[0])
    if offsets[0][-1] != offsets[1][-1]:
        return None
    return np.stack(np.intersect1d(offsets[0], offsets[1], return_indices=True)[1:], 1)


def _create_sequence_scorer(model: Trace, native: Trace) -> Callable[[int], Scores]:
    """Score by identity. A homopolymer, such as a poly-glycine backbone, is a placeholder and scores as unknown."""
    model_sequence, native_sequence = (
        standardize_sequence(trace.sequence) if len(set(trace.sequence)) > 1 else "X" * len(trace.sequence)
        for trace in (model, native)
    )
    return create_sequence_scorer(model_sequence, native_sequence)


def _create_local_scorer(model: Trace, native: Trace) -> Callable[[int], Scores]:
    """Score from 0 to 1 by the similarity of the CA distances among each residue's neighbours in the chain."""
    descriptors = []
    for trace in (model, native):
        padded, length = np.pad(trace.coordinates, ((2, 2), (0, 0)), mode="edge"), len(trace.sequence)
        offsets = ((1, 3), (0, 3), (1, 4), (0, 4))
        descriptors.append(
            np.array([np.linalg.norm(padded[a:][:length] - padded[b:][:length], axis=1) for a, b in offsets])
        )
    return lambda index: 1 / (1 + np.square(descriptors[1] - descriptors[0][:, index, None]).sum(0))


def _superpose(model: Trace, native: Trace, pairs: _Pairs) -> Floats:
    """Return the model's (L, 3) CA coordinates, superposed by `pairs` with less weight on distant ones."""
    moving, fixed = model.coordinates[pairs[:, 0]], native.coordinates[pairs[:, 1]]
    positions = [[gemmi.Position(*point) for point in points.tolist()] for points in (fixed, moving)]
    coordinates, weights = model.coordinates, np.ones(len(pairs))
    for _ in range(6 if len(pairs) >= _MIN_PAIR_COUNT else 0):
        transform = gemmi.superpose_positions(positions[0], positions[1], weights.tolist()).transform
        coordinates = np.nan_to_num(model.coordinates @ np.array(transform.mat.tolist()).T + transform.vec.tolist())
        weights = _compute_proximity(coordinates[pairs[:, 0]], fixed) ** 2
    return coordinates


def _compute_proximity(first: Floats, second: Floats) -> Scores:
    """Return 1 for coincident points, falling to 0.5 at _MATCH_DISTANCE."""
    return 1 / (1 + np.square(first - second).sum(-1) / _MATCH_DISTANCE**2)


def _align_by_sequence(model: Trace, native: Trace) -> tuple[_Pairs, float]:
    """Return the pairs and their score. Coordinates decide only between alignments of equal sequence score."""
    model_breaks, native_breaks = find_chain_breaks(model.coordinates), find_chain_breaks(native.coordinates)
    score_sequence, score_locally = _create_sequence_scorer(model, native), _create_local_scorer(model, native)
    weight = _TIE_BREAK_TOTAL / min(len(model.sequence), len(native.sequence))
    alignment = align_chains(lambda i: score_sequence(i) + weight * score_locally(i), model_breaks, native_breaks)
    if model_breaks.any() or native_breaks.any():
        # A short fragment between two gaps has too few neighbours for the local score.
        superposed = _superpose(model, native, alignment.pairs)
        alignment = align_chains(
            lambda i: score_sequence(i) + weight * _compute_proximity(superposed[i], native.coordinates),
            model_breaks,
            native_breaks,
        )
    return alignment.pairs, alignment.score


def _align_by_structure(model: Trace, native: Trace) -> _Pairs | None:
    """Pair by coordinates alone, or return None if most of the shorter chain does not superpose on the other."""
    model_breaks, native_breaks = find_chain_breaks(model.coordinates), find_chain_breaks(native.coordinates)
    score_locally = _create_local_scorer(model, native)
    pairs = align_chains(lambda i: 4 * score_locally(i), model_breaks, native_breaks).pairs
    for _ in range(2):
        superposed = _superpose(model, native, pairs)
        pairs = align_chains(
            lambda i, moved=superposed: 4 * _compute_proximity(moved[i], native.coordinates),  # type: ignore[misc]
            model_breaks,
            native_breaks,
        ).pairs
    close_count = np.sum(_compute_proximity(superposed[pairs[:, 0]], native.coordinates[pairs[:, 1]]) >= 0.5)
    return pairs if close_count >= _MIN_SUPERPOSED_FRACTION * min(len(model.sequence), len(native.sequence)) else None
