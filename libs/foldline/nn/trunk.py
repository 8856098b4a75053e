"""The pair trunk, which makes a (L, L, channels) map of residue pairs self-consistent."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def create_zero_linear(input_width: int, output_width: int) -> nn.Linear:
    """Return a zero-initialised linear layer without bias, so that a residual block starts as the identity."""
    layer = nn.Linear(input_width, output_width, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def _normalize_channels(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


class TriangleMultiplication(nn.Module):
    """AlphaFold's triangle multiplication, which updates pair (i, j) from its edges to every third residue k."""

    def __init__(self, width: int, hidden_width: int, outgoing: bool) -> None:
        super().__init__()
        self.outgoing = outgoing
        self.edges = nn.Linear(width, 4 * hidden_width)
        self.gate = nn.Linear(width, width)
        self.out = create_zero_linear(hidden_width, width)

    def forward(self, pair: Tensor) -> Tensor:
        """Return (L, L, width) `pair` plus its update."""
        length = len(pair)
        x = _normalize_channels(pair).flatten(0, 1)
        # Multiplying from the left yields channels first, as the batched product needs, with no copy.
        edges = F.glu(self.edges.weight @ x.T + self.edges.bias[:, None], dim=0)
        left, right = edges.view(2, -1, length, length)
        paths = (left @ right.mT if self.outgoing else left.mT @ right).flatten(1)
        paths = paths * torch.rsqrt(paths.square().mean(0) + 1e-2)
        return pair + (self.out(paths.T) * self.gate(x).sigmoid()).view_as(pair)


class ResidualConvolution(nn.Module):
    """A residual block with one dilated 3 × 3 convolution."""

    def __init__(self, width: int, hidden_width: int, dilation: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, hidden_width, 3, padding=dilation, dilation=dilation)
        self.out = create_zero_linear(hidden_width, width)

    def forward(self, pair: Tensor) -> Tensor:
        """Return (L, L, width) `pair` plus its update."""
        hidden = self.conv(_normalize_channels(pair)[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0)
        return pair + self.out(F.silu(hidden))


class Trunk(nn.Module):
    """An hourglass network. Most blocks act on 2 × 2 patches of pairs, at a quarter of the cost."""

    def __init__(self, width: int, coarse_width: int, coarse_blocks: int) -> None:
        super().__init__()
        self.before = nn.Sequential(ResidualConvolution(width, width, 1))
        self.down = nn.Linear(4 * width, coarse_width)
        self.coarse = nn.Sequential()
        for block in range(coarse_blocks):
            self.coarse.append(TriangleMultiplication(coarse_width, 32, outgoing=block % 2 == 0))
            self.coarse.append(ResidualConvolution(coarse_width, 64, dilation=1 + block % 2))
        self.up = nn.Linear(coarse_width, 4 * width)
        self.after = nn.Sequential(
            TriangleMultiplication(width, 24, outgoing=True),
            ResidualConvolution(width, width, 2),
            TriangleMultiplication(width, 24, outgoing=False),
            ResidualConvolution(width, width, 1),
        )

    def forward(self, pair: Tensor, phase: int = 0) -> Tensor:
        """Return the updated (L, L, width) `pair`. `phase`, 0 or 1, is the offset of the patch grid."""
        length = len(pair)
        pair = self.before(pair)
        patch_count = (length + phase + 1) // 2
        padded = F.pad(_normalize_channels(pair), (0, 0) + (phase, 2 * patch_count - length - phase) * 2)
        coarse = self.coarse(self.down(padded.view(patch_count, 2, patch_count, -1).transpose(1, 2).flatten(2)))
        fine = (
            self.up(_normalize_channels(coarse))
            .view(patch_count, patch_count, 2, -1)
            .transpose(1, 2)
            .reshape(2 * patch_count, 2 * patch_count, -1)
        )
        return _normalize_channels(self.after(pair + fine[phase : phase + length, phase : phase + length]))
