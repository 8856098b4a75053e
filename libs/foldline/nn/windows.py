"""Windowed inference on a chain of any length.

The networks were trained on crops of one or two segments, and are overconfident on longer inputs. A long chain is
therefore split into segments, and every pair of segments is predicted together.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray

from foldline.nn.logits import Logits

WINDOW_LENGTH = 208


def list_windows(length: int) -> list[NDArray[np.int64]]:
    """Return the residue indices of each window, of at most WINDOW_LENGTH residues, that together cover all pairs."""
    if length <= WINDOW_LENGTH:
        return [np.arange(length)]
    return [
        np.concatenate(segment_pair)
        for segment_pair in combinations(np.array_split(np.arange(length), -(-2 * length // WINDOW_LENGTH)), 2)
    ]


def average_window_logits(length: int, predict: Callable[[NDArray[np.int64]], Logits]) -> Logits:
    """Return (L, L, channels) and (L, channels) logits: the mean of `predict` over each entry's windows."""
    sums: Logits = {}
    counts = torch.zeros(length, length, 1)
    for window in list_windows(length):
        rows = torch.from_numpy(window)
        counts[rows[:, None], rows] += 1
        for name, values in predict(window).items():
            if name not in sums:
                sums[name] = torch.zeros(*[length] * (values.ndim - 1), values.shape[-1])
            sums[name][(rows[:, None], rows) if values.ndim == 3 else rows] += values.cpu()
    return {name: total.div_(counts if total.ndim == 3 else counts.diagonal().T) for name, total in sums.items()}
