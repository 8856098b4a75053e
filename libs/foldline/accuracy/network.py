"""The accuracy network, which corrects the error distribution that the predicted distances imply for a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT
from foldline.accuracy.features import (
    PAIR_WIDTH,
    PREDICTION_WIDTH,
    RESIDUE_WIDTH,
    CandidateModel,
    PredictionFeatures,
    compute_pair_features,
    compute_pair_lddt,
)
from foldline.accuracy.side_chains import SIDE_CHAIN_WIDTH
from foldline.nn.device import use_mixed_precision
from foldline.nn.logits import SEPARATION_CLASS_COUNT, compute_separation_classes
from foldline.nn.trunk import Trunk, create_zero_linear
from foldline.structure.compare import LDDT_RADIUS


@dataclass(frozen=True, kw_only=True)
class AccuracyArchitecture:
    """The layer widths and the depth of an accuracy network."""

    pair_width: int
    residue_width: int = 64
    coarse_width: int = 80
    coarse_blocks: int = 0  # 0 omits the trunk and the side-chain features


COARSE_ARCHITECTURE = AccuracyArchitecture(pair_width=24)
ALL_ATOM_ARCHITECTURE = AccuracyArchitecture(pair_width=48, coarse_blocks=8)


class ContextBlock(nn.Module):
    """A block that updates each pair from its residues' contacts, their sequence neighbours and the chain's mean."""

    def __init__(self, pair_width: int, width: int) -> None:
        super().__init__()
        self.pooled = nn.Linear(3 * pair_width + 3, width)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, width, 5, padding=2 * n, dilation=n) for n in (1, 2))
        self.whole = nn.Linear(width, width)
        self.partners = nn.Linear(3 * width, width)
        self.out = nn.Linear(width, 2 * pair_width)

    def forward(self, pair: Tensor, single: Tensor, weights: Tensor) -> Tensor:
        """Return (models, L, L, width) `pair` plus an update pooled with the three (models, L, 3, L) `weights`."""
        totals = weights.sum(-1, keepdim=True)
        weights = weights / (totals + 1)
        single = single + self.pooled(torch.cat([(weights @ pair).flatten(2), totals[..., 0].log1p() - 2], -1))
        for convolution in self.convolutions:
            single = single + convolution(F.silu(single).mT).mT
        single = F.layer_norm(single, single.shape[-1:])
        partners = (weights.flatten(1, 2) @ F.silu(single)).view(*single.shape[:2], -1)
        single = single + self.partners(partners) + self.whole(F.silu(single).mean(1, keepdim=True))
        row, column = self.out(F.silu(single)).chunk(2, -1)
        return (pair + row[:, :, None]).add_(column[:, None])


def compute_context_weights(prediction: PredictionFeatures, near: Tensor) -> Tensor:
    """Return (models, L, 3, L) weights: the model's contacts, its long-range ones, and predicted long-range ones."""
    is_long_range = (prediction.positions - prediction.positions[:, None]).abs() >= 10
    return torch.stack([near, near * is_long_range, (prediction.mask * is_long_range).expand_as(near)], 2)


