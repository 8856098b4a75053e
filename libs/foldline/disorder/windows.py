"""Overlapping windows, for sequences that are longer than ESM-2's context."""

from collections.abc import Iterator

import numpy as np

from foldline.structure.backbone import Floats

WINDOW = 1022  # the longest sequence that ESM-2 was trained on
_OVERLAP = 128
_MARGIN = 24  # residues ignored beside a cut, which the network mistakes for a terminus


def split_into_windows(length: int) -> list[slice]:
    """Return the fewest and shortest overlapping windows of equal size that cover `length` residues."""
    count = max(-(-(length - _OVERLAP) // (WINDOW - _OVERLAP)), 1)
    size = -(-(length + (count - 1) * _OVERLAP) // count)
    return [slice(start, start + size) for start in np.linspace(0, length - size, count).round().astype(int).tolist()]


def blend_windows(length: int, window_values: Iterator[Floats]) -> Floats:
    """Consume one array of `window_values` for each window of `length`, and return their (length,) cross-fade."""
    total, weights = np.zeros((2, length))
    for window in split_into_windows(length):
        rows = np.arange(window.start, window.stop)
        cuts = [cut for cut in (window.start, window.stop) if 0 < cut < length]
        weight = np.prod([np.clip((abs(rows - cut) - _MARGIN) / (_OVERLAP - 2 * _MARGIN), 0, 1) for cut in cuts], 0)
        total[window] += weight * next(window_values)
        weights[window] += weight
    return total / weights
