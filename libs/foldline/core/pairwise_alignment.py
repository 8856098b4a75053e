"""Gotoh's alignment of two chains, with position-specific gap costs and free end gaps.

It uses NumPy alone, since the client has no Numba. The score matrices are kept at checkpoints and recomputed in blocks
during the traceback, so memory grows as L^1.5.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray

type Scores = NDArray[np.float64]

MATCH_SCORE, MISMATCH_SCORE = 4.0, -1.0
_GAP_OPEN_COST = 10.0
_BREAK_MISMATCH_COST = 0.5  # for pairing across a break in one chain where the other is continuous
_MIN_BLOCK_CELL_COUNT = 2**19
_PAIRED, _FIRST_UNPAIRED, _SECOND_UNPAIRED = range(3)


@dataclass(frozen=True)
class PairwiseAlignment:
    """The best alignment of two chains."""

    pairs: NDArray[np.intp]  # (K, 2) zero-based residue indices in the first and second chain, increasing
    score: float


def to_bytes(sequence: str) -> NDArray[np.uint8]:
    """Return the (L,) ASCII codes of `sequence`."""
    return np.frombuffer(sequence.encode("ascii", "replace"), np.uint8)


def create_sequence_scorer(first: str, second: str) -> Callable[[int], Scores]:
    """Return a function from an index in `first` to its (len(second),) substitution scores. X scores 0."""
    letters = to_bytes(second)
    mismatch_scores = np.where(letters == ord("X"), 0, MISMATCH_SCORE)
    scores = {letter: np.where(letters == ord(letter), MATCH_SCORE, mismatch_scores) for letter in set(first)}
    scores["X"] = np.zeros(len(second))
    return lambda index: scores[first[index]]


def align_sequences(first: str, second: str, gap_extension_cost: float = 0.5) -> PairwiseAlignment:
    """Align two sequences by identity."""
    first_breaks, second_breaks = np.zeros(len(first), bool), np.zeros(len(second), bool)
    return align_chains(create_sequence_scorer(first, second), first_breaks, second_breaks, gap_extension_cost)


def align_chains(
    compute_scores: Callable[[int], Scores],
    first_breaks: NDArray[np.bool_],
    second_breaks: NDArray[np.bool_],
    gap_extension_cost: float = 0.5,
) -> PairwiseAlignment:
    """Align two chains of M and N residues. `compute_scores(i)` gives the (N,) scores of the first one's residue i.

    The (M,) and (N,) breaks mark residues that are not bonded to the previous one. A gap is free at a break or an end.
    """
    row_count, column_count = len(first_breaks), len(second_breaks)
    # Index k of these is the boundary before residue k.
    first_bonded, second_bonded = (np.r_[False, ~breaks[1:], False] for breaks in (first_breaks, second_breaks))
    open_costs, extension_costs = _GAP_OPEN_COST * second_bonded, gap_extension_cost * second_bonded
    break_costs = _BREAK_MISMATCH_COST * np.array([second_bonded[:-1], ~second_bonded[:-1]])
    columns = np.arange(column_count + 1)

    def compute_row(row: int, previous: Scores | None) -> Scores:
        current = np.full((3, column_count + 1), -np.inf)
        if previous is None:
            current[_PAIRED, 0] = 0
        else:
            after_pair = previous[_PAIRED, :-1] - break_costs[int(first_bonded[row - 1])] * (row > 1)
            after_gap = np.maximum(previous[_FIRST_UNPAIRED], previous[_SECOND_UNPAIRED])[:-1]
            current[_PAIRED, 1:] = np.maximum(after_pair, after_gap) + compute_scores(row - 1)
            opened = np.maximum(previous[_PAIRED], previous[_SECOND_UNPAIRED]) - open_costs
            current[_FIRST_UNPAIRED] = np.maximum(opened, previous[_FIRST_UNPAIRED]) - extension_costs
        ramp = columns * (gap_extension_cost * first_bonded[row])
        best_start = np.maximum.accumulate(np.maximum(current[_PAIRED], current[_FIRST_UNPAIRED]) + ramp)
        current[_SECOND_UNPAIRED, 1:] = best_start[:-1] - ramp[1:] - _GAP_OPEN_COST * first_bonded[row]
        return current

    def compute_block(start: int, start_scores: Scores) -> list[Scores]:
        rows = [start_scores]
        for row in range(start + 1, min(start + block_size, row_count) + 1):
            rows.append(compute_row(row, rows[-1]))
        return rows

    block_size = max(isqrt(row_count), _MIN_BLOCK_CELL_COUNT // (column_count + 1), 1)
    checkpoints, block = [], [compute_row(0, None)]
    for start in range(0, row_count, block_size):
        checkpoints.append(block[-1])
        block = compute_block(start, block[-1])

    row, column, pairs = row_count, column_count, []
    state = int(block[-1][:, column].argmax())
    score, start = float(block[-1][state, column]), (len(checkpoints) - 1) * block_size
    while row and column:
        if row == start:
            start -= block_size
            block = compute_block(start, checkpoints[start // block_size])
        if state == _PAIRED:
            row, column = row - 1, column - 1
            pairs.append((row, column))
            costs = (break_costs[int(first_bonded[row]), column] * (row > 0), 0.0, 0.0)
        elif state == _FIRST_UNPAIRED:
            row -= 1
            costs = (open_costs[column], 0.0, open_costs[column])
        else:
            column -= 1
            costs = (_GAP_OPEN_COST * first_bonded[row], _GAP_OPEN_COST * first_bonded[row], 0.0)
        state = int((block[row - start][:, column] - costs).argmax())
    return PairwiseAlignment(np.array(pairs[::-1], np.intp).reshape(-1, 2), score)
