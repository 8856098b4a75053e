"""The template stack: a convolution on each template, then attention across templates for each residue pair.

The merged geometry enters the trunk, and also bypasses it through gates that the trunk controls. This skip connection
preserves the precision of a close template's distances.
"""

from dataclasses import dataclass
from math import pi

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.core.bins import ANGLES, AXES, TORSION_AXIS, BinAxis
from foldline.core.template import Template
from foldline.nn.harmonics import HARMONIC_COUNT, compute_harmonics
from foldline.nn.trunk import create_zero_linear
from foldline.structure.backbone import Floats, compute_pair_geometry, compute_torsions

_FINE_AXES = {
    "dist": BinAxis(0, 28, 280),
    "omega": BinAxis(-pi, pi, 180),
    "theta": BinAxis(-pi, pi, 180),
    "phi": BinAxis(0, pi, 90),
}
_KERNEL_WIDTHS = (0.4, 1.0, 2.5)  # Å
_SCORE_COUNT = 8
_WIDTH = 16
_GATE_GAIN = 4  # gates start at zero, and must reach about ten


@dataclass(frozen=True)
class TemplateFeatures:
    """The input tensors for T templates over L residues."""

    bins: dict[str, Tensor]  # (L, L, T) fine bins from 1; 0 where unmatched and, for angles, beyond 20 Å
    scores: Tensor  # (T, L, _SCORES)
    torsions: Tensor  # (T, L, 2, 36): a von Mises kernel at each of phi and psi


def compute_template_features(
    templates: list[Template], sequence: str, rows: np.ndarray, device: torch.device
) -> TemplateFeatures:
    """Return the features of `templates` for the residue indices `rows` of `sequence`."""
    scores = []
    for template in templates:
        matched = template.matched
        columns = [
            np.array(list(template.sequence)) == np.array(list(sequence)),
            template.similarity / 2 - 1,
            template.confidence / 4.5 - 1,
            4 * template.compute_identity(sequence) - 1,
            np.arcsinh(-np.log10(max(template.pvalue, 1e-60)) - 4) / 2,
            template.confidence.sum() / max(int(matched.sum()), 1) / 2 - 3,
            np.log(matched.sum() + 1) - 4,
            matched.mean(),
        ]
        scores.append((np.stack(np.broadcast_arrays(*columns), 1) * matched[:, None])[rows])
    return compute_structure_features([template.backbone for template in templates], np.stack(scores), rows, device)


def compute_structure_features(
    backbones: list[Floats], scores: Floats, rows: np.ndarray, device: torch.device
) -> TemplateFeatures:
    """Return features of full-length (L, 4, 3) `backbones`, in Å, at the indices `rows`, with (T, rows, 8) `scores`."""
    bins: dict[str, list[np.ndarray]] = {name: [] for name in AXES}
    for maps in (compute_pair_geometry(backbone[rows]) for backbone in backbones):
        is_known = {"dist": np.isfinite(maps["dist"])} | dict.fromkeys(ANGLES, maps["dist"] < AXES["dist"].upper)
        for name, axis in _FINE_AXES.items():
            bins[name].append((axis.find_bins(maps[name]) + 1) * is_known[name])
    angles = np.stack([compute_torsions(backbone)[rows, :2] for backbone in backbones])
    torsion_kernels = np.nan_to_num(np.exp(8 * (np.cos(angles[..., None] - TORSION_AXIS.centres) - 1)))
    return TemplateFeatures(
        {name: torch.from_numpy(np.stack(values, -1)).to(device) for name, values in bins.items()},
        torch.from_numpy(scores).float().to(device),
        torch.from_numpy(torsion_kernels).float().to(device),
    )


def _build_bin_table(name: str) -> Tensor:
    """Return the similarity of each fine bin to each output of the heads."""
    centres = torch.tensor(_FINE_AXES[name].centres, dtype=torch.float32)[:, None]
    if name != "dist":
        return F.pad(compute_harmonics(name, centres), (0, 0, 1, 0))
    axis = AXES["dist"]
    offsets = torch.cat([(axis.upper + 0.5 - centres).clamp(min=0), centres - torch.tensor(axis.centres).float()], 1)
    return F.pad(
        torch.cat([torch.exp(-0.5 * (offsets / kernel_width) ** 2) for kernel_width in _KERNEL_WIDTHS], 1), (0, 0, 1, 0)
    )


@dataclass(frozen=True)
class MergedTemplates:
    """The attention-weighted summary of T templates."""

    pair: Tensor  # to add to the trunk's input
    geometry: dict[str, Tensor]
    torsions: Tensor  # (L, 36²)
    usage: Tensor  # (L, T): each template's fraction of each residue's attention


