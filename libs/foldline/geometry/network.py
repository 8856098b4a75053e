"""The geometry network: inputs are summed into a pair map, the trunk works on it, and heads read it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.core.bins import ANGLES, AXES, TORSION_BINS
from foldline.geometry.covariation import PAIR_WIDTH, PROFILE_WIDTH, PROPERTY_COUNT, Covariation
from foldline.geometry.evidence import GeometryInputs
from foldline.nn.harmonics import HARMONIC_COUNT, compute_harmonics
from foldline.nn.template_stack import MergedTemplates, TemplateStack
from foldline.nn.trunk import Trunk, create_zero_linear

_MAX_SEPARATION = 40
_BAND = (-4, -3, -2, -1, 0, 1, 2, 3, 4)  # the pairs that tell a residue's secondary structure


@dataclass(frozen=True, kw_only=True)
class GeometryArchitecture:
    """The geometry network's size."""

    attention_maps: int = 660
    attention_channels: int = 64
    embedding_width: int = 1280
    residue_width: int = 128
    pair_width: int = 48
    coarse_width: int = 80
    coarse_blocks: int = 8


def _create_convolution(width: int, dilation: int = 1) -> nn.Sequential:
    wide = nn.Conv1d(width, width, 5, padding=2 * dilation, dilation=dilation)
    return nn.Sequential(wide, nn.SiLU(), nn.Dropout(0.1), nn.Conv1d(width, width, 1))


def _apply_residual_blocks(blocks: nn.ModuleList, x: Tensor) -> Tensor:
    for block in blocks:
        x = x + block(F.layer_norm(x, x.shape[-1:]).T).T
    return F.layer_norm(x, x.shape[-1:])


