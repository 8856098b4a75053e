"""The architecture of both disorder networks: dilated convolutions at two resolutions, over packed sequences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.core.sequence import AMINO_ACIDS, BYTE_CODES

STATE_WIDTH = 1280  # of one ESM-2 layer
UNKNOWN_CODE = len(AMINO_ACIDS)
_SMOOTHING_RADIUS = 12  # residues
_CODES = np.array(BYTE_CODES)


@dataclass(frozen=True, kw_only=True)
class DisorderArchitecture:
    """Sizes of a `DisorderNetwork`. Strides are in residues, and dilations in positions of their own level."""

    layers: Sequence[int] = ()  # of ESM-2, from 1; with none, the network reads residue codes
    component_count: int = 0  # principal components of those layers
    embedding_width: int
    fine_stride: int
    fine_width: int
    fine_dilations: Sequence[int]
    coarse_stride: int
    coarse_width: int
    coarse_dilations: Sequence[int]
    output_count: int
    input_noise: float  # in training: the standard deviation added to components, or the largest share of masked codes
    dropout: float

    @property
    def gap_length(self) -> int:
        """Return the number of masked residues that no convolution or smoothing reaches across."""
        return self.coarse_stride * max([*self.coarse_dilations, -(-_SMOOTHING_RADIUS // self.coarse_stride)])


def encode_residues(sequence: str) -> NDArray[np.int64]:
    """Return each residue's index in `AMINO_ACIDS`, or `UNKNOWN_CODE`."""
    return _CODES[np.frombuffer(sequence.encode("ascii"), np.uint8)]


def pack_sequences(lengths: Sequence[int], architecture: DisorderArchitecture) -> NDArray[np.int64]:
    """Return the (T,) layout of sequences separated by gaps: each residue's index in their concatenation, or -1.

    Every sequence starts at a multiple of the coarse stride, so its result does not depend on the other sequences.
    """
    counts, stride = np.array(lengths), architecture.coarse_stride
    padding = -counts % stride + architecture.gap_length
    indices = np.arange(counts.sum())
    layout = np.full(counts.sum() + padding.sum(), -1)
    layout[indices + np.repeat(padding.cumsum() - padding, counts)] = indices
    return layout


def smooth_values(values: Tensor, mask: Tensor, sigma: float) -> Tensor:
    """Return the Gaussian mean along each row of (N, T) `values`, over the positions where (T,) `mask` is true."""
    offsets = torch.arange(-_SMOOTHING_RADIUS, _SMOOTHING_RADIUS + 1, device=values.device)
    kernel = (offsets / sigma).square().mul(-0.5).exp()
    padded = F.pad(torch.cat([values * mask, mask[None].float()]), (_SMOOTHING_RADIUS, _SMOOTHING_RADIUS))
    sums = padded.unfold(1, len(kernel), 1) @ kernel
    return sums[:-1] / sums[-1].clamp(min=1e-6)


class _ResidualConvolution(nn.Module):
    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation, self.linear, self.dropout = dilation, nn.Linear(3 * width, width), nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        step = self.dilation
        padded = F.pad(self.dropout(F.silu(x)), (0, 0, step, step))
        taps = torch.cat([padded[:, : -2 * step], padded[:, step:-step], padded[:, 2 * step :]], 2)
        return x.addcmul(self.linear(taps), mask)