class TemplateStack(nn.Module):
    """The layers that embed templates and merge them by attention."""

    width = _WIDTH

    def __init__(self, pair_width: int, residue_width: int) -> None:
        super().__init__()
        for name in AXES:
            self.register_buffer(f"{name}_table", _build_bin_table(name), persistent=False)
        bins = AXES["dist"].count + 1
        self.distance = nn.Linear(bins, _WIDTH, bias=False)
        self.angles = nn.ModuleDict({name: nn.Linear(2 * HARMONIC_COUNT, _WIDTH, bias=False) for name in ANGLES})
        self.scores = nn.Sequential(
            nn.Conv1d(_SCORE_COUNT, 32, 7, padding=3), nn.SiLU(), nn.Conv1d(32, _WIDTH + 1, 5, padding=2)
        )
        self.conv = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1)
        self.query = nn.Linear(pair_width, _WIDTH)
        self.out = create_zero_linear(_WIDTH + bins + 6 * HARMONIC_COUNT + 1, pair_width)
        self.gate_head = create_zero_linear(pair_width + _WIDTH, len(_KERNEL_WIDTHS) + 6 * HARMONIC_COUNT)
        self.torsion_gate_head = create_zero_linear(residue_width, 1)

    def forward(
        self, templates: TemplateFeatures, pair: Tensor, extra_features: Tensor | None = None
    ) -> MergedTemplates:
        """Merge `templates` with queries from (L, L, channels) `pair`. `extra_features` is (T, L, L, width)."""
        length, bins = len(pair), {name: values.permute(2, 0, 1) for name, values in templates.bins.items()}
        middle_kernel = slice(AXES["dist"].count + 1, 2 * AXES["dist"].count + 2)
        scores, preference = self.scores(templates.scores.mT).mT.split([_WIDTH, 1], -1)
        hidden = F.embedding(bins["dist"], 3 * self.distance(self.get_buffer("dist_table")[:, middle_kernel]))
        for name, layer in self.angles.items():
            hidden = hidden + F.embedding(bins[name], 0.5 * layer(self.get_buffer(f"{name}_table")))
        hidden = hidden + scores[:, :, None] + scores[:, None]
        if extra_features is not None:
            hidden = hidden + extra_features
        hidden = hidden + F.silu(self.conv(hidden.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)

        logits = (hidden * self.query(pair)).sum(-1) / _WIDTH**0.5 + 2 * (preference + preference.mT)
        # The first slot is a null template, so that attention can ignore incorrect ones.
        logits = F.pad(logits.float().masked_fill(bins["dist"] == 0, -torch.inf), (0, 0, 0, 0, 1, 0))
        attention = logits.softmax(0)[1:]
        attention_weights = attention.flatten(1).T.contiguous()
        geometry = {
            name: F.embedding_bag(
                values.flatten(0, 1), self.get_buffer(f"{name}_table"), mode="sum", per_sample_weights=attention_weights
            ).view(length, length, -1)
            for name, values in templates.bins.items()
        }
        geometry["hidden"] = (hidden * attention[..., None]).sum(0)
        summary = [geometry["hidden"], geometry["dist"][..., middle_kernel], *(geometry[name] for name in ANGLES)]
        near = (bins["phi"] > 0).float()
        usage = ((attention * near).sum(-1) / near.sum(-1).amax(0).clamp(min=1)).T
        phi, psi = templates.torsions.unbind(2)
        return MergedTemplates(
            self.out(torch.cat([*summary, attention.sum(0)[..., None]], -1)),
            geometry,
            torch.einsum("lt,tla,tlb->lab", usage, phi, psi).flatten(1),
            usage,
        )

    def compute_skip_logits(self, merged: MergedTemplates, pair: Tensor, single: Tensor) -> dict[str, Tensor]:
        """Return the gated template terms to add to each head's logits: (L, L, channels), and (L, 36²) for torsions."""
        gates = _GATE_GAIN * self.gate_head(torch.cat([pair, merged.geometry["hidden"]], -1))
        distance_gates, *angles = gates.split([len(_KERNEL_WIDTHS), *[2 * HARMONIC_COUNT] * 3], -1)
        logits = {name: gate * merged.geometry[name] for name, gate in zip(ANGLES, angles, strict=True)}
        logits["dist"] = (
            merged.geometry["dist"].unflatten(-1, (len(_KERNEL_WIDTHS), -1)) * distance_gates[..., None]
        ).sum(-2)
        for name in ("dist", "omega"):
            logits[name] = (logits[name] + logits[name].transpose(0, 1)) / 2
        return logits | {"torsions": _GATE_GAIN * self.torsion_gate_head(single) * merged.torsions}
