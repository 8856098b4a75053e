"""Aligning a query's position-specific scores to chains whose residues are described in three alphabets.

A score table has one row per symbol and one column per query residue. A chain is a (length, 3) array of row indices,
and the score of a pair of residues is the sum of the three rows.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldline.structure.backbone import Floats

_START, _MATCH, _QUERY_GAP, _CHAIN_GAP = range(4)
_EXTENDS_QUERY_GAP, _EXTENDS_CHAIN_GAP = 4, 8


@njit(cache=True, nogil=True)
def scan_ungapped(table: NDArray[np.int8], symbols: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.int16]:
    """Return the best ungapped local score of each chain, where chain i is `symbols[offsets[i]:offsets[i + 1]]`."""
    width = table.shape[1]
    scores = np.empty(len(offsets) - 1, np.int16)
    diagonals = np.empty(width + np.diff(offsets).max(), np.int16)
    for chain in range(len(scores)):
        start, stop, best = offsets[chain], offsets[chain + 1], np.int16(0)
        diagonals[: width + stop - start] = 0
        for index in range(start, stop):
            first, second, third = table[symbols[index, 0]], table[symbols[index, 1]], table[symbols[index, 2]]
            running = diagonals[stop - index - 1 :]
            for column in range(width):
                total = np.int16(running[column] + np.int8(first[column] + second[column] + third[column]))
                running[column] = total = max(total, np.int16(0))
                best = max(best, total)
        scores[chain] = best
    return scores


@njit(cache=True, nogil=True)
def align_locally(
    table: Floats, symbols: NDArray[np.uint8], gap_open: Floats, gap_extension: float
) -> tuple[float, NDArray[np.int64]]:
    """Return the Smith-Waterman score, and (n, 2) rows of query index and chain index.

    `gap_open` is the cost of a gap's first residue at each query residue.
    """
    width, extension = table.shape[1], np.float32(gap_extension)
    moves = np.empty((len(symbols), width), np.uint8)
    previous, current = np.zeros(width + 1, np.float32), np.zeros(width + 1, np.float32)
    query_gaps = np.full(width, -1e9, np.float32)
    best, best_row, best_column = np.float32(0), -1, -1
    for row in range(len(symbols)):
        first, second, third = table[symbols[row, 0]], table[symbols[row, 1]], table[symbols[row, 2]]
        row_moves, cells, above = moves[row], current[1:], previous[1:]
        for column in range(width):  # no dependency along the row, so this loop is vectorized
            matched = previous[column] + first[column] + second[column] + third[column]
            opened, extended = above[column] - gap_open[column], query_gaps[column] - extension
            query_gaps[column] = gapped = max(opened, extended)
            cells[column] = cell = max(matched, gapped, np.float32(0))
            move = _START if cell <= 0 else _MATCH if matched >= gapped else _QUERY_GAP
            row_moves[column] = move + _EXTENDS_QUERY_GAP * (extended > opened)
        chain_gap = np.float32(-1e9)
        for column in range(width):
            opened, extended = current[column] - gap_open[column], chain_gap - extension
            chain_gap = max(opened, extended)
            row_moves[column] |= _EXTENDS_CHAIN_GAP * (extended > opened)
            if chain_gap > cells[column]:
                cells[column], row_moves[column] = chain_gap, row_moves[column] | _CHAIN_GAP
            elif cells[column] > best:
                best, best_row, best_column = cells[column], row, column
        previous, current = current, previous

    pairs, count, row, column, state = np.empty((width, 2), np.int64), 0, best_row, best_column, _MATCH
    while row >= 0 and column >= 0:
        move = moves[row, column]
        state = move & 3 if state == _MATCH else state
        if state == _START:
            break
        if state == _MATCH:
            pairs[count, 0], pairs[count, 1] = column, row
            count, row, column = count + 1, row - 1, column - 1
        elif state == _QUERY_GAP:
            row, state = row - 1, _QUERY_GAP if move & _EXTENDS_QUERY_GAP else _MATCH
        else:
            column, state = column - 1, _CHAIN_GAP if move & _EXTENDS_CHAIN_GAP else _MATCH
    return float(best), pairs[:count][::-1]
