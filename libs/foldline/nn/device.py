"""The device that the networks run on, and their precision."""

import logging
import os
from functools import cache

import torch

from foldline.errors import InputError, SetupError

_DEVICE_SETTINGS = ("auto", "cpu", "cuda")


@cache
def _probe_cuda() -> str | None:
    """Run one kernel and return the error, if any. `is_available` is true on GPUs that the build cannot use."""
    try:
        torch.ones(1, device="cuda").add_(1).item()
    except (RuntimeError, AssertionError) as error:  # a CPU build of PyTorch raises AssertionError
        cause = f"{str(error).strip().splitlines()[0]} (CUDA 13 needs driver 580, and a Turing or later GPU)"
        logging.getLogger(__name__).warning("no usable GPU: %s", cause)
        return cause
    logging.getLogger(__name__).info("the networks run on %s", torch.cuda.get_device_name())
    return None


def select_device() -> torch.device:
    """Return the device that FOLDLINE_DEVICE names: `cpu`, `cuda`, or by default `auto`, a GPU if one works."""
    setting = os.environ.get("FOLDLINE_DEVICE") or "auto"
    if setting not in _DEVICE_SETTINGS:
        raise InputError(f"FOLDLINE_DEVICE: expected auto, cpu or cuda, got {setting!r}")
    if setting == "cpu" or (setting == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if (cause := _probe_cuda()) and setting == "cuda":
        raise SetupError(f"FOLDLINE_DEVICE is cuda, but no GPU works: {cause}")
    return torch.device("cpu" if cause else "cuda")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has bfloat16 instructions. Emulating them is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context that runs matrix products in bfloat16 where `device` has it."""
    # A cache of cast weights cannot be captured in a CUDA graph.
    return torch.autocast(device.type, torch.bfloat16, has_fast_bfloat16(device), cache_enabled=False)
