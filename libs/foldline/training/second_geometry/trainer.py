"""The geometry network's training loop."""

import copy
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from foldline.core.files import write_atomically
from foldline.core.msa import Msa
from foldline.nn.language_model import LanguageModel
from foldline.nn.weights import save_network
from foldline.training.checkpoint import load_checkpoint, save_checkpoint
from foldline.training.corpus import CorpusChain, select_held_out_chains
from foldline.training.muon import Muon
from foldline.training.second_geometry.examples import ExampleSampler, TrainingBatch, build_example, stack_examples
from foldline.training.second_geometry.inputs import select_templates
from foldline.training.second_geometry.network import SecondGeometryNetwork
from foldline.training.second_geometry.step import StepRunner

_logger = logging.getLogger(__name__)
_CURVE_HEADER = "step\texamples\tevidence\tpasses\tchains\tloss\tprecision\tprecision_hardest_third"


@dataclass(frozen=True, kw_only=True)
class SecondGeometrySchedule:
    """A run ends after `step_count` steps, or after `seconds` of training if that is set."""

    step_count: int = 20_000
    seconds: float | None = None
    learning_rate: float = 1.3e-3
    weight_decay: float = 0.1
    padded_lengths: tuple[int, ...] = (112, 160, 224, 320, 448)
    pairs_per_batch: int = 520_000
    recycling_rate: float = 0.3  # the fraction of steps, after the first quarter, that read a previous pass
    validation_count: int = 7
    checkpoint_seconds: float = 120
    worker_count: int = 0  # processes that prepare batches
    seed: int = 0

    def get_batch_sizes(self) -> dict[int, int]:
        """Return the number of examples for each padded length."""
        return {length: max(round(self.pairs_per_batch / length**2), 1) for length in self.padded_lengths}


def _return_unchanged(batch: Any) -> Any:
    return batch


