"""Serialization of a network as safetensors, with its architecture in the header."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import nn

from foldline.core.files import write_atomically


def save_network(network: Any, path: Path) -> None:
    """Write the weights and the `architecture` dataclass of `network` to `path`, atomically."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    write_atomically(path, save(tensors, {"architecture": json.dumps(asdict(network.architecture))}))


def load_network[Network: nn.Module](
    path: Path, network_class: Callable[[Any], Network], architecture_class: type
) -> Network:
    """Return the network stored at `path`, on the CPU and in evaluation mode."""
    with safe_open(path, "pt") as file:
        network = network_class(architecture_class(**json.loads(file.metadata()["architecture"])))
    network.load_state_dict(load_file(path))
    return network.eval()
