"""The evidence on a chain, and the network's inputs for a crop of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldline.core.msa import Msa
from foldline.core.sequence import encode_sequence
from foldline.core.template import Template
from foldline.geometry.covariation import MsaFeatures, compute_msa_features
from foldline.nn.template_stack import TemplateFeatures, compute_template_features


@dataclass(frozen=True)
class LanguageFeatures:
    """What the geometry network reads of ESM-2."""

    embedding: Tensor  # (L, 1280)
    attention: Tensor  # (L, L, channels)


@dataclass(frozen=True, kw_only=True)
class GeometryInputs:
    """The network's inputs for L residues."""

    residues: Tensor  # (L,) indices of amino acids
    positions: Tensor  # (L,) in the whole sequence, of which this may be a crop
    language: LanguageFeatures | None
    msa: MsaFeatures | None
    templates: TemplateFeatures | None


@dataclass(frozen=True)
class Evidence:
    """Everything that is known of a whole chain."""

    sequence: str
    language: LanguageFeatures | None = None
    msa: Msa | None = None
    templates: Sequence[Template] = ()

    def build_inputs(self, rows: NDArray[np.int64], device: torch.device) -> GeometryInputs:
        """Return the inputs for the residues with the indices `rows`."""
        language = msa = templates = None
        if self.language:
            embedding, attention = self.language.embedding, self.language.attention
            language = LanguageFeatures(embedding[rows].to(device), attention[rows[:, None], rows].to(device))
        if self.msa:
            msa = compute_msa_features(Msa(self.msa.residues[:, rows], self.msa.insertions[:, rows]), device)
        if self.templates:
            templates = compute_template_features(list(self.templates), self.sequence, rows, device)
        return GeometryInputs(
            residues=torch.tensor(encode_sequence(self.sequence), device=device)[rows],
            positions=torch.from_numpy(rows).to(device),
            language=language,
            msa=msa if msa and len(msa.weights) > 1 else None,
            templates=templates,
        )