class SecondGeometryTrainer:
    """Writes `checkpoint.safetensors`, `network.safetensors` and `curve.tsv` to `directory`, and resumes from it."""

    def __init__(
        self,
        network: SecondGeometryNetwork,
        language_model: LanguageModel,
        directory: Path,
        schedule: SecondGeometrySchedule,
    ) -> None:
        self.directory, self.schedule, self.language_model = directory, schedule, language_model
        self._covariation = copy.deepcopy(network.couplings.covariation).cpu()
        self.network, self._runners = network.train(), dict[int, StepRunner]()
        self._graph_pool: Any = None
        if language_model.device.type == "cuda":
            self._configure_gpu()
        trained = {
            name: item for name, item in network.to(language_model.device).named_parameters() if item.requires_grad
        }
        sizes = [parameter.numel() for parameter in trained.values()]
        self._gradients = torch.zeros(sum(sizes), device=language_model.device)
        matrices, others = list[nn.Parameter](), list[nn.Parameter]()
        for (name, parameter), gradient in zip(trained.items(), self._gradients.split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)
            is_hidden_matrix = parameter.ndim > 1 and "_table" not in name and "_head" not in name
            (matrices if is_hidden_matrix else others).append(parameter)
        self._optimizers: list[torch.optim.Optimizer] = [
            Muon(matrices, schedule.weight_decay),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01, foreach=True),
        ]
        self.state: dict[str, Any] = {"step": 0, "examples": 0, "seconds": 0.0, "validations": 0, "curve": []}
        self._checkpoint_path, self.weights_path = (
            directory / "checkpoint.safetensors",
            directory / "network.safetensors",
        )
        if self._checkpoint_path.exists():
            self.state = load_checkpoint(self._checkpoint_path, network, self._optimizers)

    def _configure_gpu(self) -> None:
        """Compile each block on its own, so that equal blocks share their code."""
        torch.cuda.set_stream(torch.cuda.Stream())  # graphs cannot be captured on the default stream
        torch.backends.cuda.matmul.allow_tf32 = True
        torch._dynamo.config.recompile_limit = 64
        self._graph_pool = torch.cuda.graph_pool_handle()
        for child in self.network.children():
            for module in child if isinstance(child, nn.ModuleList) else [child]:
                if module not in (self.network.couplings, self.network.heads):
                    module.forward = torch.compile(module.forward, dynamic=False)

    def get_runner(self, batch: TrainingBatch) -> StepRunner:
        """Return the runner for the shape of `batch`, compiling it on first use."""
        if (length := batch.arrays["mask"].shape[1]) not in self._runners:
            self._runners[length] = StepRunner(self.network, self.language_model, batch, self._graph_pool)
        return self._runners[length]

    def _get_progress(self) -> float:
        schedule = self.schedule
        return (
            self.state["seconds"] / schedule.seconds if schedule.seconds else self.state["step"] / schedule.step_count
        )

    def _take_step(self, batch: TrainingBatch, rng: np.random.Generator) -> Tensor:
        schedule, progress = self.schedule, self._get_progress()
        is_recycled = progress > 0.25 and rng.random() < schedule.recycling_rate
        loss = self.get_runner(batch).compute_gradients(batch, 1 + is_recycled * (1 + (rng.random() < 0.25)))
        self._gradients.nan_to_num_(0, 0, 0).div_(self._gradients.norm().clamp(min=1))
        warmup = max((self.state["step"] + 1) / 200, progress / 0.02)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = schedule.learning_rate * min(warmup, 1, (1 - progress) / 0.7 + 0.01)
            optimizer.step()
        self.state["step"] += 1
        self.state["examples"] += len(batch.arrays["mask"])
        return loss

    def train_network(
        self, chains: Sequence[CorpusChain], msas: Mapping[str, Msa], library_path: Path, hit_directory: Path
    ) -> None:
        """Train to the end of the schedule. `msas` holds the real MSAs by chain id."""
        schedule, state = self.schedule, self.state
        sampler = ExampleSampler(
            chains, msas, self._covariation, library_path, hit_directory, schedule.get_batch_sizes()
        )
        sampler.seed = [schedule.seed, state["step"]]
        sampler.load_new_hits()
        options: dict[str, Any] = (
            {"multiprocessing_context": "fork", "prefetch_factor": 6, "in_order": False}
            if schedule.worker_count
            else {}
        )
        batches = iter(
            torch.utils.data.DataLoader(
                sampler, None, num_workers=schedule.worker_count, collate_fn=_return_unchanged, **options
            )
        )
        rng, losses, start = np.random.default_rng(sampler.seed), [], time.monotonic() - state["seconds"]
        next_checkpoint = state["seconds"] + schedule.checkpoint_seconds
        while self._get_progress() < 1:
            losses.append(self._take_step(next(batches), rng))
            state["seconds"] = time.monotonic() - start
            if state["step"] % 200 == 0:
                loss = torch.stack(losses[-200:]).mean()
                _logger.info(
                    "%.0f s, step %d, %d examples: loss %.4f", state["seconds"], state["step"], state["examples"], loss
                )
            is_finished = self._get_progress() >= 1
            is_validated = self._get_progress() * schedule.validation_count >= state["validations"] + 1
            if is_validated:
                self._record_validation(sampler, select_held_out_chains(list(chains)), losses, 3 if is_finished else 1)
                losses = []
            if is_validated or state["seconds"] >= next_checkpoint:
                self._save_state()
                next_checkpoint = state["seconds"] + schedule.checkpoint_seconds

    def export_network(self, path: Path) -> None:
        """Write the network in half precision."""
        exported = SecondGeometryNetwork(self.network.architecture).half()
        exported.couplings.float()
        exported.load_state_dict(self.network.state_dict())
        save_network(exported, path)

    def _save_state(self) -> None:
        save_checkpoint(self._checkpoint_path, self.network, self._optimizers, self.state)
        save_network(self.network, self.weights_path)

    def _record_validation(
        self, sampler: ExampleSampler, chains: list[CorpusChain], losses: list[Tensor], pass_count: int
    ) -> None:
        sampler.load_new_hits()
        self.network.eval()
        with torch.compiler.set_stance("force_eager"):
            rows = [
                f"training\t\t\t{torch.stack(losses).mean():.4f}\t\t",
                *self._validate_network(sampler, chains, pass_count),
            ]
        self.network.train()
        rows = [f"{self.state['step']}\t{self.state['examples']}\t{row}" for row in rows]
        _logger.info("\n".join(["validation", *rows]))
        self.state["curve"] += rows
        self.state["validations"] += 1
        write_atomically(self.directory / "curve.tsv", "\n".join([_CURVE_HEADER, *self.state["curve"], ""]).encode())

    def _validate_network(self, sampler: ExampleSampler, chains: list[CorpusChain], pass_count: int) -> Iterator[str]:
        """Yield the curve's rows for whole chains, with each kind of real evidence that they have."""
        chains = sorted(chains, key=lambda chain: len(chain.sequence))
        examples = {"sequence": [*map(build_example, chains)], "templates": []}
        examples["msa"] = [
            build_example(chain, msa=sampler.msas[chain.id]) for chain in chains if chain.id in sampler.msas
        ]
        for chain in chains:
            if templates := sampler.list_templates(chain.sequence):
                selected = select_templates([template.matched for template in templates])
                examples["templates"].append(build_example(chain, [templates[index] for index in selected]))
        for evidence, members in examples.items():
            results = []
            for group in batched(members, max(self.schedule.pairs_per_batch // 200**2, 1), strict=False):
                batch = stack_examples(group, -(-len(group[-1].tokens) // 16) * 16, [0] * len(group))
                results.append(StepRunner(self.network, self.language_model, batch).evaluate_batch(batch, pass_count))
            for number, per_batch in enumerate(zip(*results, strict=True), 1):
                precisions = np.sort([precision for _, values in per_batch for precision in values])
                figures = (
                    np.mean([loss for loss, _ in per_batch]),
                    precisions.mean(),
                    precisions[: len(members) // 3 + 1].mean(),
                )
                yield "\t".join([evidence, str(number), str(len(members)), *(f"{figure:.4f}" for figure in figures)])
