"""The complete state of a training run in one safetensors file. Nothing is pickled."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from foldline.core.files import write_atomically


def save_checkpoint(path: Path, modules: nn.Module, optimizers: list[Optimizer], progress: dict[str, Any]) -> None:
    """Write the state of `modules` and `optimizers`, with the JSON-serializable `progress`, to `path` atomically."""
    tensors = {f"modules/{name}": tensor for name, tensor in modules.state_dict().items()}
    for index, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{parameter}/{name}": tensor for name, tensor in state.items()}
    content = save(
        {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, {"progress": json.dumps(progress)}
    )
    write_atomically(path, content)


def load_checkpoint(path: Path, modules: nn.Module, optimizers: list[Optimizer]) -> dict[str, Any]:
    """Restore the modules and optimisers in place, and return the progress."""
    weights: dict[str, Tensor] = {}
    states: list[dict[int, dict[str, Tensor]]] = [defaultdict(dict) for _ in optimizers]
    for key, tensor in load_file(path).items():
        match key.split("/"):
            case ["modules", name]:
                weights[name] = tensor
            case [index, parameter, name]:
                states[int(index)][int(parameter)][name] = tensor
    modules.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["progress"])
