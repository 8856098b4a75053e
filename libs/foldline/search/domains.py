"""Domain boundaries from an MSA's coverage: segments whose homologues do not extend into the rest of the chain."""

import numpy as np

from foldline.core.alignment import Alignment
from foldline.core.msa import GAP, Msa

_MIN_DOMAIN_LENGTH = 50
_MAX_OVERHANG = 12  # residues by which a hit may cross a boundary and count as one-sided
_MIN_ROW_COUNT, _MAX_ROW_COUNT = 10, 3000


def find_domains(alignment: Alignment) -> list[range]:
    """Return the zero-based residue range of each domain; a single range unless most homologues end at a boundary."""
    is_covered = Msa.from_alignment(alignment).residues[1 :: len(alignment.rows) // _MAX_ROW_COUNT + 1] != GAP
    return _split_columns(is_covered, 0)


def _split_columns(is_covered: np.ndarray, offset: int) -> list[range]:
    length = is_covered.shape[1]
    is_covered = is_covered[is_covered.sum(1) >= _MIN_DOMAIN_LENGTH * 0.6]
    cuts = np.arange(_MIN_DOMAIN_LENGTH, length - _MIN_DOMAIN_LENGTH + 1)
    if len(cuts) and len(is_covered) >= _MIN_ROW_COUNT:
        left = is_covered.cumsum(1, dtype=np.int16)[:, cuts - 1]
        right = is_covered.sum(1, dtype=np.int16)[:, None] - left
        one_sided_fraction = (np.minimum(left, right) <= _MAX_OVERHANG).mean(0)
        # The best cut crosses few rows, and each row covers most of its own side.
        fill_scores = (
            np.where(left > right, left / cuts, right / (length - cuts)) - np.minimum(left, right) / _MAX_OVERHANG
        ).clip(0)
        best_index = int(fill_scores.mean(0).argmax())
        if one_sided_fraction[best_index] > 0.7 and fill_scores[:, best_index].mean() > 0.15:
            cut = int(cuts[best_index])
            return _split_columns(is_covered[:, :cut], offset) + _split_columns(is_covered[:, cut:], offset + cut)
    return [range(offset, offset + length)]


def pad_alignment(alignment: Alignment, sequence: str, domain: range) -> Alignment:
    """Return the `alignment` of `domain` padded with gaps to the full `sequence`."""
    before, after = "-" * domain.start, "-" * (len(sequence) - domain.stop)
    return Alignment(alignment.names, [sequence, *(before + row + after for row in alignment.rows[1:])])
