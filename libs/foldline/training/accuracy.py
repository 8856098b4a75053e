"""Training of the accuracy networks."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from foldline.accuracy.estogram import ESTOGRAM_EDGES
from foldline.accuracy.features import CandidateModel, PredictionFeatures
from foldline.accuracy.network import AccuracyNetwork, compute_expected_lddt
from foldline.core.geometry import Geometry
from foldline.nn.logits import convert_to_logits
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import CA, Floats, compute_distances, compute_virtual_cb
from foldline.structure.compare import LDDT_RADIUS, LDDT_TOLERANCES, compute_mutual_lddt
from foldline.structure.rebuild import complete_backbone
from foldline.training.corpus import CorpusChain
from foldline.training.decoys import DecoyCache
from foldline.training.examples import draw_crop, perturb_backbone
from foldline.training.loop import CurveRow, Trainer, TrainingSchedule

COARSE_SCHEDULE = TrainingSchedule(
    steps=3000, crops_per_step=3, learning_rate=2.5e-3, crop_sizes=((0.0, 104), (0.6, 160)), validate_every=3000
)
ALL_ATOM_SCHEDULE = TrainingSchedule(
    steps=1700,
    crops_per_step=3,
    learning_rate=1.2e-3,
    crop_sizes=((0.0, 80), (0.6, 112), (0.92, 160)),
    validate_every=1700,
)
# "own" and "anonymous" models were folded from the prediction that they are compared with, and only "own" ones are
# flagged as such. "foreign" models come from the chain's other round.
_KIND_PROBABILITIES = {
    "own": 0.4,
    "anonymous": 0.1,
    "foreign": 0.19,
    "steered": 0.12,
    "perturbed": 0.08,
    "threaded": 0.09,
    "mirrored": 0.02,
}
_RELAXED_PROBABILITY, _CA_ONLY_PROBABILITY = 0.12, 0.05
# Scales the logits, because predictions for novel proteins are overconfident.
_SHARPNESS_RANGE = (0.95, 1.3)
_MIN_RESIDUE_COUNT = 20


class AccuracyTrainer(Trainer[AccuracyNetwork]):
    """The trainer of an accuracy network on cached decoys."""

    columns = ("residue_error", "model_error", "pearson", "pearson_within_a_chain")

    def __init__(
        self,
        network: AccuracyNetwork,
        chains: list[CorpusChain],
        decoys: DecoyCache,
        output_directory: Path,
        schedule: TrainingSchedule,
    ) -> None:
        super().__init__(network, output_directory, schedule)
        self._chains, self._decoys = chains, decoys
        self._is_all_atom = network.architecture.coarse_blocks > 0

    def compute_crop_loss(self, step: int, size: int, rng: np.random.Generator) -> tuple[str, Tensor, int]:
        """Return the kind, loss and length of a crop of at most `size` residues, for a few decoys of one chain."""
        chains = self._decoys.list_cached_chains(self._chains, "train")
        relaxed_chains = (
            self._decoys.list_cached_chains(self._chains, "train", relaxed=True) if self._is_all_atom else []
        )
        while True:
            candidate_chains = relaxed_chains if relaxed_chains and rng.random() < _RELAXED_PROBABILITY else chains
            kind = (
                "relaxed"
                if candidate_chains is relaxed_chains
                else str(rng.choice([*_KIND_PROBABILITIES], p=[*_KIND_PROBABILITIES.values()]))
            )
            chain = candidate_chains[rng.integers(len(candidate_chains))]
            geometry, models = self._sample_models(chain, kind, rng)
            models = [models[index] for index in rng.permutation(len(models))[: 2 if self._is_all_atom else 4]]
            if rng.random() < _CA_ONLY_PROBABILITY:
                models = [
                    CandidateModel(
                        complete_backbone(_keep_ca_atoms(model.backbone)),
                        is_folded_from_prediction=model.is_folded_from_prediction,
                    )
                    for model in models
                ]
            if (
                models
                and len(rows := np.intersect1d(draw_crop(chain, size, rng), models[0].rows)) >= _MIN_RESIDUE_COUNT
            ):
                loss, _, _ = self._evaluate_models(
                    self.network, chain, geometry, models, rows, rng.uniform(*_SHARPNESS_RANGE)
                )
                return kind, loss, len(rows)

    def _sample_models(
        self, chain: CorpusChain, kind: str, rng: np.random.Generator
    ) -> tuple[Geometry, list[CandidateModel]]:
        """Return a prediction and the models of `kind`, if any, all with the same residues."""
        decoys = self._decoys.read_decoys(chain)
        source_round, other_round = decoys.rounds[:: 1 if rng.random() < 0.6 else -1]
        geometry = source_round.predictions[rng.integers(len(source_round.predictions))]
        if kind == "relaxed":
            atoms = self._decoys.read_relaxed_model(chain)
            ca = extract_backbone(atoms)[:, CA]
            is_folded_from_prediction = (
                any(compute_mutual_lddt(ca, backbone[:, CA]) > 0.95 for backbone in source_round.backbones)
                and rng.random() < 0.8
            )
            return geometry, [CandidateModel.from_atoms(atoms, len(chain.sequence), is_folded_from_prediction)]
        if kind in ("own", "anonymous", "foreign"):
            backbones = (other_round if kind == "foreign" else source_round).backbones
            return geometry, [
                CandidateModel(backbone, is_folded_from_prediction=kind == "own") for backbone in backbones
            ]
        if kind == "perturbed":
            return geometry, [CandidateModel(perturb_backbone(chain.backbone, rng))]
        matches = [backbone for name, backbone in decoys.others.items() if name.startswith(kind)]
        return geometry, [CandidateModel(matches[rng.integers(len(matches))])] if matches else []

    def _evaluate_models(
        self,
        network: AccuracyNetwork,
        chain: CorpusChain,
        geometry: Geometry,
        models: list[CandidateModel],
        rows: NDArray[np.int64],
        sharpness: float = 1,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the loss, and the (models, L) predicted and true lDDT of the residues that the native has."""
        predicted = {
            name: sharpness * values for name, values in convert_to_logits(geometry, rows, self.device).items()
        }
        logits = network(PredictionFeatures(chain.sequence, predicted, rows), models, True)
        backbones = [backbone[rows] for backbone in (chain.backbone, *(model.backbone for model in models))]
        maps = [
            [compute_distances(compute_virtual_cb(backbone)) for backbone in backbones],
            [compute_distances(backbone[:, CA]) for backbone in backbones],
        ]
        return _compute_loss(logits, *torch.from_numpy(np.array(maps)).to(self.device))

    def validate_network(self) -> Iterator[CurveRow]:
        """Yield the loss, errors and correlations on the validation chains, for each kind of decoy."""
        rng, scores_by_kind = np.random.default_rng(0), defaultdict(list)
        for chain in self._decoys.list_cached_chains(self._chains, "validation"):
            for kind in ("own", "foreign", "steered"):
                geometry, models = self._sample_models(chain, kind, rng)
                models = models[:: 5 if self._is_all_atom else 1]
                scores_by_kind[kind].append(
                    self._evaluate_models(self.average_network, chain, geometry, models, models[0].rows)
                )
        for kind, scores in scores_by_kind.items():
            means = [
                torch.stack([predicted_lddt.mean(1), true_lddt.mean(1)]) for _, predicted_lddt, true_lddt in scores
            ]
            pooled, centred = (
                torch.cat(means, 1),
                torch.cat([values - values.mean(1, keepdim=True) for values in means], 1),
            )
            losses = np.mean(
                [
                    (loss.item(), (predicted_lddt - true_lddt).abs().mean().item())
                    for loss, predicted_lddt, true_lddt in scores
                ],
                0,
            )
            correlations = (values.corrcoef()[0, 1].item() for values in (pooled, centred))
            yield kind, len(scores), *losses, pooled.diff(dim=0).abs().mean().item(), *correlations


