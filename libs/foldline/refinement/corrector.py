"""A network that moves a model's residues toward their native positions.

Folding treats restraints as independent, although their errors are correlated. This network predicts a stiffness and a
rest position for a spring on each residue pair, and the model moves to the springs' equilibrium. Training minimises the
deviation of that equilibrium from the native structure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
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
)
from foldline.accuracy.network import ContextBlock, compute_context_weights
from foldline.core.bins import ANGLES, AXES
from foldline.core.geometry import Geometry
from foldline.nn.device import select_device, use_mixed_precision
from foldline.nn.logits import SEPARATION_CLASS_COUNT, Logits, compute_separation_classes, convert_to_logits
from foldline.nn.trunk import ResidualConvolution, TriangleMultiplication, create_zero_linear
from foldline.nn.weights import load_network
from foldline.nn.windows import average_window_logits
from foldline.structure.backbone import CA, Floats, compute_frames, compute_pair_geometry
from foldline.weights import CORRECTOR

# Å; the distance correction for each estogram bin.
_BIN_SHIFTS = (3, 3, 3, 3, 2.5, 1.5, 0.75, 0, -0.75, -1.5, -2.5, -3, -3, -3, -3)
_SPRING_CUTOFF = 22.0  # Å
_BOND_STIFFNESS = 30.0
_RESIDUAL_WIDTH = 14


@dataclass(frozen=True, kw_only=True)
class CorrectorArchitecture:
    """The layer widths of the corrector network."""

    pair_width: int = 32
    residue_width: int = 64


def _compute_frames(backbone: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(compute_frames(backbone))


def _compute_local_positions(backbone: Floats) -> Floats:
    """Return the (L, L, 3) position of every CA in each residue's frame, in Å."""
    return (backbone[:, CA] - backbone[:, None, CA]) @ _compute_frames(backbone).mT


class CorrectorNetwork(nn.Module):
    """The network that predicts a spring for each residue pair."""

    def __init__(self, architecture: CorrectorArchitecture) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        width = sizes.pair_width
        self.prediction = nn.Linear(PREDICTION_WIDTH, width)
        self.model = nn.Linear(PAIR_WIDTH + _RESIDUAL_WIDTH, width, bias=False)
        # External models, then models folded from the prediction.
        self.separation = nn.Embedding(2 * SEPARATION_CLASS_COUNT, width)
        self.identity = nn.Embedding(21, sizes.residue_width + 2 * width)
        for table in (self.separation, self.identity):
            nn.init.normal_(table.weight, std=0.3)
        self.residues = nn.Linear(RESIDUE_WIDTH, sizes.residue_width)
        self.contexts = nn.ModuleList(ContextBlock(width, sizes.residue_width) for _ in range(2))
        self.blocks = nn.Sequential(
            ResidualConvolution(width, width, 1), TriangleMultiplication(width, 16, outgoing=True)
        )
        self.hidden = nn.Linear(2 * width, width)
        self.head = create_zero_linear(width, 10)

    def forward(self, prediction: PredictionFeatures, model: CandidateModel, peers: Sequence[Floats]) -> Tensor:
        """Return (L, L, 6) springs: radial, transverse and positional log stiffness, then a shift in Å.

        The shift applies to the second residue. `peers` are full-length backbones folded from the prediction.
        """
        rows, device, width = prediction.rows, prediction.device, self.architecture.pair_width
        features, estogram, distance = compute_pair_features(prediction, [model])
        backbone = model.backbone[rows]
        arrays = (
            _compute_frames(backbone),
            _compute_local_positions(backbone),
            np.stack([_compute_local_positions(peer[rows]) for peer in peers]),
        )
        axes, positions, peer_positions = (torch.from_numpy(array).to(device, torch.float32) for array in arrays)
        # A basis in the first residue's frame: toward the second residue, and along increasing theta and phi.
        radial = F.normalize(positions, dim=-1)
        tangential = F.normalize(torch.stack([-radial[..., 1], radial[..., 0], 0 * radial[..., 2]], -1), dim=-1)
        basis = torch.stack([radial, tangential, torch.linalg.cross(radial, tangential)], -2)
        peer_offsets = (basis * (peer_positions.mean(0) - positions)[..., None, :]).sum(-1)
        spread = (peer_positions - peer_positions.mean(0)).square().sum(-1).mean(0).add(0.1).log() / 4
        angle_errors = self._compute_angle_errors(prediction, backbone)
        expected_shift = (estogram.new_tensor(_BIN_SHIFTS) @ estogram[0].view(ESTOGRAM_BIN_COUNT, -1)).view_as(spread)
        peer_distance = peer_offsets.norm(dim=-1)
        scalars = [
            *peer_offsets.asinh().unbind(-1),
            peer_distance.log1p(),
            peer_distance.T.log1p(),
            spread,
            spread.T,
            expected_shift,
        ]
        residuals = torch.cat([torch.stack(scalars), angle_errors, angle_errors.mT])

        with use_mixed_precision(device):
            single, row, column = self.identity(prediction.residues).tensor_split([-2 * width, -width], -1)
            single = (single + self.residues(torch.from_numpy(model.residue_features[rows]).to(device)))[None]
            classes = compute_separation_classes(prediction.positions - prediction.positions[:, None])
            pair = self.model(torch.cat([features[0], residuals]).flatten(1).T).view(len(rows), len(rows), -1)
            pair = pair + self.prediction(prediction.features)
            pair = pair + (
                self.separation(classes + model.is_folded_from_prediction * SEPARATION_CLASS_COUNT)
                + row[:, None]
                + column
            ).to(pair)
            weights = compute_context_weights(prediction, torch.sigmoid(12 - distance))
            pair = self.blocks(self.contexts[0](F.silu(pair)[None], single, weights)[0])
            pair = F.silu(self.contexts[1](pair[None], single, weights)[0])
            pair = F.silu(self.hidden(torch.cat([pair, pair.transpose(0, 1)], -1)))
            stiffness, free_shift, prediction_weight, peer_weight = self.head(pair).float().split([3, 3, 3, 1], -1)

        predicted_shift = torch.stack(
            [expected_shift, angle_errors[1] * distance[0] / 3, angle_errors[2] * distance[0] / 3], -1
        )
        shift = (
            free_shift
            + prediction_weight * predicted_shift
            + peer_weight * peer_offsets * torch.rsqrt(1 + peer_distance.square() / 36)[..., None]
        )
        return torch.cat([stiffness, (shift[..., None] * basis).sum(-2) @ axes], -1)

    @staticmethod
    def _compute_angle_errors(prediction: PredictionFeatures, backbone: Floats) -> Tensor:
        """Return the (3, L, L) expected sine of each predicted angle minus the model's angle."""
        with np.errstate(invalid="ignore", divide="ignore"):
            maps, errors = compute_pair_geometry(backbone), []
        for name in ANGLES:
            angle = torch.from_numpy(np.nan_to_num(maps[name])).to(prediction.contact_probability)
            centres = angle.new_tensor(AXES[name].centres)
            sine, cosine = (
                prediction.log_probabilities[name].exp() @ torch.stack([centres.sin(), centres.cos()], 1)
            ).unbind(-1)
            errors.append((sine * angle.cos() - cosine * angle.sin()) * prediction.contact_probability)
        return 2 * torch.stack(errors)


