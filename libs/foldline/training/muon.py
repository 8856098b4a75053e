"""Muon (Jordan et al., 2024): momentum, orthogonalised. It reaches a given loss in far fewer steps than Adam.

PyTorch's own takes no convolution kernels, and iterates in bfloat16 even on processors that emulate it.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Push the singular values of a stack of matrices toward one, by Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalize_matrices(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Updates are scaled to Adam's size, so the two share a learning rate."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, momentum: float = 0.95) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every parameter that has a gradient."""
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    by_shape[parameter.shape].append(parameter)
                    if "momentum" not in self.state[parameter]:
                        self.state[parameter]["momentum"] = torch.zeros_like(parameter)
            for shape, members in by_shape.items():
                gradients, averages = (
                    [member.grad for member in members],
                    [self.state[member]["momentum"] for member in members],
                )
                torch._foreach_lerp_(averages, gradients, 1 - group["momentum"])
                updates = orthogonalize_matrices(
                    torch.stack(gradients).lerp_(torch.stack(averages), group["momentum"]).flatten(2)
                )
                step_size = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
                torch._foreach_mul_(members, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(members, updates.contiguous().view(-1, *shape).unbind(), alpha=step_size)
