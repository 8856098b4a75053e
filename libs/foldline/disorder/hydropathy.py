"""Hydrophobic segments by the method of Kyte and Doolittle (1982)."""

import numpy as np

from foldline.core.sequence import AMINO_ACIDS, BYTE_CODES
from foldline.structure.backbone import Floats

WINDOW_LENGTH, MIN_MEAN_HYDROPATHY = 19, 1.6  # the paper's criterion for a membrane-spanning segment
_KYTE_DOOLITTLE = {
    "I": 4.5, "V": 4.2, "L": 3.8, "F": 2.8, "C": 2.5, "M": 1.9, "A": 1.8, "G": -0.4, "T": -0.7, "S": -0.8,
    "W": -0.9, "Y": -1.3, "P": -1.6, "H": -3.2, "E": -3.5, "Q": -3.5, "D": -3.5, "N": -3.5, "K": -3.9, "R": -4.5,
}  # fmt: skip
_HYDROPATHY_BY_BYTE = np.array([*(_KYTE_DOOLITTLE[letter] for letter in AMINO_ACIDS), 0.0])[BYTE_CODES]


def compute_window_hydropathy(sequence: str, window_length: int) -> Floats:
    """Return the mean hydropathy of the window that starts at each index, shape (max(L - window_length + 1, 0),)."""
    values = _HYDROPATHY_BY_BYTE[np.frombuffer(sequence.encode("ascii"), np.uint8)]
    sums = np.concatenate([[0], values.cumsum()])
    return ((sums[window_length:] - sums[:-window_length]) / window_length).round(6)


def find_hydrophobic_segments(sequence: str) -> list[slice]:
    """Return non-overlapping 19-residue windows of mean hydropathy 1.6 or more, selected greedily, in chain order."""
    means, starts = compute_window_hydropathy(sequence, WINDOW_LENGTH), []
    candidates = np.flatnonzero(means >= MIN_MEAN_HYDROPATHY)
    for start in candidates[np.argsort(-means[candidates], kind="stable")].tolist():
        if np.isfinite(means[start]):
            starts.append(start)
            means[max(start - WINDOW_LENGTH + 1, 0) : start + WINDOW_LENGTH] = np.nan
    return [slice(start, start + WINDOW_LENGTH) for start in sorted(starts)]
