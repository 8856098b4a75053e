"""The second geometry network: batched, with several chains, recycling and templates from any aligner."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.core.bins import AXES, TORSION_BINS
from foldline.geometry.covariation import PAIR_WIDTH, PROFILE_WIDTH, PROPERTY_COUNT, Covariation, MsaFeatures
from foldline.nn.language_model import HEAD_COUNT, LAYER_COUNT, WIDTH
from foldline.nn.trunk import create_zero_linear
from foldline.training.second_geometry.blocks import (
    PairBlock,
    PatchBlock,
    PatchPooling,
    PatchUnpooling,
    SequenceConvolution,
    normalize_channels,
)
from foldline.training.second_geometry.inputs import NetworkInputs
from foldline.training.second_geometry.template_attention import TemplateAttention, TemplateEmbedding

_MAX_SEPARATION, _RELATION_COUNT = 40, 88  # 81 separations, three relations between chains, and padding
_BAND_RADIUS = 4  # the pairs within this separation tell a residue's secondary structure
_MSA_WIDTH, _COMPONENT_COUNT, COUPLING_WIDTH = 32, 16, 24


@dataclass(frozen=True, kw_only=True)
class SecondGeometryArchitecture:
    """The network's size, and which of ESM-2's layers it reads."""

    hidden_layers: tuple[int, ...] = (20, 28, LAYER_COUNT)
    single_width: int = 256
    pair_width: int = 96
    patch_width: int = 192
    patch_block_count: int = 8
    output_block_count: int = 3


class Representation(NamedTuple):
    """The result of one pass."""

    single: Tensor  # (B, L, single_width)
    pair: Tensor  # (B, L, L, pair_width), not normalized
    template_usage: Tensor  # (B, T, L)


class CouplingFeatures(nn.Module):
    """The first network's covariation features and their projection, which stay fixed."""

    def __init__(self) -> None:
        super().__init__()
        self.covariation, self.projection = Covariation(), nn.Linear(PROPERTY_COUNT**2, _COMPONENT_COUNT, bias=False)
        self.requires_grad_(False)

    def forward(self, msa: MsaFeatures) -> Tensor:
        """Return (L, L, COUPLING_WIDTH) features, of which the last is 1."""
        couplings, scores = (
            self.covariation(msa).nan_to_num(0).split([PROPERTY_COUNT**2, PAIR_WIDTH - PROPERTY_COUNT**2], -1)
        )
        features = torch.cat([self.projection(couplings), scores], -1)
        return F.pad(features, (0, COUPLING_WIDTH - features.shape[-1]), value=1)


class SingleEmbedding(nn.Module):
    """Embeds each residue's amino acid, hidden states and MSA column."""

    def __init__(self, layer_count: int, width: int) -> None:
        super().__init__()
        self.hidden_states, self.dropout = nn.Linear(layer_count * WIDTH, width), nn.Dropout(0.25)
        self.residue_table = nn.Embedding(21, width)
        self.profile_table = nn.Linear(PROFILE_WIDTH, width, bias=False)
        self.convolutions = nn.ModuleList(SequenceConvolution(width, 0.1) for _ in range(2))
        nn.init.normal_(self.residue_table.weight, std=0.3)

    def forward(self, inputs: NetworkInputs, hidden_states: Tensor) -> Tensor:
        """Return (B, L, width) features, from (B, L, layers, WIDTH) `hidden_states`."""
        single = self.hidden_states(self.dropout(hidden_states.flatten(2))) + self.residue_table(inputs.residues)
        single = single + 0.5 * self.profile_table(inputs.msa_profile)
        for convolution in self.convolutions:
            single = convolution(single, inputs.mask)
        return normalize_channels(single)


class PairEmbedding(nn.Module):
    """Sums the evidence on each pair of residues."""

    def __init__(self, single_width: int, width: int) -> None:
        super().__init__()
        self.attention = nn.Linear(width, 2 * width, bias=False)
        self.single = nn.Linear(single_width, 4 * width + _MSA_WIDTH)
        self.relation_table = nn.Linear(_RELATION_COUNT, width, bias=False)
        self.coupling_table = nn.Linear(COUPLING_WIDTH, _MSA_WIDTH)
        self.coupling_output = nn.Linear(_MSA_WIDTH, width, bias=False)
        self.recycled = create_zero_linear(width, width)
        nn.init.normal_(self.relation_table.weight, std=0.3)

    def forward(self, inputs: NetworkInputs, single: Tensor, attention: Tensor, recycled: Tensor) -> Tensor:
        """Return the first pair map, in the type of `attention`."""

        def compare_pairs(values: Tensor) -> Tensor:
            return values[:, None] == values[:, :, None]

        separation = (inputs.positions[:, None] - inputs.positions[:, :, None]).clamp(-_MAX_SEPARATION, _MAX_SEPARATION)
        copy_relation = compare_pairs(inputs.entity_indices) * (1 + compare_pairs(inputs.token_indices))
        relation = torch.where(compare_pairs(inputs.chain_indices), separation, _MAX_SEPARATION + 1 + copy_relation)
        one_hot = relation[..., None] + _MAX_SEPARATION == torch.arange(_RELATION_COUNT, device=single.device)

        row, column, left, right, msa_columns = (0.7 * self.single(single)).split(
            [attention.shape[-1]] * 4 + [_MSA_WIDTH], -1
        )
        forward, backward = self.attention(attention).chunk(2, -1)
        couplings = F.silu(self.coupling_table(inputs.msa_couplings) + msa_columns[:, :, None] + msa_columns[:, None])
        pair = row[:, :, None] + column[:, None] + left[:, :, None] * right[:, None]
        pair = pair + 3 * (forward + backward.transpose(1, 2)) + self.relation_table(one_hot.to(attention.dtype))
        pair = (
            pair + 2 * self.coupling_output(couplings * inputs.msa_couplings[..., -1:]) + self.recycled(recycled)
        ).float()
        # Attention near the diagonal is many times stronger than the rest; this bounds it and keeps its order.
        return (pair * torch.rsqrt(1 + pair.square().mean(-1, keepdim=True) / 4)).to(attention.dtype)


