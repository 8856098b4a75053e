"""A Fourier basis over an angle, so that adjacent bins share parameters."""

import torch
from torch import Tensor

HARMONIC_COUNT = 5


def compute_harmonics(name: str, angles: Tensor) -> Tensor:
    """Return (n, 2 × HARMONIC_COUNT) basis values of (n, 1) `angles` in radians.

    If `name` is "phi", the angle spans [0, π] and uses cosines only. The others are periodic.
    """
    if name == "phi":
        return torch.cos(angles * torch.arange(1, 2 * HARMONIC_COUNT + 1))
    multiples = angles * torch.arange(1, HARMONIC_COUNT + 1)
    return torch.cat([multiples.cos(), multiples.sin()], 1)