class AccuracyNetwork(nn.Module):
    """The network that predicts lDDT and the estogram of a model."""

    def __init__(self, architecture: AccuracyArchitecture) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        width = sizes.pair_width
        self.prediction = nn.Linear(PREDICTION_WIDTH, width)
        self.separation = nn.Embedding(SEPARATION_CLASS_COUNT, width)
        self.identity = nn.Embedding(21, sizes.residue_width + 2 * width)
        for table in (self.separation, self.identity):
            nn.init.normal_(table.weight, std=0.3)
        self.model = nn.Linear(PAIR_WIDTH, width, bias=False)
        self.residues = nn.Linear(RESIDUE_WIDTH, sizes.residue_width)
        self.context = ContextBlock(width, sizes.residue_width)
        if sizes.coarse_blocks:
            self.side_chains = create_zero_linear(SIDE_CHAIN_WIDTH, width)
            self.trunk = Trunk(width, sizes.coarse_width, sizes.coarse_blocks)
            self.last_context = ContextBlock(width, sizes.residue_width)
        self.hidden = nn.Linear(width, width)
        self.lddt_head = create_zero_linear(width, 4)
        self.estogram_head = create_zero_linear(width, ESTOGRAM_BIN_COUNT + 3)
        self.own_lddt_head, self.own_estogram_head = (
            create_zero_linear(width, 4),
            create_zero_linear(width, ESTOGRAM_BIN_COUNT + 3),
        )

    def forward(
        self, prediction: PredictionFeatures, candidates: Sequence[CandidateModel], with_estograms: bool
    ) -> dict[str, Tensor]:
        """Return (models, L, L, channels) logits by name.

        `ca` has two channels: whether a CA pair is within lDDT's radius, and its score if so. `with_estograms` adds
        `estogram` and `mask`.
        """
        rows, device, width = prediction.rows, prediction.device, self.architecture.pair_width
        features, estogram, distance = compute_pair_features(prediction, candidates)
        single, row, column = self.identity(prediction.residues).tensor_split([-2 * width, -width], -1)
        residue_features = torch.from_numpy(
            np.stack([candidate.residue_features[rows] for candidate in candidates])
        ).to(device)
        single = single + self.residues(residue_features)
        classes = compute_separation_classes(prediction.positions - prediction.positions[:, None])
        shared = self.prediction(prediction.features) + self.separation(classes) + row[:, None] + column
        pair = (features.flatten(2).mT @ self.model.weight.T).view(*distance.shape, width).add_(shared)

        inclusion_logits = (LDDT_RADIUS - distance).clamp(-12, 12) / 3
        weights = compute_context_weights(prediction, torch.sigmoid(3 * inclusion_logits - 3))
        if self.architecture.coarse_blocks:
            packing = np.stack([candidate.side_chain_features[:, rows[:, None], rows] for candidate in candidates])
            pair = pair + self.side_chains(torch.from_numpy(packing).to(device).permute(0, 2, 3, 1))
            pair = pair + self.context(F.silu(pair), single, weights)
            with use_mixed_precision(device):
                pair = torch.stack([self.trunk(model_pair) for model_pair in pair])
            pair = self.last_context(pair.float(), single, weights)
        else:
            pair = self.context(F.silu(pair, inplace=True), single, weights)
        pair = F.silu(self.hidden(F.silu(pair, inplace=True)), inplace=True)

        is_folded_from_prediction = torch.tensor(
            [candidate.is_folded_from_prediction for candidate in candidates], device=device
        )[:, None, None]

        def apply_head(external_head: nn.Linear, folded_head: nn.Linear) -> Tensor:
            values = (
                pair.flatten(1, 2)
                @ torch.where(is_folded_from_prediction, folded_head.weight.T, external_head.weight.T)
            ).float()
            values = values.view(*distance.shape, -1)
            return values + values.transpose(1, 2)

        expected_mask, expected_score = prediction.mask.logit(1e-3), compute_pair_lddt(estogram).logit(1e-2)
        mask, model_weight, score, gain = apply_head(self.lddt_head, self.own_lddt_head).unbind(-1)
        ca = [
            mask + expected_mask.lerp(2 * inclusion_logits, 0.5 * model_weight),
            score + (1 + 0.5 * gain) * expected_score,
        ]
        logits = {"ca": torch.stack(ca, -1)}
        if with_estograms:
            errors, gain, mask, model_weight = apply_head(self.estogram_head, self.own_estogram_head).split(
                [ESTOGRAM_BIN_COUNT, 1, 1, 1], -1
            )
            logits["estogram"] = errors + (1 + 0.5 * gain) * (estogram.permute(0, 2, 3, 1) + 2e-3).log()
            logits["mask"] = mask + expected_mask[..., None].lerp(2 * inclusion_logits[..., None], 0.5 * model_weight)
        return logits


def compute_expected_lddt(ca_logits: Tensor) -> Tensor:
    """Return the (..., L) lDDT, from 0 to 1, from (..., L, L, 2) `ca_logits`."""
    inclusion, score = ca_logits.sigmoid().unbind(-1)
    inclusion = inclusion * (1 - torch.eye(ca_logits.shape[-2], device=ca_logits.device))
    return (inclusion * score).sum(-1) / inclusion.sum(-1).clamp(min=1e-6)