class ResidueTrack(nn.Module):
    """Embeds each residue's amino acid, ESM-2 embedding and MSA column."""

    def __init__(self, embedding_width: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(embedding_width, width)
        self.identity = nn.Embedding(21, width)
        nn.init.normal_(self.identity.weight, std=0.3)
        self.blocks = nn.ModuleList(_create_convolution(width) for _ in range(2))
        self.profile = nn.Linear(PROFILE_WIDTH, width)
        self.profile_blocks = nn.ModuleList(_create_convolution(width, dilation) for dilation in (1, 2, 1))
        self.profile_out = create_zero_linear(width, width)

    def forward(self, inputs: GeometryInputs) -> Tensor:
        """Return (L, width) features."""
        x = self.identity(inputs.residues)
        if inputs.msa:
            x = x + self.profile_out(_apply_residual_blocks(self.profile_blocks, x + self.profile(inputs.msa.profile)))
        if inputs.language:
            x = x + self.embedding(F.dropout(inputs.language.embedding * 4, 0.25, self.training))
        return _apply_residual_blocks(self.blocks, x)


class PairInput(nn.Module):
    """Sums the evidence on each pair of residues."""

    def __init__(self, attention_channels: int, residue_width: int, width: int) -> None:
        super().__init__()
        self.attention = nn.Linear(attention_channels, 2 * width, bias=False)
        self.residues = nn.Linear(residue_width, 4 * width)
        self.separation = nn.Embedding(2 * _MAX_SEPARATION + 1, width)
        nn.init.normal_(self.separation.weight, std=0.3)
        self.separation_without_attention = nn.Embedding(2 * _MAX_SEPARATION + 1, width)
        nn.init.zeros_(self.separation_without_attention.weight)
        self.covariation = Covariation().requires_grad_(False)
        self.couplings = nn.Linear(PROPERTY_COUNT**2, 16, bias=False)
        self.scores = nn.Linear(PAIR_WIDTH - PROPERTY_COUNT**2, 32)
        self.columns = create_zero_linear(residue_width, 32)
        self.msa_out = create_zero_linear(32, width)

    def forward(self, inputs: GeometryInputs, single: Tensor) -> Tensor:
        """Return the (L, L, width) pair map, given the (L, residue_width) features `single`."""
        row, column, left, right = (0.7 * self.residues(single)).chunk(4, -1)
        positions = inputs.positions
        offsets = (positions - positions[:, None]).clamp(-_MAX_SEPARATION, _MAX_SEPARATION) + _MAX_SEPARATION
        pair = row[:, None] + column + left[:, None] * right + self.separation(offsets)
        if inputs.language:
            forward, backward = self.attention(inputs.language.attention).chunk(2, -1)
            pair = pair + forward + backward.transpose(0, 1)
        else:
            pair = pair + 3 * self.separation_without_attention(offsets)
        if inputs.msa:
            couplings, scores = self.covariation(inputs.msa).tensor_split([PROPERTY_COUNT**2], -1)
            columns = self.columns(single)
            hidden = self.scores(scores) + F.pad(self.couplings(couplings), (0, 16)) + columns[:, None] + columns
            pair = pair + 2 * self.msa_out(F.silu(hidden))
        # Attention near the diagonal is many times stronger than the rest; this bounds it and keeps its order.
        return pair * torch.rsqrt(1 + pair.square().mean(-1, keepdim=True) / 4)


class Decoder(nn.Module):
    """Maps a pair map, and any structures, to geometry. trRefine has one too."""

    def build_decoder(self, residue_width: int, pair_width: int, coarse_width: int, coarse_blocks: int) -> None:
        """Create the layers. A subclass calls this, and so fixes the parameter order that checkpoints rely on."""
        self.templates = TemplateStack(pair_width, residue_width)
        self.trunk = Trunk(pair_width, coarse_width, coarse_blocks)
        self.pair_heads = nn.ModuleDict(
            {
                name: nn.Linear(pair_width, AXES[name].count + 1 if name == "dist" else 2 * HARMONIC_COUNT)
                for name in AXES
            }
        )
        for name in ANGLES:
            basis = compute_harmonics(name, torch.tensor(AXES[name].centres, dtype=torch.float32)[:, None])
            self.register_buffer(f"{name}_basis", basis, persistent=False)
        self.torsion_hidden = nn.Linear(residue_width + len(_BAND) * pair_width, residue_width)
        self.torsion_head = nn.Linear(residue_width, TORSION_BINS**2 + 2)

    def decode_geometry(
        self, single: Tensor, pair: Tensor, merged: MergedTemplates | None, phase: int
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return the logits, with the `usage` of any structures, and the trunk's pair map.

        The angles' logits are conditional on contact, and so lack that bin.
        """
        pair = self.trunk(pair + merged.pair if merged else pair, phase)
        symmetric = pair + pair.transpose(0, 1)
        logits = {
            name: head(symmetric if name in ("dist", "omega") else pair) for name, head in self.pair_heads.items()
        }
        rows = torch.arange(len(pair), device=pair.device)[:, None]
        band = pair[rows, (rows + rows.new_tensor(_BAND)).clamp(0, len(pair) - 1)].flatten(1)
        hidden = F.silu(self.torsion_hidden(torch.cat([single, band], 1)))
        logits["torsions"], logits["cis"] = self.torsion_head(hidden).split([TORSION_BINS**2, 2], -1)

        if merged:
            for name, added in self.templates.compute_skip_logits(merged, pair, hidden).items():
                logits[name] = logits[name] + added
            logits["usage"] = merged.usage
        for name in ANGLES:
            logits[name] = logits[name] @ self.get_buffer(f"{name}_basis").T
        return logits, pair


class GeometryNetwork(Decoder):
    """The paper's two networks are this one, with templates and without: they share the trunk and heads."""

    projection: Tensor

    def __init__(self, architecture: GeometryArchitecture) -> None:
        super().__init__()
        self.architecture = size = architecture
        self.register_buffer("projection", torch.zeros(size.attention_maps, size.attention_channels))
        self.residue_track = ResidueTrack(size.embedding_width, size.residue_width)
        self.pair_input = PairInput(size.attention_channels, size.residue_width, size.pair_width)
        self.build_decoder(size.residue_width, size.pair_width, size.coarse_width, size.coarse_blocks)

    def forward(self, inputs: GeometryInputs, phase: int = 0) -> dict[str, Tensor]:
        """Return the logits of each geometry. `phase`, 0 or 1, is where the trunk's patches start."""
        single = self.residue_track(inputs)
        pair = self.pair_input(inputs, single)
        merged = self.templates(inputs.templates, pair) if inputs.templates else None
        return self.decode_geometry(single, pair, merged, phase)[0]
