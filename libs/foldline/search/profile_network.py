"""Predicting from ESM-2 what a residue's homologues look like: their amino acid, family profile and structure."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.nn.language_model import WIDTH
from foldline.search.score_tables import ALPHABET_SIZES, AMINO_ACID_COUNT, QueryProfile, ScoringParameters


@dataclass(frozen=True, kw_only=True)
class ProfileArchitecture:
    """The network's size."""

    input_width: int = WIDTH
    width: int = 128


class ProfileNetwork(nn.Module):
    """Maps ESM-2's last hidden state to logits in the three alphabets. Its file also holds the search's tables."""

    background: Tensor
    substitution_matrix: Tensor
    scoring: Tensor

    def __init__(self, architecture: ProfileArchitecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.input = nn.Linear(architecture.input_width, width)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, width, 3, padding=rate, dilation=rate) for rate in (1, 2))
        self.outputs = nn.ModuleList(nn.Linear(width, width) for _ in self.convolutions)
        self.head = nn.Linear(width, sum(ALPHABET_SIZES))
        self.register_buffer("background", torch.ones(sum(ALPHABET_SIZES)))
        self.register_buffer("substitution_matrix", torch.zeros(AMINO_ACID_COUNT, AMINO_ACID_COUNT + 1))
        self.register_buffer("scoring", torch.tensor([*vars(ScoringParameters()).values()]))

    def forward(self, hidden_state: Tensor) -> tuple[Tensor, ...]:
        """Return the (..., L, alphabet size) logits of each alphabet, from (..., L, input_width) states."""
        state = self.input(hidden_state)
        for convolution, output in zip(self.convolutions, self.outputs, strict=True):
            state = state + output(F.silu(convolution(F.layer_norm(state, state.shape[-1:]).mT).mT))
        return self.head(F.layer_norm(state, state.shape[-1:])).split(ALPHABET_SIZES, -1)

    def get_scoring_parameters(self) -> ScoringParameters:
        """Return the tuned parameters."""
        return ScoringParameters(**dict(zip(vars(ScoringParameters()), self.scoring.tolist(), strict=True)))

    @torch.no_grad()
    def predict_profile(self, residues: NDArray[np.integer], hidden_state: Tensor) -> QueryProfile:
        """Return the profile of (L,) amino acid indices, whose last hidden state is (L, input_width)."""
        probabilities = [logits.float().softmax(-1) for logits in self(hidden_state.to(self.background))]
        odds = (torch.cat(probabilities, -1) / self.background).T.cpu().numpy()
        certainty = probabilities[-1].topk(8).values.sum(-1).cpu().numpy()
        return QueryProfile(odds, certainty, self.substitution_matrix.cpu().numpy()[:, residues])
