"""How templates enter the geometry network.

A template is described by its residues and coordinates alone, never by its aligner's scores, so that the network treats
a hit of any search and a user's file alike. It judges a template by its agreement with the other evidence.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.nn.trunk import create_zero_linear
from foldline.training.second_geometry.blocks import SequenceConvolution, normalize_channels
from foldline.training.second_geometry.inputs import NetworkInputs
from foldline.training.second_geometry.tensor_geometry import compute_pair_maps, compute_torsion_angles

_DISTANCE_CENTRE_COUNT, _FEATURE_WIDTH, _KEY_WIDTH, _RESIDUE_WIDTH = 26, 40, 24, 64


class EmbeddedTemplates(NamedTuple):
    """A batch's T templates."""

    features: Tensor  # (B, T, L, L, _FEATURE_WIDTH): distances and orientations; the last two are the masks below
    keys: Tensor  # (B, T, L, L, _KEY_WIDTH)
    is_aligned: Tensor  # (B, T, L, L)
    is_near: Tensor  # (B, T, L, L): aligned, and within 20 Å
    preferences: Tensor  # (B, T, L) attention logits from the sequences


class TemplateEmbedding(nn.Module):
    """Embeds each template's residues and pairs."""

    def __init__(self, single_width: int) -> None:
        super().__init__()
        self.residue_table = nn.Embedding(21, _RESIDUE_WIDTH)
        self.scalar_table = nn.Linear(8, _RESIDUE_WIDTH)
        self.query_residue = nn.Linear(single_width, _RESIDUE_WIDTH, bias=False)
        self.convolutions = nn.ModuleList(SequenceConvolution(_RESIDUE_WIDTH, 0) for _ in range(2))
        self.chain_summary = create_zero_linear(_RESIDUE_WIDTH, _RESIDUE_WIDTH)
        self.residue_output = nn.Linear(_RESIDUE_WIDTH, 2 * _KEY_WIDTH + 8)
        self.single_output = create_zero_linear(_RESIDUE_WIDTH, single_width)
        self.key_table = nn.Linear(_FEATURE_WIDTH, _KEY_WIDTH, bias=False)
        nn.init.normal_(self.residue_table.weight, std=0.5)

    def forward(self, inputs: NetworkInputs, single: Tensor) -> tuple[Tensor, EmbeddedTemplates]:
        """Return the (B, L, channels) `single` with the templates' residues added, and the embedded templates."""
        backbones, groups = inputs.template_backbones.transpose(1, 2), inputs.template_groups.mT
        is_aligned, residues = groups > 0, inputs.template_residues.mT
        is_identical, count = is_aligned & (residues == inputs.residues[:, None]), is_aligned.sum(2, keepdim=True) + 1
        angles, is_defined = (values[..., :2] for values in compute_torsion_angles(backbones))
        identity, coverage = is_identical.sum(2, keepdim=True) / count, count / inputs.mask.sum(1)[:, None, None]
        scalars = torch.stack(
            torch.broadcast_tensors(2.0 * is_identical, 6 * identity - 1, coverage, count.log() - 4), -1
        )
        state = self.scalar_table(torch.cat([scalars, angles.cos() * is_defined, angles.sin() * is_defined], -1))
        state = state + self.residue_table(residues) + self.query_residue(single)[:, None]
        for convolution in self.convolutions:
            state = convolution(state, is_aligned)
        state = normalize_channels(state) * is_aligned[..., None]
        state = state + self.chain_summary(F.silu(state).sum(2, keepdim=True) / count[..., None])
        row, column, extra = self.residue_output(state).split([_KEY_WIDTH, _KEY_WIDTH, 8], -1)
        preferences = extra.float().mean(-1) * 2
        weights = F.pad(preferences.masked_fill(~is_aligned, -1e4), (0, 0, 1, 0)).softmax(1)[:, 1:]
        single = single + self.single_output((state * weights[..., None]).sum(1))

        distance, omega, theta, phi = compute_pair_maps(backbones)
        is_pair_aligned = (groups[..., None] == groups[..., None, :]) & is_aligned[..., None] & (distance > 0.01)
        is_near = is_pair_aligned & (distance < 20)
        centres = 3.2 + 0.8 * torch.arange(_DISTANCE_CENTRE_COUNT, device=distance.device)
        orientations = torch.stack([omega, theta, theta.mT, phi, phi.mT], -1)
        parts = [
            torch.exp(-((distance.clamp(max=23.2)[..., None] - centres) / 0.9).square()),
            torch.cat([orientations.cos(), orientations.sin()], -1) * 0.5 * is_near[..., None],
            torch.stack([distance.clamp(max=60) / 30, 8 / (distance + 4), is_near.float(), torch.ones_like(phi)], -1),
        ]
        features = (torch.cat(parts, -1) * is_pair_aligned[..., None]).to(row.dtype)
        keys = F.silu(4 * self.key_table(features) + row[:, :, :, None] + column[:, :, None])
        return single, EmbeddedTemplates(features, keys, is_pair_aligned, is_near, preferences)


class TemplateAttention(nn.Module):
    """Pools the templates pair by pair. An empty slot lets the network ignore all of them."""

    def __init__(self, pair_width: int) -> None:
        super().__init__()
        self.queries = nn.Linear(pair_width, 2 * _KEY_WIDTH)
        self.output = nn.Linear(_FEATURE_WIDTH + _KEY_WIDTH, pair_width, bias=False)

    def forward(self, pair: Tensor, templates: EmbeddedTemplates) -> tuple[Tensor, Tensor]:
        """Return the updated pair map, and each template's (B, T, L) share of each residue's attention."""
        pair_query, residue_query = self.queries(normalize_channels(pair))[:, None].float().chunk(2, -1)
        keys, near_count = templates.keys.float(), templates.is_near.sum(-1)
        agreement = ((keys * residue_query).sum(-1) * templates.is_near).sum(-1) / (near_count + 4)
        per_residue = templates.preferences + 0.5 * agreement
        logits = (keys * pair_query).sum(-1) * _KEY_WIDTH**-0.5 + per_residue[..., None] + per_residue[..., None, :]
        weights = logits.clamp(-30, 30).exp() * templates.is_aligned
        weights = weights / (1 + weights.sum(1, keepdim=True))
        pooled = [(values * weights[..., None]).sum(1).to(pair.dtype) for values in (templates.features, keys)]
        usage = (weights * templates.is_near).sum(-1) / near_count.amax(1, keepdim=True).clamp(min=1)
        return pair + 3 * self.output(torch.cat(pooled, -1)), usage