class DisorderNetwork(nn.Module):
    """Predicts several per-residue logits, whose smoothed weighted sum is the log odds of disorder."""

    state_mean: Tensor
    state_components: Tensor
    sequence_weight: Tensor  # of the sequence network's log odds, which are added to those of a network on ESM-2
    output_weights: Tensor
    output_bias: Tensor
    smoothing_sigma: Tensor  # residues
    threshold: Tensor  # of the probability

    def __init__(self, architecture: DisorderArchitecture) -> None:
        super().__init__()
        self.architecture = size = architecture
        self.embedding: nn.Module
        if state_width := len(size.layers) * STATE_WIDTH:
            self.register_buffer("state_mean", torch.zeros(state_width))
            self.register_buffer("state_components", torch.zeros(state_width, size.component_count))
            self.register_buffer("sequence_weight", torch.tensor(0.0))
            self.embedding = nn.Linear(size.component_count, size.embedding_width)
        else:
            self.embedding = nn.Embedding(UNKNOWN_CODE + 1, size.embedding_width)
        patch_width = size.coarse_stride // size.fine_stride * size.fine_width
        self.input_projection = nn.Linear(size.fine_stride * size.embedding_width, size.fine_width)
        self.fine_blocks = nn.ModuleList(
            _ResidualConvolution(size.fine_width, dilation, size.dropout) for dilation in size.fine_dilations
        )
        self.downsample = nn.Linear(patch_width, size.coarse_width)
        self.coarse_blocks = nn.ModuleList(
            _ResidualConvolution(size.coarse_width, dilation, size.dropout) for dilation in size.coarse_dilations
        )
        self.upsample = nn.Linear(size.coarse_width, patch_width)
        self.output_block = _ResidualConvolution(size.fine_width, 1, size.dropout)
        self.output_projection = nn.Linear(size.fine_width, size.fine_stride * size.output_count)
        self.register_buffer("output_weights", torch.eye(size.output_count)[0].clone())
        self.register_buffer("output_bias", torch.tensor(0.0))
        self.register_buffer("smoothing_sigma", torch.tensor(1.0))
        self.register_buffer("threshold", torch.tensor(0.5))

    def project_states(self, states: Tensor) -> Tensor:
        """Return the (N, components) principal components of ESM-2's (N, layers, 1280) `states`."""
        return (states.flatten(1) - self.state_mean) @ self.state_components

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Return (B, T, outputs) logits for (B, T) codes or (B, T, F) components. `mask` is false in gaps."""
        size, (batch_size, length) = self.architecture, mask.shape
        x = self.embedding(self._add_noise(inputs) if self.training else inputs) * mask[..., None]
        fine_mask = mask.view(batch_size, -1, size.fine_stride).any(2, keepdim=True).to(x.dtype)
        coarse_mask = mask.view(batch_size, -1, size.coarse_stride).any(2, keepdim=True).to(x.dtype)
        x = self.input_projection(x.view(batch_size, length // size.fine_stride, -1)) * fine_mask
        for block in self.fine_blocks:
            x = block(x, fine_mask)
        coarse = self.downsample(F.silu(x).view(batch_size, length // size.coarse_stride, -1)) * coarse_mask
        for block in self.coarse_blocks:
            coarse = block(coarse, coarse_mask)
        x = self.output_block(x.addcmul(self.upsample(F.silu(coarse)).view_as(x), fine_mask), fine_mask)
        return self.output_projection(F.silu(x)).view(batch_size, length, -1)

    def _add_noise(self, inputs: Tensor) -> Tensor:
        """Each row gets its own noise level, from 0 up, so that clean input is within the training distribution."""
        levels = self.architecture.input_noise * torch.rand(len(inputs), 1, device=inputs.device)
        if self.architecture.layers:
            return inputs.addcmul(torch.randn_like(inputs), levels[..., None].to(inputs.dtype))
        return inputs.masked_fill(torch.rand(inputs.shape, device=inputs.device) < levels, UNKNOWN_CODE)

    def compute_logits(self, inputs: Tensor, lengths: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Return the packed (T, outputs) logits and (T,) mask for the concatenated `inputs` of several sequences."""
        layout = torch.from_numpy(pack_sequences(lengths, self.architecture)).to(inputs.device)
        mask = layout >= 0
        return self(inputs.index_select(0, layout.clamp(min=0))[None], mask[None])[0].float(), mask

    def compute_log_odds(self, logits: Tensor, mask: Tensor) -> Tensor:
        """Return each residue's log odds of disorder, shape (N,), from the result of `compute_logits`."""
        combined = logits @ self.output_weights + self.output_bias
        return smooth_values(combined[None], mask, float(self.smoothing_sigma))[0].masked_select(mask)

    def predict_log_odds(self, inputs: Tensor, lengths: Sequence[int]) -> Tensor:
        """Return the (N,) log odds of disorder for the concatenated `inputs` of sequences that have `lengths`."""
        return self.compute_log_odds(*self.compute_logits(inputs, lengths))
