"""The training loop that all networks share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from foldline.core.files import write_atomically
from foldline.nn.device import select_device
from foldline.nn.weights import save_network
from foldline.training.checkpoint import load_checkpoint, save_checkpoint
from foldline.training.muon import Muon

type CurveRow = tuple[Any, ...]  # the kind of example, its count, and the metrics


@dataclass(frozen=True, kw_only=True)
class TrainingSchedule:
    """The length, learning rate and crop sizes of a training run."""

    steps: int
    crops_per_step: int
    learning_rate: float
    # (fraction of the run, crop size): small crops train local patterns cheaply, and large ones train whole folds.
    crop_sizes: tuple[tuple[float, int], ...]
    weight_decay: float = 0.15
    checkpoint_every: int = 100
    validate_every: int = 1500
    seed: int = 0

    def get_learning_rate(self, step: int) -> float:
        """Return the learning rate at `step`: 100 warm-up steps, then a linear decay over the last 70% of the run."""
        return self.learning_rate * min((step + 1) / 100, 1, (1 - step / self.steps) / 0.7 + 0.01)

    def get_crop_size(self, step: int) -> int:
        """Return the crop size at `step`, in residues."""
        return max(size for start, size in self.crop_sizes if step >= start * self.steps)


class Trainer[Network: nn.Module](ABC):
    """The base class of trainers.

    `output_directory` receives `checkpoint.safetensors`, `curve.tsv` and `network.safetensors`. A run resumes from an
    existing checkpoint.
    """

    columns: ClassVar[tuple[str, ...]]  # of curve.tsv, after the loss

    def __init__(self, network: Network, output_directory: Path, schedule: TrainingSchedule) -> None:
        self.output_directory, self.schedule, self.device = output_directory, schedule, select_device()
        self.network = network.train().to(self.device)
        self.average_network = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.modules = nn.ModuleDict({"network": self.network, "average": self.average_network})

        matrices, others = list[nn.Parameter](), list[nn.Parameter]()
        for name, parameter in self.network.named_parameters():
            is_table = any(word in name for word in ("head", "identity", "separation"))
            (matrices if parameter.ndim > 1 and not is_table else others).append(parameter)
        self.optimizers: list[torch.optim.Optimizer] = [
            Muon(matrices, schedule.weight_decay),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01, fused=True),
        ]
        self.progress: dict[str, Any] = {"step": 0, "waiting": {}, "losses": {}, "curve": []}
        self._checkpoint_path, self.weights_path = (
            output_directory / "checkpoint.safetensors",
            output_directory / "network.safetensors",
        )
        if self._checkpoint_path.exists():
            self.progress = load_checkpoint(self._checkpoint_path, self.modules, self.optimizers)

    @abstractmethod
    def compute_crop_loss(self, step: int, size: int, rng: np.random.Generator) -> tuple[str, Tensor, int]:
        """Sample a crop of at most `size` residues, and return its kind, its loss and its length."""

    @abstractmethod
    def validate_network(self) -> Iterable[CurveRow]:
        """Return the validation metrics of the moving-average network, one row per kind of example."""

    def run_training(self, on_step: Callable[[int], object] = lambda _step: None) -> Network:
        """Train to the end of the schedule, and return the network with the moving average of the weights."""
        schedule = self.schedule
        while (step := self.progress["step"]) < schedule.steps:
            self._take_step(step)
            self.progress["step"] = completed_steps = step + 1
            if completed_steps % schedule.validate_every == 0 or completed_steps == schedule.steps:
                self._write_curve()
            if completed_steps % schedule.checkpoint_every == 0 or completed_steps == schedule.steps:
                save_checkpoint(self._checkpoint_path, self.modules, self.optimizers, self.progress)
                save_network(self.average_network, self.weights_path)
            on_step(completed_steps)
        # A resumed run that had already finished may lack the file.
        save_network(self.average_network, self.weights_path)
        return self.average_network

    def _take_step(self, step: int) -> None:
        schedule, size = self.schedule, self.schedule.get_crop_size(step)
        # Seeding by step makes a resumed run identical to an uninterrupted one.
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        self.network.zero_grad()
        for _ in range(schedule.crops_per_step):
            kind, loss, length = self.compute_crop_loss(step, size, rng)
            self.progress["losses"].setdefault(kind, []).append(round(loss.item(), 3))
            (loss * length / size).backward()

        nn.utils.clip_grad_norm_(self.network.parameters(), schedule.crops_per_step, error_if_nonfinite=True)
        for optimizer, gain in zip(self.optimizers, (1, 1.5), strict=True):
            optimizer.param_groups[0]["lr"] = gain * schedule.get_learning_rate(step)
            optimizer.step()
        with torch.no_grad():
            for average, current in zip(self.average_network.parameters(), self.network.parameters(), strict=True):
                average.lerp_(current, max(0.004, 8 / (step + 8)))

    @torch.no_grad()
    def _write_curve(self) -> None:
        header = ("step", "evidence", "chains", "loss", *self.columns)
        rows = [(f"training: {name}", len(losses), np.mean(losses)) for name, losses in self.progress["losses"].items()]
        for name, count, *values in (*rows, *self.validate_network()):
            cells = [str(self.progress["step"]), name, str(count), *(f"{value:.4f}" for value in values)]
            self.progress["curve"].append("\t".join(cells + [""] * (len(header) - len(cells))))
        self.progress["losses"] = {}
        table = "\n".join(["\t".join(header), *self.progress["curve"], ""])
        write_atomically(self.output_directory / "curve.tsv", table.encode())
