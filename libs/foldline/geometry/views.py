"""Variants of a sequence for ESM-2 to read.

For a family that it knows poorly, ESM-2's attention changes with small edits: being told that the sequence is part of
a longer protein, or seeing the family's consensus in its place. The mean of a few such views beats any one of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from foldline.core.msa import GAP, Msa
from foldline.core.sequence import AMINO_ACIDS
from foldline.geometry.evidence import LanguageFeatures
from foldline.nn.language_model import FINAL_STATE_GAIN, LAYER_COUNT, LanguageModel

_MIN_ROW_COUNT, _MAX_ROW_COUNT = 5, 2000


@dataclass(frozen=True)
class SequenceView:
    """A sequence with the target's length, in which X is masked."""

    sequence: str
    flank_length: int = 0  # masked residues at each end, the first of them a methionine
    mask_period: int | None = None

    def compute_features(self, language_model: LanguageModel, projection: Tensor) -> LanguageFeatures:
        """Return the features of the view's own residues; `projection` is the network's (660, channels) matrix."""
        text, period, flank = self.sequence, self.mask_period, self.flank_length
        if period:
            text = "".join(letter if index % period else "X" for index, letter in enumerate(text))
        if flank:
            text = "M" + "X" * (flank - 1) + text + "X" * flank
        features = language_model.compute_features(text, [LAYER_COUNT], projection)
        rows = slice(flank, flank + len(self.sequence))
        return LanguageFeatures(features.hidden_states[rows, 0] / FINAL_STATE_GAIN, features.attention[rows, rows])


def compute_consensus(msa: Msa, weights: NDArray[np.floating]) -> str:
    """Return the consensus of `msa` under (N,) row `weights`. The query fills columns of gaps.

    Common amino acids are discounted, or a variable column would always get one.
    """
    counts = np.stack([weights @ (msa.residues == letter) for letter in range(GAP)], 1)
    query = msa.residues[0] % GAP
    counts[np.arange(len(query)), query] += 0.02 * weights.sum()
    frequencies = counts.sum(0) / counts.sum() + 0.02
    return "".join(AMINO_ACIDS[letter] for letter in (counts / frequencies**0.5).argmax(1))


def _iterate_subfamilies(msa: Msa, weights: NDArray[np.floating]) -> Iterator[str]:
    """Yield the consensus around each of a series of rows, each far from the query and from the earlier ones."""
    coverage, max_identity = msa.compute_coverage(), (msa.residues == msa.residues[0]).mean(1)
    while True:
        seed = msa.residues[np.argmax(coverage - max_identity)]
        identity = ((msa.residues == seed) & (seed != GAP)).mean(1)
        max_identity = np.maximum(max_identity, identity)
        rank = identity.argsort()[::-1].argsort()
        yield compute_consensus(msa, weights * np.exp(-rank / max(len(msa) / 12, 2)))


def list_further_views(sequence: str, msa: Msa | None) -> list[SequenceView]:
    """Return the views to add where `sequence` itself gives an uncertain prediction."""
    if msa is None or len(msa) < _MIN_ROW_COUNT:
        return [SequenceView(sequence, 5), SequenceView(sequence, 15), SequenceView(sequence, 5, mask_period=10)]
    msa = msa.select_rows(np.arange(0, len(msa), len(msa) // _MAX_ROW_COUNT + 1))
    weights = msa.compute_weights()
    subfamilies = _iterate_subfamilies(msa, weights)
    return [
        SequenceView(compute_consensus(msa, weights), 5),
        SequenceView(sequence, 15),
        *(SequenceView(next(subfamilies), 5) for _ in range(2)),
    ]
