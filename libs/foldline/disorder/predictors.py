"""Disorder from sequences: a network on the residues alone, and one on ESM-2's hidden states."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from foldline.core.sequence import batch_by_residue_count, standardize_sequence
from foldline.disorder.calls import Calls
from foldline.disorder.network import DisorderArchitecture, DisorderNetwork, encode_residues
from foldline.disorder.windows import blend_windows, split_into_windows
from foldline.nn.device import select_device
from foldline.nn.weights import load_network
from foldline.structure.backbone import Floats
from foldline.weights import DISORDER, DISORDER_FAST

# `LanguageModel.compute_hidden_states`: from sequences and layers to one (L, layers, 1280) tensor a sequence.
type HiddenStateFunction = Callable[[Sequence[str], Sequence[int]], list[Tensor]]
_LEARNED_BATCH_RESIDUES = 4_000  # 60 MB of hidden states
_FAST_BATCH_RESIDUES = 10_000  # larger batches exceed the CPU cache


class Predictor:
    """A disorder network with its calibrated threshold."""

    def __init__(self, weights: Path) -> None:
        self.weights, self.device = weights, select_device()
        self.network = load_network(weights, DisorderNetwork, DisorderArchitecture).to(self.device)
        self.threshold = round(float(self.network.threshold), 2)

    def predict_disorder(self, sequences: Sequence[str]) -> Iterator[Calls]:
        """Yield the probabilities and calls of each of `sequences`, in order."""
        for probability in self._compute_probabilities([standardize_sequence(sequence) for sequence in sequences]):
            yield Calls(probability, probability >= self.threshold, probability)

    def _compute_probabilities(self, sequences: Sequence[str]) -> Iterator[Floats]:
        raise NotImplementedError


def _split_probabilities(log_odds: Tensor, sequences: Sequence[str]) -> list[Floats]:
    return np.split(log_odds.sigmoid().cpu().numpy(), np.cumsum([*map(len, sequences[:-1])], dtype=int))


class FastPredictor(Predictor):
    """The method `fast`, which reads only the residues."""

    def __init__(self, weights: Path = DISORDER_FAST) -> None:
        super().__init__(weights)

    @torch.inference_mode()
    def compute_log_odds(self, sequences: Sequence[str]) -> Tensor:
        """Return the (N,) log odds of disorder for the concatenated residues of `sequences`."""
        codes = torch.from_numpy(encode_residues("".join(sequences))).to(self.device)
        return self.network.predict_log_odds(codes, [*map(len, sequences)])

    def _compute_probabilities(self, sequences: Sequence[str]) -> Iterator[Floats]:
        for batch in batch_by_residue_count(sequences, _FAST_BATCH_RESIDUES, len):
            yield from _split_probabilities(self.compute_log_odds(batch), batch)


class LearnedPredictor(Predictor):
    """The method `learned`: a weighted sum of the log odds from ESM-2's hidden states and those of `fast`."""

    def __init__(self, compute_hidden_states: HiddenStateFunction, weights: Path = DISORDER) -> None:
        super().__init__(weights)
        self._compute_hidden_states = compute_hidden_states
        self.fast_predictor = FastPredictor(weights.with_name(DISORDER_FAST.name))

    def _compute_probabilities(self, sequences: Sequence[str]) -> Iterator[Floats]:
        windows = (sequence[window] for sequence in sequences for window in split_into_windows(len(sequence)))
        batches = batch_by_residue_count(windows, _LEARNED_BATCH_RESIDUES, len)
        window_values = (values for batch in batches for values in self._predict_windows(batch))
        return (blend_windows(len(sequence), window_values) for sequence in sequences)

    @torch.inference_mode()
    def _predict_windows(self, windows: Sequence[str]) -> list[Floats]:
        states = torch.cat(self._compute_hidden_states(windows, self.network.architecture.layers)).to(self.device)
        log_odds = self.network.predict_log_odds(self.network.project_states(states), [*map(len, windows)])
        sequence_log_odds = self.fast_predictor.compute_log_odds(windows)
        return _split_probabilities(log_odds + self.network.sequence_weight * sequence_log_odds, windows)
