"""The geometry network's residual blocks. A pair map is (B, L, L, channels), and its mask is (B, L, L)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.nn.trunk import create_zero_linear


def normalize_channels(values: Tensor) -> Tensor:
    """Return `values` with zero mean and unit variance along the last axis, in the same type."""
    return F.layer_norm(values, values.shape[-1:]).to(values.dtype)


class TwoWayTriangleUpdate(nn.Module):
    """AlphaFold's outgoing and incoming triangle multiplications, which update pair (i, j) from every residue k."""

    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.edges, self.gate = nn.Linear(width, 8 * hidden_width), nn.Linear(width, width)
        self.output = create_zero_linear(2 * hidden_width, width)

    def forward(self, pair: Tensor, mask: Tensor) -> Tensor:
        """Return the updated pair map."""
        length, rows = pair.shape[1], normalize_channels(pair).flatten(0, 2)
        edges = self.edges.weight @ rows.T  # channels first, as the batched products need, without a copy
        edges = (F.glu(edges + self.edges.bias[:, None].to(edges.dtype), dim=0) * mask.flatten()).to(edges.dtype)
        out_left, out_right, in_left, in_right = edges.view(4, -1, length, length)
        paths = torch.cat([out_left @ out_right.mT, in_left.mT @ in_right]).view(-1, len(rows)).float()
        paths = paths * torch.rsqrt(paths.square().mean(0) + 1e-2)  # which makes the update independent of L
        return pair + (self.output(paths.T) * self.gate(rows).sigmoid()).view_as(pair)


class PairConvolution(nn.Module):
    """A 3 × 3 convolution over neighbouring pairs."""

    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, hidden_width, 3, padding=1, bias=False)
        self.output = create_zero_linear(hidden_width, width)

    def forward(self, pair: Tensor, mask: Tensor) -> Tensor:
        """Return the updated pair map."""
        hidden = self.convolution((normalize_channels(pair) * mask[..., None]).permute(0, 3, 1, 2))
        return pair + self.output(F.silu(hidden.permute(0, 2, 3, 1)))


class PairBlock(nn.Module):
    """A block at the resolution of single residue pairs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.triangle, self.convolution = (
            TwoWayTriangleUpdate(width, width // 4),
            PairConvolution(width, 2 * width // 3),
        )

    def forward(self, pair: Tensor, mask: Tensor) -> Tensor:
        """Return the updated pair map."""
        return self.convolution(self.triangle(pair, mask), mask)


class PatchBlock(nn.Module):
    """A block on patches of 2 × 2 pairs, where packing is decided at a quarter of the cost."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local, self.triangle = PairBlock(width), TwoWayTriangleUpdate(width, width // 4)
        self.expansion, self.output = nn.Linear(width, 4 * width, bias=False), create_zero_linear(2 * width, width)

    def forward(self, patches: Tensor, mask: Tensor) -> Tensor:
        """Return the updated (B, L / 2, L / 2, channels) map."""
        patches = self.triangle(self.local(patches, mask), mask)
        value, gate = self.expansion(normalize_channels(patches)).chunk(2, -1)
        return patches + self.output(value * F.silu(gate))


class PatchPooling(nn.Module):
    """Converts pairs to patches."""

    def __init__(self, pair_width: int, patch_width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(4 * pair_width, patch_width)

    def forward(self, pair: Tensor, mask: Tensor) -> Tensor:
        """Return the (B, L / 2, L / 2, patch_width) map."""
        size, masked = pair.shape[1] // 2, normalize_channels(pair) * mask[..., None]
        return self.linear(masked.reshape(len(pair), size, 2, size, -1).transpose(2, 3).flatten(3))


class PatchUnpooling(nn.Module):
    """Adds patches back to pairs."""

    def __init__(self, pair_width: int, patch_width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(patch_width, 4 * pair_width)

    def forward(self, pair: Tensor, patches: Tensor) -> Tensor:
        """Return the updated pair map."""
        update = self.linear(normalize_channels(patches)).unflatten(-1, (2, -1)).transpose(2, 3)
        return pair + 3 * update.reshape(pair.shape)


class SequenceConvolution(nn.Module):
    """A residual convolution along the sequence, written as a linear layer so that it takes any leading axes."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.convolution, self.output = nn.Linear(3 * width, width), create_zero_linear(width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, single: Tensor, mask: Tensor) -> Tensor:
        """Return the updated (..., L, channels) features; `mask` is (..., L)."""
        padded = F.pad(normalize_channels(single) * mask[..., None], (0, 0, 1, 1))
        window = torch.cat([padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :]], -1)
        return single + self.output(self.dropout(F.silu(self.convolution(window))))