class OutputHeads(nn.Module):
    """Reads logits from a pass. Those of the angles are conditional on a distance under 20 Å."""

    def __init__(self, single_width: int, pair_width: int) -> None:
        super().__init__()
        # Each is padded to a multiple of eight outputs, which a GPU's matrix units need.
        self.symmetric_head, self.asymmetric_head = nn.Linear(pair_width, 80), nn.Linear(pair_width, 56)
        self.torsion_hidden = nn.Linear(single_width + (2 * _BAND_RADIUS + 1) * pair_width, 128)
        self.torsion_head = nn.Linear(128, TORSION_BINS**2 + 8)

    def forward(self, single: Tensor, pair: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Return (B, L, L, bins) logits of each geometry, and (B, L, bins) logits of `torsions` and `cis`."""
        pair, counts = normalize_channels(pair), {name: axis.count + (name == "dist") for name, axis in AXES.items()}
        logits = {}
        for names, values in (
            (("dist", "omega"), self.symmetric_head((pair + pair.transpose(1, 2)) / 2)),
            (("theta", "phi"), self.asymmetric_head(pair)),
        ):
            split = counts[names[0]]
            logits[names[0]], logits[names[1]] = values[..., :split], values[..., split : split + counts[names[1]]]
        rows = torch.arange(pair.shape[1], device=pair.device)[:, None]
        columns = rows + torch.arange(-_BAND_RADIUS, _BAND_RADIUS + 1, device=pair.device)
        clamped = columns.clamp(0, pair.shape[1] - 1)
        band = pair[:, rows, clamped] * (mask[:, clamped] & (columns == clamped))[..., None]
        per_residue = self.torsion_head(F.silu(self.torsion_hidden(torch.cat([single, band.flatten(2)], -1))))
        return logits | {"torsions": per_residue[..., : TORSION_BINS**2], "cis": per_residue[..., -2:]}


class SecondGeometryNetwork(nn.Module):
    """The paper's two networks are this one, with templates and without. It can read its own previous pass."""

    def __init__(self, architecture: SecondGeometryArchitecture) -> None:
        super().__init__()
        self.architecture = size = architecture
        self.projection = nn.Parameter(torch.randn(LAYER_COUNT * HEAD_COUNT, size.pair_width) * 0.02)
        self.couplings = CouplingFeatures()
        self.single_embedding = SingleEmbedding(len(size.hidden_layers), size.single_width)
        self.template_embedding = TemplateEmbedding(size.single_width)
        self.pair_embedding = PairEmbedding(size.single_width, size.pair_width)
        self.input_block = PairBlock(size.pair_width)
        self.template_attentions = nn.ModuleList(TemplateAttention(size.pair_width) for _ in range(2))
        self.pooling = PatchPooling(size.pair_width, size.patch_width)
        self.patch_blocks = nn.ModuleList(PatchBlock(size.patch_width) for _ in range(size.patch_block_count))
        self.unpooling = PatchUnpooling(size.pair_width, size.patch_width)
        self.output_blocks = nn.ModuleList(PairBlock(size.pair_width) for _ in range(size.output_block_count))
        self.heads = OutputHeads(size.single_width, size.pair_width)

    def forward(
        self, inputs: NetworkInputs, hidden_states: Tensor, attention: Tensor, recycled: Tensor
    ) -> Representation:
        """Run one pass.

        `attention` is ESM-2's maps times `projection`, (B, L, L, pair_width). `recycled` has that shape too, and is
        zero or the normalized pair map of a previous pass.
        """
        mask, patch_residues = inputs.mask[:, None] & inputs.mask[:, :, None], inputs.mask.unflatten(1, (-1, 2)).any(-1)
        patch_mask = patch_residues[:, None] & patch_residues[:, :, None]
        single, templates = self.template_embedding(inputs, self.single_embedding(inputs, hidden_states))
        pair = self.input_block(self.pair_embedding(inputs, single, attention, recycled), mask)
        pair, early_usage = self.template_attentions[0](pair, templates)
        patches = self.pooling(pair, mask)
        for block in self.patch_blocks:
            patches = block(patches, patch_mask)
        pair, late_usage = self.template_attentions[1](self.unpooling(pair, patches), templates)
        for block in self.output_blocks:
            pair = block(pair, mask)
        return Representation(single, pair, (early_usage + late_usage) / 2)
