"""Training of trRefine, initialised from the geometry network's trunk."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.features import CandidateModel
from foldline.geometry.network import GeometryNetwork
from foldline.nn.logits import convert_to_logits
from foldline.training.corpus import CorpusChain
from foldline.training.decoys import DecoyCache, FoldingRound
from foldline.training.examples import compute_geometry_labels, draw_crop
from foldline.training.loop import CurveRow, Trainer, TrainingSchedule
from foldline.training.objective import compute_crop_loss, compute_long_range_precision
from foldline.trrefine.network import FirstRound, TrRefineArchitecture, TrRefineNetwork

TRREFINE_SCHEDULE = TrainingSchedule(
    steps=1800,
    crops_per_step=3,
    learning_rate=1.0e-3,
    crop_sizes=((0.0, 72), (0.45, 96), (0.88, 136)),
    validate_every=1800,
)


def initialize_trrefine(geometry_network: GeometryNetwork) -> TrRefineNetwork:
    """Return a trRefine network with the trunk and template stack of `geometry_network`, and zeroed heads."""
    network = TrRefineNetwork(TrRefineArchitecture())
    network.trunk.load_state_dict(geometry_network.trunk.state_dict())
    network.templates.load_state_dict(geometry_network.templates.state_dict())
    for name, parameter in network.named_parameters():
        if "head" in name:
            torch.nn.init.zeros_(parameter)
    return network


class TrRefineTrainer(Trainer[TrRefineNetwork]):
    """The trainer of trRefine on cached folding rounds."""

    columns = ("precision", "distance_loss", "precision_before", "distance_loss_before")

    def __init__(
        self,
        network: TrRefineNetwork,
        coarse_estimator: AccuracyEstimator,
        chains: list[CorpusChain],
        decoys: DecoyCache,
        output_directory: Path,
        schedule: TrainingSchedule,
    ) -> None:
        super().__init__(network, output_directory, schedule)
        self._coarse_estimator, self._chains, self._decoys = coarse_estimator, chains, decoys

    def _build_first_round(self, chain: CorpusChain, folding_round: FoldingRound) -> FirstRound:
        models = [CandidateModel(backbone, is_folded_from_prediction=True) for backbone in folding_round.backbones]
        estimates = list(
            self._coarse_estimator.estimate_accuracy(
                chain.sequence, folding_round.predictions[-1], models, with_estograms=True
            )
        )
        return FirstRound(chain.sequence, folding_round.predictions, models, estimates)

    def compute_crop_loss(self, step: int, size: int, rng: np.random.Generator) -> tuple[str, Tensor, int]:
        """Return the kind, loss and length of a crop of at most `size` residues, with three to five models."""
        chains = self._decoys.list_cached_chains(self._chains, "train")
        chain, round_index = chains[rng.integers(len(chains))], int(rng.random() < 0.45)
        folding_round, rows = self._decoys.read_decoys(chain).rounds[round_index], draw_crop(chain, size, rng)
        folding_round = replace(
            folding_round,
            backbones=folding_round.backbones[rng.permutation(len(folding_round.backbones))[: rng.integers(3, 6)]],
        )
        logits = self.network(self._build_first_round(chain, folding_round), rows, int(rng.integers(2)))
        return (
            _describe_round(round_index, folding_round),
            compute_crop_loss(logits, compute_geometry_labels(chain, rows, self.device)),
            len(rows),
        )

    def validate_network(self) -> Iterator[CurveRow]:
        """Yield the precision and distance loss after and before trRefine, for each kind of first round."""
        scores_by_kind = defaultdict(list)
        for chain in self._decoys.list_cached_chains(self._chains, "validation"):
            rows = np.arange(len(chain.sequence))
            labels = compute_geometry_labels(chain, rows, self.device)
            for round_index, folding_round in enumerate(self._decoys.read_decoys(chain).rounds):
                logits = self.average_network(self._build_first_round(chain, folding_round), rows)
                scores = [compute_crop_loss(logits, labels).item()]
                for dist in (
                    logits["dist"],
                    convert_to_logits(folding_round.predictions[-1], rows, self.device)["dist"],
                ):
                    loss = torch.nn.functional.cross_entropy(dist.flatten(0, 1), labels["dist"].flatten())
                    scores += [compute_long_range_precision(dist, labels["dist"]), loss.item()]
                scores_by_kind[_describe_round(round_index, folding_round)].append(scores)
        for kind, table in scores_by_kind.items():
            yield kind, len(table), *np.mean(table, 0)


def _describe_round(round_index: int, folding_round: FoldingRound) -> str:
    return "MSA alone" if round_index else "templates" if len(folding_round.predictions) > 1 else "language model"
