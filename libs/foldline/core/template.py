"""A known structure, aligned to the target."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.structure.backbone import Floats, has_frame

MAX_TEMPLATES = 25
MIN_MATCHED_RESIDUES = 10
_MIN_NEW_RESIDUES, _TEMPLATES_PER_DOMAIN = 30, 3
SIMILARITY_EDGES = (-1.5, -0.5, 0.5, 1.5)  # bits per column; the edges of HHsearch's five classes


@dataclass(frozen=True, kw_only=True)
class Template:
    """An aligned structure. Every array has one row per residue of the target."""

    name: str
    pvalue: float  # of an equally good alignment to an unrelated chain
    sequence: str  # '-' where nothing is matched
    backbone: Floats  # (L, 4, 3) in Å; NaN where nothing is matched
    similarity: NDArray[np.uint8]  # hhsearch's classes of column score, from 0 to 4
    confidence: NDArray[np.uint8]  # in the match, from 0 to 9

    @classmethod
    def from_matches(
        cls, name: str, pvalue: float, length: int, sequence: str, backbone: Floats, matches: NDArray[np.int64]
    ) -> Self:
        """Return the template of a chain with `sequence` and (n, 4, 3) `backbone`, for a target of `length` residues.

        Each row of `matches` is a target index, a chain index, a similarity class and a confidence.
        """
        matches = matches[has_frame(backbone[matches[:, 1]])]
        target_indices, chain_indices = matches[:, 0], matches[:, 1]
        letters, aligned_backbone = np.full(length, "-"), np.full((length, 4, 3), np.nan, np.float32)
        scores = np.zeros((2, length), np.uint8)
        letters[target_indices], aligned_backbone[target_indices] = (
            np.array(list(sequence))[chain_indices],
            backbone[chain_indices],
        )
        scores[:, target_indices] = matches[:, 2:].T
        return cls(
            name=name,
            pvalue=pvalue,
            sequence="".join(letters),
            backbone=aligned_backbone,
            similarity=scores[0],
            confidence=scores[1],
        )

    @property
    def matched(self) -> NDArray[np.bool_]:
        """Return the (L,) mask of target residues that have coordinates."""
        return np.isfinite(self.backbone[:, 0, 0])

    def compute_identity(self, target: str) -> float:
        """Return the fraction of matched residues that are identical in the `target` sequence."""
        return sum(a == b for a, b in zip(self.sequence, target, strict=True)) / max(int(self.matched.sum()), 1)


def select_covering_templates(candidates: Iterable[Template], best_count: int) -> list[Template]:
    """Return the first `best_count` of `candidates`, and later ones that cover a domain that few earlier ones do."""
    selected, cover_counts = list[Template](), np.zeros(1, np.int64)
    for template in candidates:
        new_residue_count = (template.matched & (cover_counts < _TEMPLATES_PER_DOMAIN)).sum()
        if len(selected) < best_count or (new_residue_count >= _MIN_NEW_RESIDUES and template.pvalue < 1e-6):
            selected.append(template)
            cover_counts = cover_counts + template.matched
        if len(selected) == MAX_TEMPLATES:
            break
    return selected


def select_complementary_templates(given: Iterable[Template], candidates: Iterable[Template]) -> list[Template]:
    """Return the `candidates` that cover a region which no `given` template does."""
    is_covered = np.any([template.matched for template in given], 0)
    return [
        template
        for template in candidates
        if not is_covered.any() or (template.matched & ~is_covered).sum() >= _MIN_NEW_RESIDUES
    ]
