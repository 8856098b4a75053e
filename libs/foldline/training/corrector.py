"""Training of the corrector, on the deviation of its springs' equilibrium from the native structure."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from foldline.accuracy.features import CandidateModel, PredictionFeatures
from foldline.nn.logits import convert_to_logits
from foldline.refinement.corrector import CorrectorNetwork, solve_equilibrium
from foldline.structure.backbone import CA, Floats
from foldline.structure.compare import compare_coordinates
from foldline.structure.superpose import compute_optimal_rotation
from foldline.training.corpus import CorpusChain
from foldline.training.decoys import DecoyCache, FoldingRound
from foldline.training.examples import perturb_backbone
from foldline.training.loop import CurveRow, Trainer, TrainingSchedule

CORRECTOR_SCHEDULE = TrainingSchedule(
    steps=2000, crops_per_step=3, learning_rate=2e-3, crop_sizes=((0.0, 128),), validate_every=2000
)
_KIND_PROBABILITIES = {
    "own": 0.4,
    "anonymous": 0.08,
    "foreign": 0.26,
    "steered": 0.14,
    "perturbed": 0.06,
    "threaded": 0.06,
}
_DISTANCE_SCALES = (0.7, 1.5, 3.0, 6.0)  # Å; between GDT's cut-offs
_SHARPNESS_RANGE = (0.95, 1.25)
_MIN_RESIDUE_COUNT = 30


class CorrectorTrainer(Trainer[CorrectorNetwork]):
    """The trainer of the corrector on cached decoys."""

    columns = ("gdt_ts_before", "gdt_ts_gain", "gdt_ha_gain", "lddt_gain")

    def __init__(
        self,
        network: CorrectorNetwork,
        chains: list[CorpusChain],
        decoys: DecoyCache,
        output_directory: Path,
        schedule: TrainingSchedule,
    ) -> None:
        super().__init__(network, output_directory, schedule)
        self._chains, self._decoys = chains, decoys

    def _sample_model(
        self, chain: CorpusChain, kind: str, use_first_round: bool, rng: np.random.Generator
    ) -> tuple[FoldingRound, Floats | None]:
        decoys = self._decoys.read_decoys(chain)
        source_round, other_round = decoys.rounds[:: 1 if use_first_round else -1]
        if kind == "perturbed":
            return source_round, perturb_backbone(chain.backbone, rng)
        backbones = {
            "own": source_round.backbones,
            "anonymous": source_round.backbones,
            "foreign": other_round.backbones,
        }.get(kind, [backbone for name, backbone in decoys.others.items() if name.startswith(kind)])
        return source_round, backbones[rng.integers(len(backbones))] if len(backbones) else None

    def _compute_corrected_ca(
        self,
        network: CorrectorNetwork,
        chain: CorpusChain,
        folding_round: FoldingRound,
        model: CandidateModel,
        rows: np.ndarray,
        sharpness: float,
    ) -> Tensor:
        logits = {
            name: sharpness * values
            for name, values in convert_to_logits(folding_round.predictions[-1], rows, self.device).items()
        }
        ca = torch.from_numpy(model.backbone[rows, CA]).to(self.device)
        return ca + solve_equilibrium(
            network(PredictionFeatures(chain.sequence, logits, rows), model, list(folding_round.backbones)), ca
        )

    def compute_crop_loss(self, step: int, size: int, rng: np.random.Generator) -> tuple[str, Tensor, int]:
        """Return the kind, loss and length of a spatial crop of at most `size` residues of one decoy."""
        chains = self._decoys.list_cached_chains(self._chains, "train")
        while True:
            chain, kind = (
                chains[rng.integers(len(chains))],
                str(rng.choice([*_KIND_PROBABILITIES], p=[*_KIND_PROBABILITIES.values()])),
            )
            folding_round, backbone = self._sample_model(
                chain, kind, rng.random() < (0.5 if kind == "foreign" else 0.7), rng
            )
            if backbone is None:
                continue
            model = CandidateModel(backbone, is_folded_from_prediction=kind == "own")
            known_indices = np.intersect1d(model.rows, np.flatnonzero(np.isfinite(chain.backbone[:, CA, 0])))
            if len(known_indices) >= _MIN_RESIDUE_COUNT:
                break
        # Crop a sphere, because a residue's displacement depends on all of its spatial neighbours.
        distances = np.linalg.norm(backbone[known_indices, CA] - backbone[rng.choice(known_indices), CA], axis=1)
        rows = np.sort(known_indices[np.argsort(distances)[:size]])
        corrected_ca = self._compute_corrected_ca(
            self.network, chain, folding_round, model, rows, rng.uniform(*_SHARPNESS_RANGE)
        )
        native, start = (
            torch.from_numpy(coordinates[rows, CA]).to(corrected_ca) for coordinates in (chain.backbone, backbone)
        )
        return (
            kind,
            _compute_loss(corrected_ca, native)
            - _compute_loss(start, native)
            + _compute_strain_penalty(corrected_ca, start),
            len(rows),
        )

    def validate_network(self) -> Iterator[CurveRow]:
        """Yield the mean gains in GDT and lDDT on the validation chains, for each kind of decoy."""
        rng, scores_by_kind = np.random.default_rng(0), defaultdict(list)
        for chain in self._decoys.list_cached_chains(self._chains, "validation"):
            for kind in ("own", "foreign"):
                folding_round, backbone = self._sample_model(chain, kind, True, rng)
                assert backbone is not None
                model, native = CandidateModel(backbone, is_folded_from_prediction=kind == "own"), chain.backbone[:, CA]
                corrected_ca = (
                    self._compute_corrected_ca(self.average_network, chain, folding_round, model, model.rows, 1)
                    .cpu()
                    .numpy()
                )
                before, after = compare_coordinates(backbone[:, CA], native), compare_coordinates(corrected_ca, native)
                gains = (after.gdt_ts - before.gdt_ts, after.gdt_ha - before.gdt_ha, after.lddt - before.lddt)
                scores_by_kind[kind].append((-gains[1], before.gdt_ts, *gains))
        for kind, table in scores_by_kind.items():
            yield kind, len(table), *np.mean(table, 0)


def _compute_soft_miss_rate(squared_errors: Tensor) -> Tensor:
    """Return a differentiable approximation of the fraction of distance cutoffs that each error exceeds."""
    return torch.stack([squared_errors / (squared_errors + scale**2) for scale in _DISTANCE_SCALES]).mean(0)


def _compute_loss(ca: Tensor, native: Tensor) -> Tensor:
    """Return a GDT-like loss after robust superposition, plus an lDDT-like loss, in per cent."""
    weights = torch.ones_like(ca[:, :1])
    for _ in range(6):
        centred_model, centred_native = (x - (weights * x).sum(0).detach() / weights.sum() for x in (ca, native))
        rotation = compute_optimal_rotation(
            ((weights * centred_native).T @ centred_model).detach().cpu().double().numpy()
        )
        squared_errors = (centred_model - centred_native @ centred_model.new_tensor(rotation).T).square().sum(1)
        weights = (4 / (4 + squared_errors.detach()))[:, None] ** 2
    native_distances = torch.pdist(native)
    return (
        100 * _compute_soft_miss_rate(squared_errors).mean()
        + 100 * _compute_soft_miss_rate(2 * (torch.pdist(ca) - native_distances)[native_distances < 15].square()).mean()
    )


def _compute_strain_penalty(ca: Tensor, start: Tensor) -> Tensor:
    """Penalise changed CA-CA bonds and overlaps: a contracted chain scores well, but idealization undoes the gain."""
    bond_lengths, start_lengths = (x.diff(dim=0).norm(dim=1) for x in (ca, start))
    overlap = (torch.pdist(start).clamp(max=4.8) - torch.pdist(ca)).relu()
    return 30 * (bond_lengths - start_lengths)[start_lengths < 4.5].square().mean() + 10 * overlap.square().sum() / len(
        ca
    )
