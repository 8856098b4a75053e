"""Training of the disorder networks: the head on ESM-2's states, and the sequence network of the method `fast`."""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import inf
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from foldline.core.files import write_atomically
from foldline.core.sequence import batch_by_residue_count
from foldline.disorder.network import DisorderArchitecture, DisorderNetwork, encode_residues
from foldline.disorder.predictors import FastPredictor, HiddenStateFunction
from foldline.nn.device import select_device
from foldline.nn.weights import save_network
from foldline.training.disorder_constructs import add_constructs
from foldline.training.disorder_examples import DISORDER, OUTPUT_COUNT, Example, create_example, select_examples
from foldline.training.disorder_optimization import PackedTargets, Schedule, fit_network
from foldline.training.disorder_states import StateCache, select_informative_examples
from foldline.training.disorder_validation import Validator, compute_binary_labels
from foldline.weights import DISORDER as HEAD_WEIGHTS
from foldline.weights import DISORDER_FAST as SEQUENCE_WEIGHTS

DATASET_FILE = "disorder_dataset.npz"
_HEAD_CONSTRUCTS_PER_EXAMPLE, _SEQUENCE_CONSTRUCTS_PER_EXAMPLE = 0.35, 1.5
_BATCH_RESIDUES = 16_000
_PCA_WINDOW, _MAX_PCA_ROWS = 5, 30_000


@dataclass(frozen=True, kw_only=True)
class TrainingScale:
    """The amount of data that ESM-2 is run on, and the networks and schedules that suit it."""

    labelled_residue_count: float
    distilled_residue_count: float  # of database sequences, which the head labels for the sequence network
    head: DisorderArchitecture
    head_schedule: Schedule
    sequence_network: DisorderArchitecture
    sequence_schedule: Schedule


CPU_SCALE = TrainingScale(
    labelled_residue_count=130_000,
    distilled_residue_count=0,
    head=DisorderArchitecture(
        layers=(16, 20, 24),
        component_count=256,
        embedding_width=48,
        fine_stride=1,
        fine_width=48,
        fine_dilations=(),
        coarse_stride=8,
        coarse_width=32,
        coarse_dilations=(1,),
        output_count=OUTPUT_COUNT,
        input_noise=3.0,
        dropout=0.2,
    ),
    head_schedule=Schedule(step_count=400, batch_size=16, crop_length=256, learning_rate=4e-3, weight_decay=1.0),
    sequence_network=DisorderArchitecture(
        embedding_width=16,
        fine_stride=4,
        fine_width=64,
        fine_dilations=(1, 2),
        coarse_stride=16,
        coarse_width=96,
        coarse_dilations=(1, 2, 3),
        output_count=OUTPUT_COUNT,
        input_noise=0.25,
        dropout=0.1,
    ),
    sequence_schedule=Schedule(step_count=4000, batch_size=24, crop_length=512, learning_rate=4e-3, weight_decay=0.2),
)
GPU_SCALE = TrainingScale(
    labelled_residue_count=inf,
    distilled_residue_count=inf,
    head=replace(
        CPU_SCALE.head,
        component_count=512,
        embedding_width=128,
        fine_width=128,
        fine_dilations=(1, 3),
        coarse_width=128,
        coarse_dilations=(1, 2, 4),
        input_noise=1.5,
    ),
    head_schedule=Schedule(step_count=1500, batch_size=96, crop_length=384, learning_rate=1.5e-3, weight_decay=0.3),
    sequence_network=replace(
        CPU_SCALE.sequence_network, fine_width=80, coarse_width=144, coarse_dilations=(1, 2, 3, 1)
    ),
    sequence_schedule=Schedule(step_count=8000, batch_size=256, crop_length=768, learning_rate=4e-3, weight_decay=0.1),
)


