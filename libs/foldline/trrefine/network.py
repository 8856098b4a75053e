"""The trRefine network: the geometry decoder, applied to predictions and models pooled per pair by attention.

Its heads add a correction to the pooled predictions, so an untrained network returns them unchanged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT, AccuracyEstimate
from foldline.accuracy.features import (
    PAIR_WIDTH,
    PREDICTION_WIDTH,
    RESIDUE_WIDTH,
    CandidateModel,
    PredictionFeatures,
    compute_pair_features,
)
from foldline.accuracy.network import ContextBlock, compute_context_weights
from foldline.core.bins import ANGLES, AXES, TORSION_BINS
from foldline.core.geometry import Geometry
from foldline.errors import InputError
from foldline.geometry.network import Decoder
from foldline.nn.device import use_mixed_precision
from foldline.nn.harmonics import HARMONIC_COUNT
from foldline.nn.logits import SEPARATION_CLASS_COUNT, Logits, compute_separation_classes, convert_to_logits
from foldline.nn.template_stack import compute_structure_features
from foldline.nn.trunk import create_zero_linear

_TORSION_PATCH = 4


@dataclass(frozen=True, kw_only=True)
class TrRefineArchitecture:
    """The layer widths and the depth of the trRefine network."""

    residue_width: int = 128
    pair_width: int = 48
    coarse_width: int = 80
    coarse_blocks: int = 8


@dataclass(frozen=True)
class FirstRound:
    """The inputs of trRefine: a first round's predictions, models and accuracy estimates, all of the full length."""

    sequence: str
    predictions: Sequence[Geometry]  # without templates, then with them if there are any
    models: Sequence[CandidateModel]
    estimates: Sequence[AccuracyEstimate]  # one per model, with estograms

    def __post_init__(self) -> None:
        length = len(self.sequence)
        if any(geometry.torsions is None or geometry.cis is None for geometry in self.predictions):
            raise InputError("predictions: a prediction lacks torsions; trRefine needs Foldline's own predictions")
        if any(len(model.rows) < length for model in self.models):
            raise InputError(f"models: every model must have all {length} residues")
        if any(estimate.estogram is None or len(estimate.estogram) != length for estimate in self.estimates):
            raise InputError(f"estimates: every estimate must have an estogram of {length} residues")


