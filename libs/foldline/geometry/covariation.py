"""An MSA's features: each column's profile, and the shrunk inverse covariance of every two columns.

trRosetta inverts the covariance of 21 letters a column. Here the letters are first projected onto fewer learned
properties, which finds more contacts in a shallow MSA at a third of the cost.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.core.msa import GAP, Msa

PROFILE_WIDTH = GAP + 5
PROPERTY_COUNT = 12
PAIR_WIDTH = PROPERTY_COUNT**2 + 5

_MIN_COVERED_RESIDUES = 40  # a row that covers one domain of a long chain still counts
_MAX_WEIGHTED_ROWS, _MAX_ROW_COUNT = 4096, 1024
_MIN_SEPARATION = 6  # closer pairs covary through gaps and misalignment, so they do not set the scale


@dataclass(frozen=True)
class MsaFeatures:
    """The N most informative rows of an MSA, and its profile."""

    residues: Tensor  # (N, L)
    weights: Tensor  # (N,)
    profile: Tensor  # (L, PROFILE_WIDTH)


def compute_msa_features(msa: Msa, device: torch.device) -> MsaFeatures:
    """Return the features of `msa` on `device`."""
    length = msa.residues.shape[1]
    covering_rows = np.flatnonzero(msa.compute_coverage() >= min(1 / 3, _MIN_COVERED_RESIDUES / length))
    msa = msa.select_rows(np.union1d([0], covering_rows[:: len(covering_rows) // _MAX_WEIGHTED_ROWS + 1]))
    weights = msa.compute_weights()
    if len(msa) > _MAX_ROW_COUNT:
        msa = msa.select_rows(np.union1d([0], np.argsort(-weights, kind="stable")[:_MAX_ROW_COUNT]))
        weights = msa.compute_weights()

    residues, row_weights = torch.from_numpy(msa.residues).long(), torch.from_numpy(weights)
    counts = torch.zeros(length, GAP + 1).scatter_add_(1, residues.T, row_weights.expand(length, -1))
    present = counts[:, :GAP].sum(1, keepdim=True)
    frequencies = counts[:, :GAP] / present.clamp(min=1e-6)
    profile = [
        4 * frequencies.sqrt() - 0.7,
        2 * (counts[:, GAP:] / row_weights.sum()).sqrt(),
        torch.special.entr(frequencies).sum(1, keepdim=True) - 1.5,
        present.log1p() / 2 - 2,
        3 * (row_weights @ torch.from_numpy(msa.insertions).float() / row_weights.sum()).sqrt()[:, None],
        torch.ones(length, 1),
    ]
    return MsaFeatures(residues.to(device), row_weights.to(device), torch.cat(profile, 1).to(device))


class Covariation(nn.Module):
    """Computes pair features from an MSA. It is fitted to real MSAs before the network that reads it."""

    def __init__(self) -> None:
        super().__init__()
        self.basis = nn.Parameter(torch.eye(GAP + 1, PROPERTY_COUNT))
        self.log_shrinkage = nn.Parameter(torch.ones(()))
        self.log_importance = nn.Parameter(torch.zeros(PROPERTY_COUNT))
        self.pattern = nn.Parameter(torch.zeros(PROPERTY_COUNT, PROPERTY_COUNT))  # what contacts have in common

    def compute_couplings(self, msa: MsaFeatures) -> Tensor:
        """Return (L, L, properties²) couplings, up to scale. By Woodbury's identity the matrix inverted is N × N."""
        neff, (rows, length) = msa.weights.sum(), msa.residues.shape
        x = F.embedding(msa.residues.long(), self.basis).flatten(1)
        x = (x - msa.weights @ x / neff) * (msa.weights / neff).sqrt()[:, None]
        gram = x @ x.T + torch.eye(rows, device=x.device) * self.log_shrinkage.exp() / neff.sqrt()
        y = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(gram)[0], x, upper=False)
        blocks = (y.T @ y).view(length, PROPERTY_COUNT, length, PROPERTY_COUNT).transpose(1, 2).flatten(2)
        return blocks * (1 - torch.eye(length, device=x.device))[..., None]

    def compute_scores(self, couplings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each pair's norm, that norm less the average product as a z-score, and its likeness to a contact."""
        importance = self.log_importance.exp()
        norms = (couplings.square() @ torch.outer(importance, importance).flatten() + 1e-12).sqrt()
        weights = torch.ones_like(norms).triu(_MIN_SEPARATION)  # a boolean index would wait for the GPU
        weights /= weights.sum()
        scale = (norms * weights).sum() + 1e-4
        corrected = (norms - norms.sum(0) * norms.sum(1, keepdim=True) / norms.sum()) / scale
        corrected = corrected - (corrected * weights).sum()
        corrected = corrected / (((corrected.square() * weights).sum() + 1e-12).sqrt() + 0.01)
        return norms / scale, corrected, couplings @ (self.pattern + self.pattern.T).flatten() / scale

    @torch.no_grad()
    def forward(self, msa: MsaFeatures) -> Tensor:
        """Return (L, L, PAIR_WIDTH) features, scaled so that noise is alike at every depth."""
        with torch.autocast(msa.weights.device.type, enabled=False):
            couplings = self.compute_couplings(msa)
            norms, corrected, likeness = self.compute_scores(couplings)
            # Columns differ in how much they vary, and so in how much noise their pairs hold.
            energy = couplings.square().mean(-1)
            noise = energy.mean(0) * energy.mean(1, keepdim=True) / (energy.mean() + 1e-12)
            couplings *= 0.4 * torch.rsqrt((noise + energy + energy.mean()) / 3 + 1e-9)[..., None]
            covered = (msa.residues != GAP).float()
            depth = (covered.T * msa.weights) @ covered
            evidence = (corrected / 2 + likeness).clamp(-3, 12)
            scalars = [norms - 1, corrected.asinh(), evidence, F.softplus(evidence - 1), depth.log1p() / 2 - 2]
            return torch.cat([couplings, torch.stack(scalars, -1).clamp(-8, 8)], -1)
