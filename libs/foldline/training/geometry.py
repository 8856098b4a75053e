"""Training the geometry network."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from torch import Tensor

from foldline.geometry.network import GeometryNetwork
from foldline.nn.device import use_mixed_precision
from foldline.training.cache import FeatureCache
from foldline.training.corpus import CorpusChain
from foldline.training.loop import CurveRow, Trainer, TrainingSchedule
from foldline.training.mixture import MixtureComponent, MixtureSampler
from foldline.training.objective import compute_crop_loss, compute_long_range_precision

_TEMPLATE_COST = 0.02  # so that attention leaves a template that adds nothing, and usage means what it says

FIRST_PHASE = TrainingSchedule(
    steps=12_500, crops_per_step=2, learning_rate=1.6e-3, crop_sizes=((0.0, 64), (0.35, 96), (0.75, 128), (0.95, 176))
)
SECOND_PHASE = TrainingSchedule(
    steps=6000, crops_per_step=3, learning_rate=1.5e-3, crop_sizes=((0.0, 72), (0.3, 96), (0.75, 128), (0.95, 168))
)
THIRD_PHASE = TrainingSchedule(
    steps=9600, crops_per_step=4, learning_rate=1.1e-3, crop_sizes=((0.0, 88), (0.38, 112), (0.75, 144), (0.94, 192))
)


class GeometryTrainer(Trainer[GeometryNetwork]):
    """Trains one phase on cached features."""

    columns = ("precision", "precision_hardest_third")

    def __init__(
        self,
        network: GeometryNetwork,
        chains: list[CorpusChain],
        cache: FeatureCache,
        components: tuple[MixtureComponent, ...],
        output_directory: Path,
        schedule: TrainingSchedule,
    ) -> None:
        super().__init__(network, output_directory, schedule)
        self.sampler = MixtureSampler(chains, cache, components, network.pair_input.covariation)

    def compute_crop_loss(self, step: int, size: int, rng: np.random.Generator) -> tuple[str, Tensor, int]:
        """Draw a crop, and return its component's name, its loss and its length."""
        component, example = self.sampler.draw_example(
            self.progress["waiting"], step / self.schedule.steps, size, rng, self.device
        )
        with use_mixed_precision(self.device):
            logits = self.network(example.inputs, phase=int(rng.integers(2)))
        loss = compute_crop_loss(logits, example.labels)
        if "usage" in logits:
            loss = loss + _TEMPLATE_COST * logits["usage"].sum(1).mean()
        return component.name, loss, len(example.inputs.positions)

    def validate_network(self) -> Iterator[CurveRow]:
        """Yield the loss and the precision for each kind of evidence."""
        scores = defaultdict(list)
        for name, example in self.sampler.iterate_validation_examples(self.device):
            with use_mixed_precision(self.device):
                logits = self.average_network(example.inputs)
            precision = compute_long_range_precision(logits["dist"], example.labels["dist"])
            scores[name].append((precision, compute_crop_loss(logits, example.labels).item()))
        for name, pairs in scores.items():
            precisions, losses = np.array(sorted(pairs)).T
            yield name, len(pairs), losses.mean(), precisions.mean(), precisions[: len(pairs) // 3 + 1].mean()