class TrRefineNetwork(Decoder):
    """The network that predicts geometry from a first round."""

    def __init__(self, architecture: TrRefineArchitecture) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        self.build_decoder(sizes.residue_width, sizes.pair_width, sizes.coarse_width, sizes.coarse_blocks)
        width = sizes.pair_width
        self.prediction = nn.Linear(PREDICTION_WIDTH + AXES["dist"].count + 1 + 10 * HARMONIC_COUNT, width)
        self.branch = nn.Linear(width + 1, 16)
        self.branch_head = create_zero_linear(16, 1)
        self.separation = nn.Embedding(SEPARATION_CLASS_COUNT, width)
        self.identity = nn.Embedding(21, sizes.residue_width)
        for table in (self.separation, self.identity):
            nn.init.normal_(table.weight, std=0.3)
        self.residues = nn.Linear((TORSION_BINS // _TORSION_PATCH) ** 2 + RESIDUE_WIDTH + 1, sizes.residue_width)
        self.outer = nn.Linear(sizes.residue_width, 4 * width)
        self.model = nn.Linear(PAIR_WIDTH + ESTOGRAM_BIN_COUNT + 1, self.templates.width, bias=False)
        self.consensus = nn.Linear(PAIR_WIDTH + 1, width, bias=False)
        self.context = ContextBlock(width, sizes.residue_width)
        self.sharpness_head = create_zero_linear(width, len(AXES))

    def forward(self, first_round: FirstRound, rows: NDArray[np.int64], phase: int = 0) -> Logits:
        """Return logits for the n residue indices `rows`: (n, n, bins) for pairs and (n, bins) for residues."""
        device = self.separation.weight.device
        branches = [
            _extract_prediction_features(first_round.sequence, geometry, rows, device)
            for geometry in first_round.predictions
        ]
        pair, prediction, per_residue = self._pool_predictions(first_round.sequence, branches)
        features, _, distance = compute_pair_features(prediction, first_round.models)

        torsions = F.avg_pool2d(per_residue["torsions"].exp().view(len(rows), TORSION_BINS, -1), _TORSION_PATCH)
        lddt = np.stack([estimate.lddt[rows] for estimate in first_round.estimates])
        residue_features = np.stack([model.residue_features[rows] for model in first_round.models])
        model_summary = torch.from_numpy(np.column_stack([residue_features.mean(0), 4 * lddt.mean(0) - 2])).to(device)
        single = self.identity(prediction.residues)
        single = single + self.residues(torch.cat([12 * torsions.flatten(1).sqrt(), model_summary], 1))
        row, column, left, right = (0.5 * self.outer(single)).chunk(4, -1)
        classes = compute_separation_classes(prediction.positions - prediction.positions[:, None])
        spread = (distance - distance.mean(0)).abs().mean(0, keepdim=True).add(0.3).log()
        pair = pair + self.consensus(torch.cat([features.mean(0), spread]).permute(1, 2, 0))
        pair = pair + row[:, None] + column + left[:, None] * right + self.separation(classes)
        weights = compute_context_weights(prediction, torch.sigmoid(12 - distance).mean(0, keepdim=True))
        pair = pair + 0.5 * self.context(F.silu(pair)[None], single[None], weights)[0]

        errors = torch.from_numpy(
            np.stack([_stack_error_maps(estimate, rows) for estimate in first_round.estimates])
        ).to(device)
        model_pair_features = self.model(torch.cat([features.permute(0, 2, 3, 1), 2 * errors.float().sqrt()], -1))
        backbones = [model.backbone for model in first_round.models]
        models = compute_structure_features(backbones, _compute_model_scores(lddt, residue_features), rows, device)
        with use_mixed_precision(device):
            logits, pair = self.decode_geometry(single, pair, self.templates(models, pair, model_pair_features), phase)
            sharpness = 1 + self.sharpness_head(pair + pair.transpose(0, 1)).float() / 4
        logits.pop("usage")
        prior = {
            name: sharpness[..., index, None] * prediction.log_probabilities[name] for index, name in enumerate(AXES)
        } | per_residue
        return {name: values + prior[name] for name, values in logits.items()}

    def _pool_predictions(
        self, sequence: str, branches: list[tuple[PredictionFeatures, Logits]]
    ) -> tuple[Tensor, PredictionFeatures, Logits]:
        """Return the pooled pair embedding, the pooled prediction's features, and its per-residue logits."""
        pairs = [self._embed_prediction(prediction) for prediction, _ in branches]
        if len(branches) == 1:
            return pairs[0], *branches[0]
        tagged_pairs = torch.stack([F.pad(pair, (0, 1), value=2 * index - 1) for index, pair in enumerate(pairs)])
        hidden = self.branch(tagged_pairs)
        scores = 4 * self.branch_head(F.silu(2 * hidden - hidden.flip(0))).float()
        branch_weights = (scores + scores.transpose(1, 2)).softmax(0)
        pooled = {
            name: (branch_weights * torch.stack([branch.log_probabilities[name] for branch, _ in branches])).sum(0)
            for name in AXES
        }
        residue_weights = branch_weights.diagonal(dim1=1, dim2=2).mT
        per_residue = {
            name: (residue_weights * torch.stack([residue_logits[name] for _, residue_logits in branches])).sum(0)
            for name in branches[0][1]
        }
        return (
            (branch_weights * torch.stack(pairs)).sum(0),
            _PooledPredictionFeatures(sequence, pooled, branches[0][0].rows),
            per_residue,
        )

    def _embed_prediction(self, prediction: PredictionFeatures) -> Tensor:
        angles = {
            name: prediction.log_probabilities[name].clamp(min=-9) @ self.get_buffer(f"{name}_basis") for name in ANGLES
        }
        transposed = [angles[name].transpose(0, 1) for name in ("theta", "phi")]
        orientations = torch.cat([*angles.values(), *transposed], -1) * prediction.contact_probability[..., None] / 12
        dist = prediction.log_probabilities["dist"].clamp(min=-11) / 4 + 1.5
        return self.prediction(torch.cat([prediction.features, dist, orientations], -1))


class _PooledPredictionFeatures(PredictionFeatures):
    """Features of the pooled prediction. Gradients reach the pooling only through `log_probabilities`."""

    def __init__(self, sequence: str, logits: Logits, rows: NDArray[np.int64]) -> None:
        super().__init__(sequence, {name: values.detach() for name, values in logits.items()}, rows)
        self.log_probabilities = {name: values.log_softmax(-1) for name, values in logits.items()}


def _extract_prediction_features(
    sequence: str, geometry: Geometry, rows: NDArray[np.int64], device: torch.device
) -> tuple[PredictionFeatures, Logits]:
    assert geometry.torsions is not None
    assert geometry.cis is not None
    cis = geometry.cis[rows].astype(np.float32)
    residues = {"torsions": geometry.torsions[rows].reshape(len(rows), -1), "cis": np.stack([1 - cis, cis], 1)}
    logits = {name: torch.from_numpy(p).to(device, torch.float32).add(1e-7).log() for name, p in residues.items()}
    return PredictionFeatures(sequence, convert_to_logits(geometry, rows, device), rows), logits


def _stack_error_maps(estimate: AccuracyEstimate, rows: NDArray[np.int64]) -> np.ndarray:
    assert estimate.estogram is not None
    assert estimate.mask is not None
    return np.dstack([estimate.estogram[rows[:, None], rows], estimate.mask[rows[:, None], rows]])


def _compute_model_scores(lddt: np.ndarray, residue_features: np.ndarray) -> np.ndarray:
    """Return (models, L, 8) features: predicted lDDT, its deviation from the other models, and backbone torsions."""
    means = np.broadcast_to(lddt.mean(1, keepdims=True), lddt.shape)
    columns = [4 * lddt - 2, 15 * (lddt - lddt.mean(0)), 4 * means - 2, 30 * (means - means.mean(0))]
    return np.dstack([*columns, residue_features[..., [0, 1, 3, 4]]])
