"""Input features of the accuracy networks: of a prediction, of a model, and of their agreement."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import numpy as np
import torch
from biotite.structure import AtomArray
from numpy.typing import NDArray
from torch import Tensor

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT, ESTOGRAM_CENTRE_BIN, ESTOGRAM_EDGES
from foldline.accuracy.side_chains import SIDE_CHAIN_WIDTH, compute_side_chain_contacts
from foldline.core.bins import ANGLES, AXES, CONTACT_BINS
from foldline.core.sequence import encode_sequence
from foldline.nn.logits import Logits
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import (
    CA,
    Floats,
    N,
    O,
    compute_distances,
    compute_pair_geometry,
    compute_torsions,
    compute_virtual_cb,
)
from foldline.structure.compare import LDDT_RADIUS
from foldline.structure.rebuild import complete_backbone

_DISTANCE_THRESHOLDS = (5, 6.5, 8, 10, 12.5, 15, 20, 28)  # Å
_BURIAL_RADII = (7, 10, 14)
_GRID_STEP, _MAX_DISTANCE = 0.25, 64
PREDICTION_WIDTH = AXES["dist"].count + 5
PAIR_WIDTH = len(_DISTANCE_THRESHOLDS) + 20 + ESTOGRAM_BIN_COUNT
RESIDUE_WIDTH = 7 + len(_BURIAL_RADII)


@cache
def _build_cumulative_table(device: torch.device) -> Tensor:
    """Return the (37, grid) fraction of each distance bin below each grid point. No contact decays exponentially."""
    axis, grid = AXES["dist"], np.arange(0, _MAX_DISTANCE, _GRID_STEP)
    within = np.clip((grid - axis.centres[:, None]) / axis.step + 0.5, 0, 1)
    beyond = 1 - np.exp(-np.maximum(grid - axis.upper, 0) / 9)
    return torch.tensor(np.vstack([beyond, within]), dtype=torch.float32, device=device)


class PredictionFeatures:
    """Features of a prediction for the residue indices `rows`, shared by all models that are compared with it."""

    def __init__(self, sequence: str, logits: Logits, rows: NDArray[np.int64]) -> None:
        self.rows, self.log_probabilities = rows, {name: logits[name].log_softmax(-1) for name in AXES}
        dist = self.log_probabilities["dist"].exp()
        self.device = device = dist.device
        self.residues = torch.tensor(encode_sequence(sequence), device=device)[rows]
        self.positions = torch.from_numpy(rows).to(device)
        self.cumulative = dist @ _build_cumulative_table(device)
        self.mask = self.cumulative[..., round(LDDT_RADIUS / _GRID_STEP)].clone()
        self.contact_probability = 1 - dist[..., 0]
        entropy = -(dist * self.log_probabilities["dist"]).sum(-1)
        summary = torch.stack(
            [self.mask, dist[..., CONTACT_BINS].sum(-1), self.contact_probability, entropy / 2 - 1], -1
        )
        self.features = torch.cat([2 * dist.sqrt(), summary], -1)

    def compute_estogram(self, distance: Tensor) -> Tensor:
        """Return the (models, 15, L, L) estogram that the prediction implies for (models, L, L) `distance`, in Å."""
        length, grid_size = distance.shape[-1], self.cumulative.shape[-1]
        limits = (distance / _GRID_STEP).round().int()[:, None] - (
            distance.new_tensor(ESTOGRAM_EDGES) / _GRID_STEP
        ).int()[:, None, None]
        starts = grid_size * torch.arange(length**2, dtype=torch.int32, device=self.device).view(length, length)
        index = limits.clamp_(0, grid_size - 1).add_(starts)
        cumulative = self.cumulative.flatten().index_select(0, index.flatten()).view(index.shape)
        return torch.cat([1 - cumulative[:, :1], cumulative[:, :-1] - cumulative[:, 1:], cumulative[:, -1:]], 1).clamp_(
            min=0
        )


class CandidateModel:
    """A model to score. Its (L, 4, 3) backbone, in Å, is NaN where a residue is absent.

    If `is_folded_from_prediction`, a deviation from the prediction is probably an error. In an external model, a
    deviation may be correct.
    """

    def __init__(
        self, backbone: Floats, atoms: AtomArray | None = None, is_folded_from_prediction: bool = False
    ) -> None:
        self.backbone, self._atoms, self.is_folded_from_prediction = (
            backbone.astype(np.float32),
            atoms,
            is_folded_from_prediction,
        )
        self.rows = np.flatnonzero(np.isfinite(backbone).all((1, 2)))

    @classmethod
    def from_atoms(cls, atoms: AtomArray, length: int, is_folded_from_prediction: bool = False) -> Self:
        """Return the model of `atoms`, numbered by position in `length` residues. A residue needs only a CA."""
        return cls(complete_backbone(extract_backbone(atoms, length)), atoms, is_folded_from_prediction)

    @cached_property
    def residue_features(self) -> Floats:
        """Return (L, RESIDUE_WIDTH) features: torsions, burial in the full chain, and chain length."""
        angles, cb_distances = compute_torsions(self.backbone), compute_distances(compute_virtual_cb(self.backbone))
        burial = [(cb_distances < radius).sum(1) * (7 / radius) ** 2.5 / 3 - 2 for radius in _BURIAL_RADII]
        log_length = np.full(len(cb_distances), np.log(min(len(self.rows), 200) / 100))
        return np.nan_to_num(np.column_stack([np.sin(angles), np.cos(angles), *burial, log_length])).astype(np.float32)

    @cached_property
    def side_chain_features(self) -> Floats:
        """Return (SIDE_CHAIN_WIDTH, L, L) packing features, which are zero for a model without side chains."""
        length = len(self.backbone)
        if self._atoms is None:
            return np.zeros((SIDE_CHAIN_WIDTH, length, length), np.float32)
        return compute_side_chain_contacts(self._atoms, length)


def compute_pair_lddt(estogram: Tensor) -> Tensor:
    """Return the (models, L, L) mean probability of an error under 0.5, 1, 2 and 4 Å, from (models, 15, L, L)."""
    weights = (1 - (torch.arange(ESTOGRAM_BIN_COUNT) - ESTOGRAM_CENTRE_BIN).abs() / 4).clamp(min=0).to(estogram)
    return (weights @ estogram.flatten(2)).view(len(estogram), *estogram.shape[2:])


def compute_pair_features(
    prediction: PredictionFeatures, candidates: Sequence[CandidateModel]
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (models, PAIR_WIDTH, L, L) features, the implied estogram, and the (models, L, L) CB distances in Å."""
    stacked = np.nan_to_num(
        np.stack([_compute_pair_maps(candidate.backbone[prediction.rows]) for candidate in candidates], 1)
    )
    distance, ca_distance, bond, *angles = torch.from_numpy(stacked).to(prediction.device)
    soft_thresholds = torch.sigmoid(
        (distance.new_tensor(_DISTANCE_THRESHOLDS)[:, None, None] - distance[:, None]) * 0.7
    )
    near, bond = soft_thresholds[:, _DISTANCE_THRESHOLDS.index(15)], torch.sigmoid(3 * (3.6 - bond))
    channels = [(ca_distance - distance) * near / 2, bond, bond.mT]
    for name, angle in zip(ANGLES, angles, strict=True):
        axis = AXES[name]
        bins = ((angle - axis.lower) / axis.step).long().clamp_(0, axis.count - 1)
        likelihood = prediction.log_probabilities[name].gather(-1, bins.permute(1, 2, 0)).permute(2, 0, 1)
        agreement = (likelihood + np.log(axis.count)).clamp_(min=-3) * prediction.contact_probability
        angle_channels = [near * angle.sin(), near * angle.cos(), near * agreement]
        channels += angle_channels if name == "omega" else angle_channels + [channel.mT for channel in angle_channels]
    estogram = prediction.compute_estogram(distance)
    pair_lddt = compute_pair_lddt(estogram)
    channels += [2 * pair_lddt, 2 * pair_lddt * prediction.mask]
    return torch.cat([soft_thresholds, torch.stack(channels, 1), 2 * estogram.sqrt()], 1), estogram, distance


def _compute_pair_maps(backbone: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):  # a straight backbone has no frames
        maps = compute_pair_geometry(backbone)
    n_o_distances = compute_distances(backbone[:, N], backbone[:, O])
    return np.stack([maps["dist"], compute_distances(backbone[:, CA]), n_o_distances, *(maps[name] for name in ANGLES)])
