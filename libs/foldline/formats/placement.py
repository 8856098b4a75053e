"""Mapping the residues of a model to positions in a sequence."""

import re
from bisect import bisect

import numpy as np

from foldline.core.sequence import standardize_sequence
from foldline.errors import InputError
from foldline.formats.traces import Trace
from foldline.structure.rebuild import find_chain_breaks

_MAX_GAP_LENGTH = 20  # residues; a larger jump in the numbering, as into a fused domain, is shortened to this


def _split_fragments(trace: Trace) -> list[tuple[int, str]]:
    """Return the sequence of each unbroken fragment, with the count of residue numbers that are skipped before it."""
    letters = standardize_sequence(trace.sequence)
    starts = [0, *np.flatnonzero(find_chain_breaks(trace.coordinates))]
    numbers = [number for number, _ in trace.labels]
    return [
        (max(numbers[start] - numbers[start - 1] - 1, 0) if start else 0, letters[start:stop])
        for start, stop in zip(starts, [*starts[1:], None], strict=True)
    ]


def infer_sequence(trace: Trace) -> str:
    """Return the sequence of `trace`, with X for each unknown residue and each that a gap omits."""
    return "".join("X" * min(gap_length, _MAX_GAP_LENGTH) + letters for gap_length, letters in _split_fragments(trace))


def _create_pattern(letters: str) -> str:
    """Return a regular expression in which X, in either sequence, matches any residue."""
    return "".join("." if letter == "X" else f"[{letter}X]" for letter in letters)


def _count_fitting_residues(letters: str, sequence: str) -> int:
    return bisect(
        range(len(letters)), False, key=lambda last: not re.search(_create_pattern(letters[: last + 1]), sequence)
    )


def map_to_sequence(trace: Trace, sequence: str) -> list[int]:
    """Return each residue's zero-based index in `sequence`.

    Fragments are spaced as their residue numbers say, if that fits. Otherwise each goes where it first fits.
    """
    fragments = _split_fragments(trace)
    for max_gap_length in (len(sequence), _MAX_GAP_LENGTH):
        pattern = "".join(f".{{{min(gap, max_gap_length)}}}({_create_pattern(letters)})" for gap, letters in fragments)
        if match := re.search(pattern, sequence):
            return [index for group in range(len(fragments)) for index in range(*match.span(group + 1))]
    indices: list[int] = []
    for _, letters in fragments:
        start = indices[-1] + 1 if indices else 0
        if not (match := re.compile(_create_pattern(letters)).search(sequence, start)):
            index = len(indices) + _count_fitting_residues(letters, sequence[start:])
            residue = f"{trace.sequence[index]}{trace.format_label(index)}"
            raise InputError(f"residue {residue} does not fit the target's sequence or the MSA's query")
        indices += range(*match.span())
    return indices
