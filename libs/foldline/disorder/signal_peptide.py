"""Signal peptide cleavage sites by the weight matrix of von Heijne (Nucleic Acids Res 14:4683, 1986)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foldline.core.sequence import AMINO_ACIDS, encode_sequence
from foldline.disorder.hydropathy import compute_window_hydropathy
from foldline.structure.backbone import Floats

# Residue counts in 161 eukaryotic signal peptides at positions -13 to -1, +1 and +2 of the cleavage site, and then the
# expected count. The paper's prokaryotic matrix is not used: it triples the false positives and finds few more.
_EUKARYOTIC_COUNTS = {
    "A": (16, 13, 14, 15, 20, 18, 18, 17, 25, 15, 47, 6, 80, 18, 6, 14.5),
    "C": (3, 6, 9, 7, 9, 14, 6, 8, 5, 6, 19, 3, 9, 8, 3, 4.5),
    "D": (0, 0, 0, 0, 0, 0, 0, 0, 5, 3, 0, 5, 0, 10, 11, 8.9),
    "E": (0, 0, 0, 1, 0, 0, 0, 0, 3, 7, 0, 7, 0, 13, 14, 10.0),
    "F": (13, 9, 11, 11, 6, 7, 18, 13, 4, 5, 0, 13, 0, 6, 4, 5.6),
    "G": (4, 4, 3, 6, 3, 13, 3, 2, 19, 34, 5, 7, 39, 10, 7, 12.1),
    "H": (0, 0, 0, 0, 0, 1, 1, 0, 5, 0, 0, 6, 0, 4, 2, 3.4),
    "I": (15, 15, 8, 6, 11, 5, 4, 8, 5, 1, 10, 5, 0, 8, 7, 7.4),
    "K": (0, 0, 0, 1, 0, 0, 1, 0, 0, 4, 0, 2, 0, 11, 9, 11.3),
    "L": (71, 68, 72, 79, 78, 45, 64, 49, 10, 23, 8, 20, 1, 8, 4, 12.1),
    "M": (0, 3, 7, 4, 1, 6, 2, 2, 0, 0, 0, 1, 0, 1, 2, 2.7),
    "N": (0, 1, 0, 1, 1, 0, 0, 0, 3, 3, 0, 10, 0, 4, 7, 7.1),
    "P": (2, 0, 2, 0, 0, 4, 1, 8, 20, 14, 0, 1, 3, 0, 22, 7.4),
    "Q": (0, 0, 0, 1, 0, 6, 1, 0, 10, 8, 0, 18, 3, 19, 10, 6.3),
    "R": (2, 0, 0, 0, 0, 1, 0, 0, 7, 4, 0, 15, 0, 12, 9, 7.6),
    "S": (9, 3, 8, 6, 13, 10, 15, 16, 26, 11, 23, 17, 20, 15, 10, 11.4),
    "T": (2, 10, 5, 4, 5, 13, 7, 7, 12, 6, 17, 8, 6, 3, 10, 9.7),
    "V": (20, 25, 15, 18, 13, 15, 11, 27, 0, 12, 32, 3, 0, 8, 17, 11.1),
    "W": (4, 3, 3, 1, 1, 2, 6, 3, 1, 3, 0, 9, 0, 2, 0, 1.8),
    "Y": (0, 1, 4, 0, 0, 1, 3, 1, 1, 2, 0, 5, 0, 1, 7, 5.6),
}
_UPSTREAM_LENGTH, _SITE_LENGTH = 13, 15
_CONSERVED_COLUMNS = [10, 12]  # positions -3 and -1, where a residue that was never observed excludes the site
_MIN_LENGTH, _MAX_LENGTH = 15, 45
_CORE_LENGTH, _MIN_CORE_HYDROPATHY = 8, 2.0  # the hydrophobic region that must precede the cleavage site


def _compute_weights() -> Floats:
    """Return (21, 15) log odds. The last row is for unknown residues."""
    table = np.array([_EUKARYOTIC_COUNTS[letter] for letter in AMINO_ACIDS])
    pseudocounts = np.ones(_SITE_LENGTH)
    pseudocounts[_CONSERVED_COLUMNS] = 1e-10
    return np.pad(np.log(np.maximum(table[:, :-1], pseudocounts) / table[:, -1:]), ((0, 1), (0, 0)))


_WEIGHTS = _compute_weights()


def find_cleavage_site(sequence: str) -> tuple[int, float]:
    """Return the length of the best signal peptide that `sequence` can start with and its score, or 0 and -inf.

    The peptide must start with methionine, have 15 to 45 residues, and contain a hydrophobic core.
    """
    prefix = sequence[: _MAX_LENGTH + _SITE_LENGTH - _UPSTREAM_LENGTH]
    core_starts = np.flatnonzero(compute_window_hydropathy(prefix, _CORE_LENGTH) >= _MIN_CORE_HYDROPATHY)
    if not prefix.startswith("M") or not len(core_starts):
        return 0, -np.inf
    min_length = max(_MIN_LENGTH, int(core_starts[0]) + _CORE_LENGTH)
    if len(codes := encode_sequence(prefix[min_length - _UPSTREAM_LENGTH :])) < _SITE_LENGTH:
        return 0, -np.inf
    scores = _WEIGHTS[sliding_window_view(np.array(codes), _SITE_LENGTH), np.arange(_SITE_LENGTH)].sum(1)
    return min_length + int(scores.argmax()), float(scores.max())