def _compute_loss(logits: dict[str, Tensor], cb: Tensor, ca: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the loss, predicted lDDT and true lDDT. `cb` and `ca` are (1 + models, L, L) distances, native first."""
    is_known = (cb[0].isfinite() & ~torch.eye(len(cb[0]), dtype=torch.bool, device=cb.device)).float()
    cb, ca = cb.nan_to_num(), ca.nan_to_num()
    is_included = is_known * (ca[0] < LDDT_RADIUS)
    pair_lddt = torch.stack([(ca[1:] - ca[0]).abs() < tolerance for tolerance in LDDT_TOLERANCES]).float().mean(0)

    def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum() / weights.expand_as(values).sum().clamp(min=1)

    def compute_binary_loss(predicted: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        return compute_weighted_mean(
            F.binary_cross_entropy_with_logits(predicted, target.float().expand_as(predicted), reduction="none"),
            weights,
        )

    errors = torch.bucketize(cb[1:] - cb[0], cb.new_tensor(ESTOGRAM_EDGES))
    estogram = F.cross_entropy(logits["estogram"].flatten(0, 2), errors.flatten(), reduction="none").view_as(errors)
    loss = 0.5 * compute_weighted_mean(estogram, is_known * torch.where(cb[1:].minimum(cb[0]) < 20, 1, 0.2))
    loss += 0.5 * compute_binary_loss(logits["mask"][..., 0], cb[0] < LDDT_RADIUS, is_known)
    loss += 0.5 * compute_binary_loss(logits["ca"][..., 0], is_included, is_known) + 2 * compute_binary_loss(
        logits["ca"][..., 1], pair_lddt, is_included
    )

    is_scored = is_included.sum(1) > 0
    predicted_lddt, true_lddt = (
        compute_expected_lddt(logits["ca"])[:, is_scored],
        ((pair_lddt * is_included).sum(-1) / is_included.sum(-1))[:, is_scored],
    )
    # Selection depends on the small differences between a chain's models, so their variance has its own term.
    model_errors = (predicted_lddt - true_lddt).mean(1)
    return (
        loss + 8 * (predicted_lddt - true_lddt).square().mean() + 300 * model_errors.var(correction=0),
        predicted_lddt,
        true_lddt,
    )


def _keep_ca_atoms(backbone: Floats) -> Floats:
    return np.where(np.arange(4)[:, None] == CA, backbone, np.nan)