def solve_equilibrium(springs: Tensor, ca: Tensor) -> Tensor:
    """Return the (L, 3) displacements of `ca`, in Å, at which the forces of the (L, L, 6) `springs` balance."""
    length, identity = len(ca), torch.eye(3, device=ca.device)
    offsets = ca - ca[:, None]
    distances, directions = offsets.norm(dim=-1), F.normalize(offsets, dim=-1)
    cutoff_weights = torch.sigmoid((_SPRING_CUTOFF - distances) / 3) * (distances > 0)
    radial, transverse, positional = (
        ((2 * springs[..., :3]).clamp(-9, 5) + springs.new_tensor([-2, -4, -2])).exp().unbind(-1)
    )
    radial, transverse, shift = radial * cutoff_weights, transverse * cutoff_weights, springs[..., 3:]
    forces = (radial * (shift * directions).sum(-1))[..., None] * directions + transverse[..., None] * shift
    is_bonded = torch.diag(distances.diagonal(1) < 4.5, 1)
    radial = radial + _BOND_STIFFNESS * is_bonded
    blocks = ((radial + radial.T)[..., None] * directions)[..., None] * directions[..., None, :]
    blocks = blocks + (transverse + transverse.T)[..., None, None] * identity
    diagonal_blocks = blocks.sum(1) + (positional.diagonal() + 0.01)[:, None, None] * identity
    matrix = (torch.diag_embed(diagonal_blocks.permute(1, 2, 0)).permute(2, 0, 3, 1) - blocks.transpose(1, 2)).reshape(
        3 * length, -1
    )
    return torch.linalg.solve(matrix, (forces.sum(0) - forces.sum(1)).flatten()).view(length, 3)


class Corrector:
    """The trained corrector network, applied to models of any length."""

    def __init__(self, weights_path: Path = CORRECTOR) -> None:
        self.device = select_device()
        self.network = load_network(weights_path, CorrectorNetwork, CorrectorArchitecture).to(self.device)

    @torch.no_grad()
    def correct_backbone(
        self, sequence: str, geometry: Geometry, model: CandidateModel, peers: Sequence[Floats]
    ) -> Floats:
        """Return `model`'s (L, 4, 3) backbone, in Å, with each residue translated. Bond geometry is not idealized."""

        def predict_springs(window: NDArray[np.int64]) -> Logits:
            rows = model.rows[window]
            prediction = PredictionFeatures(sequence, convert_to_logits(geometry, rows, self.device), rows)
            return {"springs": self.network(prediction, model, peers)}

        springs, corrected = average_window_logits(len(model.rows), predict_springs)["springs"], model.backbone.copy()
        corrected[model.rows] += solve_equilibrium(springs, torch.from_numpy(corrected[model.rows, CA])).numpy()[
            :, None
        ]
        return corrected
