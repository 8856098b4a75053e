"""The training loop of the disorder networks. All examples stay on the device, packed end to end."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from foldline.disorder.network import DisorderNetwork, pack_sequences
from foldline.training.disorder_examples import (
    CHEMICAL_SHIFT,
    DISORDER,
    MISSING_DENSITY,
    OUTPUT_COUNT,
    TRANSMEMBRANE,
    Example,
)
from foldline.training.disorder_validation import Validator

# Loss weights by source, in the order of the output columns.
_LOSS_WEIGHTS = {
    "predicted": (1, 2, 1, 0.5, 0.5),
    "chezod": (2, 0, 0, 3, 0),
    "pdb_missing": (0.7, 0, 0, 0, 1),
    "construct": (0.6, 0, 0, 0, 0.15),
    "distilled": (1, 0.5, 0.5, 0.2, 0.2),
}
_CROP_MARGIN = 16  # residues without loss at each end of a crop, whose context is cut off
_WARMUP_FRACTION, _CHECKPOINT_COUNT, _AVERAGE_INTERVAL, _AVERAGE_RATE = 0.04, 5, 4, 0.04


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The optimizer's settings. A batch has `batch_size` crops, and the learning rate decays linearly."""

    step_count: int
    batch_size: int
    crop_length: int
    learning_rate: float
    weight_decay: float


class PackedTargets:
    """The (N, outputs) targets and loss weights of the residues of `examples`, and the examples' lengths."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        self.lengths = [len(example.sequence) for example in examples]
        columns = torch.from_numpy(np.concatenate([example.targets for example in examples])).to(device).float()
        targets = columns[:, :OUTPUT_COUNT].clone()
        # The experimental sets have no transmembrane helices and few long tails, so their outputs learn these too.
        targets[:, CHEMICAL_SHIFT].masked_fill_(columns[:, TRANSMEMBRANE] == 1, 0)
        targets[:, MISSING_DENSITY].masked_fill_(columns[:, TRANSMEMBRANE] == 1, 0)
        repeats = torch.tensor(self.lengths, device=device)
        is_construct = torch.tensor([example.source == "construct" for example in examples], device=device)
        targets[:, MISSING_DENSITY] = targets[:, DISORDER].where(
            is_construct.repeat_interleave(repeats), targets[:, MISSING_DENSITY]
        )
        weights = targets.new_tensor([_LOSS_WEIGHTS[example.source] for example in examples])
        self.weights = weights.repeat_interleave(repeats, 0) * targets.isfinite()
        self.targets = targets.nan_to_num()


def fit_network(
    network: DisorderNetwork,
    data: PackedTargets,
    inputs: Tensor,
    validator: Validator,
    schedule: Schedule,
    log: Callable[[str], object],
) -> DisorderNetwork:
    """Train `network` on random crops of `inputs`, and return the moving average of its weights that validated best."""
    device, is_cuda = inputs.device, inputs.device.type == "cuda"
    layout = pack_sequences(data.lengths, network.architecture)
    layout_tensor = torch.from_numpy(np.pad(layout, schedule.crop_length, constant_values=-1)).to(device)
    offsets = torch.arange(schedule.crop_length, device=device)
    has_context = (offsets >= _CROP_MARGIN) & (offsets < schedule.crop_length - _CROP_MARGIN)
    parameters, average = [*network.train().parameters()], copy.deepcopy(network).eval().requires_grad_(False)
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True)
    update_average = torch.optim.swa_utils.get_ema_multi_avg_fn(1 - _AVERAGE_RATE)
    best, best_auc, checkpoint_count = average, -math.inf, 0
    for step in range(1, schedule.step_count + 1):
        progress = step / schedule.step_count
        optimizer.param_groups[0]["lr"] = schedule.learning_rate * min(progress / _WARMUP_FRACTION, 1.02 - progress)
        starts = torch.randint(len(layout) + schedule.crop_length, (schedule.batch_size, 1), device=device)
        rows = layout_tensor[starts + offsets]
        mask, rows = rows >= 0, rows.clamp(min=0)
        with torch.autocast(device.type, torch.bfloat16, enabled=is_cuda):
            logits = network(inputs[rows], mask)
        weights = data.weights[rows] * (mask & has_context)[..., None]
        loss = F.binary_cross_entropy_with_logits(logits.float(), data.targets[rows], weights) * OUTPUT_COUNT
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        if step * _AVERAGE_RATE < _AVERAGE_INTERVAL:
            average.load_state_dict(network.state_dict())
        elif step % _AVERAGE_INTERVAL == 0:
            update_average([*average.parameters()], parameters, None)
        if progress * _CHECKPOINT_COUNT >= checkpoint_count + 1:
            checkpoint_count, aucs = int(progress * _CHECKPOINT_COUNT), validator.evaluate_network(average)
            log(
                f"step {step}, loss {loss.item():.4f}, AUC "
                + ", ".join(f"{key} {auc:.4f}" for key, auc in aucs.items())
            )
            if aucs["mean"] > best_auc:
                best, best_auc = copy.deepcopy(average), aucs["mean"]
    return best
