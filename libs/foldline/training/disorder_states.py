"""Selection of the examples that ESM-2 is run on, and a disk cache of its hidden states."""

import hashlib
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save
from torch import Tensor

from foldline.core.files import write_atomically
from foldline.disorder.predictors import HiddenStateFunction
from foldline.training.disorder_examples import DISORDER, Example, select_examples

# Each group's share of the residues, until the group is exhausted.
_RESIDUE_SHARES = {
    ("train", "predicted"): 38,
    ("train", "chezod"): 26,
    ("train", "construct"): 11,
    ("train", "pdb_missing"): 6,
    ("validation", "predicted"): 7,
    ("validation", "chezod"): 7,
    ("validation", "construct"): 2,
    ("validation", "pdb_missing"): 3,
}


def select_informative_examples(examples: Sequence[Example], max_residue_count: float) -> list[Example]:
    """Return labelled examples of at most `max_residue_count` residues in all. A larger limit extends the list.

    ESM-2 is slow on a CPU, so short chains and chains with disorder tend to come first. Chains are never cropped,
    because ESM-2 would see a cut domain as less ordered than its label.
    """
    ranked: list[tuple[float, Example]] = []
    for (split, source), share in _RESIDUE_SHARES.items():
        group = select_examples(examples, split, source)
        lengths = np.array([len(example.sequence) for example in group])
        fractions = np.array([np.nanmean(example.targets[:, DISORDER], dtype=float) for example in group])
        weights = (0.05 + np.minimum(fractions, 0.35)) / np.maximum(lengths, 160.0) ** 3
        order = np.argsort(np.random.default_rng(0).exponential(size=len(group)) / weights)
        ranked += zip(
            (lengths[order].cumsum() - lengths[order]) / share, [group[index] for index in order], strict=True
        )
    ordered = [example for _, example in sorted(ranked, key=lambda pair: pair[0])]
    totals = accumulate(len(example.sequence) for example in ordered)
    return [example for example, total in zip(ordered, totals, strict=True) if total <= max_residue_count]


class StateCache:
    """Wraps `compute_hidden_states`, and calls it only for sequences whose states are not in `directory`."""

    def __init__(self, directory: Path, compute_hidden_states: HiddenStateFunction) -> None:
        self._directory, self._compute_hidden_states = directory, compute_hidden_states

    def _get_path(self, sequence: str, layers: Sequence[int]) -> Path:
        return self._directory / hashlib.sha256(f"{[*layers]} {sequence}".encode()).hexdigest()

    def compute_hidden_states(self, sequences: Sequence[str], layers: Sequence[int]) -> list[Tensor]:
        """Return each sequence's (L, layers, 1280) states on the CPU, rounded to float16."""
        if missing := [sequence for sequence in sequences if not self._get_path(sequence, layers).exists()]:
            for sequence, states in zip(missing, self._compute_hidden_states(missing, layers), strict=True):
                write_atomically(self._get_path(sequence, layers), save({"states": states.half().cpu().contiguous()}))
        return [load_file(self._get_path(sequence, layers))["states"].float() for sequence in sequences]