class DisorderTrainer:
    """Trains both networks on `examples`. ESM-2's states of labelled examples are cached in `output_directory`."""

    def __init__(
        self,
        examples: Sequence[Example],
        compute_hidden_states: HiddenStateFunction,
        output_directory: Path,
        log: Callable[[str], object],
        *,
        scale: TrainingScale | None = None,
        seed: int = 0,
        step_count: int | None = None,
    ) -> None:
        self._examples, self._compute_hidden_states, self._log = examples, compute_hidden_states, log
        self._directory, self._device, self._seed, self._step_count = (
            output_directory,
            select_device(),
            seed,
            step_count,
        )
        self._scale = scale or (GPU_SCALE if self._device.type == "cuda" else CPU_SCALE)
        self._cache = StateCache(output_directory / "states", compute_hidden_states)
        training, self._validation = (
            add_constructs(examples, split, _HEAD_CONSTRUCTS_PER_EXAMPLE, seed) for split in ("train", "validation")
        )
        selected = select_informative_examples(training + self._validation, self._scale.labelled_residue_count)
        self._head_training = [example for example in selected if example.split == "train"]
        self._head_validation = [example for example in selected if example.split == "validation"]
        # The predicted chains are whole proteins that were not chosen for their disorder.
        labels = [compute_binary_labels(example) for example in select_examples(examples, "train", "predicted")]
        self._prevalence = float(np.nanmean(np.concatenate(labels)))

    def train_networks(self) -> None:
        """Write both networks, each with a JSON file of its validation statistics."""
        head, validator = self.train_head()
        self.train_sequence_network(self._label_database(head))
        self.finish_head(head, validator)

    def train_head(self) -> tuple[DisorderNetwork, Validator]:
        """Return the uncalibrated head, and the validator that holds its validation inputs."""
        torch.manual_seed(self._seed)
        head = DisorderNetwork(self._scale.head).to(self._device)
        self._fit_components(head)
        inputs, validation_inputs = (
            torch.cat([head.project_states(states) for states in self._iterate_states(examples)])
            for examples in (self._head_training, self._head_validation)
        )
        validator = Validator(self._head_validation, validation_inputs)
        return self._fit_network(head, self._head_training, inputs, validator, self._scale.head_schedule), validator

    def train_sequence_network(self, distilled: Sequence[Example]) -> None:
        """Train on all labelled examples, the `distilled` ones and constructs of both, and write the network."""
        torch.manual_seed(self._seed)
        examples = [*self._examples, *distilled]
        training = add_constructs(examples, "train", _SEQUENCE_CONSTRUCTS_PER_EXAMPLE, self._seed, shuffles_tails=True)
        network = DisorderNetwork(self._scale.sequence_network).to(self._device)
        validator = Validator(self._validation, self._encode_examples(self._validation))
        network = self._fit_network(
            network, training, self._encode_examples(training), validator, self._scale.sequence_schedule
        )
        self._save_calibrated(network, validator, SEQUENCE_WEIGHTS.name)

    def finish_head(self, head: DisorderNetwork, validator: Validator) -> None:
        """Combine `head` with the sequence network that this run wrote, calibrate the sum, and write the head."""
        fast = FastPredictor(self._directory / SEQUENCE_WEIGHTS.name)
        sequence_log_odds = fast.compute_log_odds([example.sequence for example in self._head_validation])
        validator.select_sequence_weight(head, sequence_log_odds)
        self._save_calibrated(head, validator, HEAD_WEIGHTS.name, sequence_log_odds)

    def _iterate_states(self, examples: Sequence[Example]) -> Iterator[Tensor]:
        for batch in batch_by_residue_count([example.sequence for example in examples], _BATCH_RESIDUES, len):
            yield torch.cat(self._cache.compute_hidden_states(batch, self._scale.head.layers)).to(self._device)

    def _fit_components(self, head: DisorderNetwork) -> None:
        """Set the principal components of window means of the states, which keep what varies slowly along a chain."""
        residue_count = sum(len(example.sequence) for example in self._head_training)
        stride = -(-residue_count // _MAX_PCA_ROWS)
        batches = self._iterate_states(self._head_training)
        sample = torch.cat([F.avg_pool1d(states.flatten(1).T, _PCA_WINDOW, stride).T for states in batches])
        deviations, mean = torch.std_mean(sample, 0)
        _, sizes, directions = torch.svd_lowrank(sample.sub_(mean).div_(deviations), self._scale.head.component_count)
        components = directions / deviations[:, None] * len(sample) ** 0.5 / sizes.square().mean().sqrt()
        head.state_mean.copy_(mean)
        head.state_components[:, : components.shape[1]] = components

    def _encode_examples(self, examples: Sequence[Example]) -> Tensor:
        return torch.from_numpy(encode_residues("".join(example.sequence for example in examples))).to(self._device)

    def _fit_network(
        self,
        network: DisorderNetwork,
        examples: Sequence[Example],
        inputs: Tensor,
        validator: Validator,
        schedule: Schedule,
    ) -> DisorderNetwork:
        schedule = replace(schedule, step_count=self._step_count or schedule.step_count)
        network = fit_network(network, PackedTargets(examples, self._device), inputs, validator, schedule, self._log)
        validator.select_output_weights(network)
        return network

    @torch.no_grad()
    def _label_database(self, head: DisorderNetwork) -> list[Example]:
        """Return database sequences with the head's uncalibrated probabilities as their targets."""
        database = select_examples(self._examples, "train", "database")
        totals = accumulate(len(example.sequence) for example in database)
        count = sum(total <= self._scale.distilled_residue_count for total in totals)
        distilled = []
        for batch in batch_by_residue_count(
            sorted((example.sequence for example in database[:count]), key=len), _BATCH_RESIDUES, len
        ):
            states, lengths = (
                torch.cat(self._compute_hidden_states(batch, head.architecture.layers)),
                [*map(len, batch)],
            )
            logits, mask = head.compute_logits(head.project_states(states.to(self._device)), lengths)
            outputs = logits[mask]
            outputs[:, DISORDER] = head.compute_log_odds(logits, mask)
            for sequence, targets in zip(batch, outputs.sigmoid().cpu().split(lengths), strict=True):
                distilled.append(create_example("", "distilled", "train", sequence, dict(enumerate(targets.numpy().T))))
        return distilled

    def _save_calibrated(
        self, network: DisorderNetwork, validator: Validator, file_name: str, sequence_log_odds: Tensor | None = None
    ) -> None:
        calibrated, path = copy.deepcopy(network), self._directory / file_name
        statistics = {
            "auc": validator.evaluate_network(calibrated, sequence_log_odds),
            "prevalence": self._prevalence,
            "calibration": validator.calibrate_network(calibrated, self._prevalence, sequence_log_odds),
        }
        save_network(calibrated.half(), path)
        write_atomically(path.with_suffix(".json"), json.dumps(statistics, indent=2).encode())
        self._log(f"{file_name}: {statistics}")
