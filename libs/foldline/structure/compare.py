"""Scores of a model against a native, from their CA atoms."""

from dataclasses import dataclass

import numpy as np

from foldline.structure.backbone import Floats, compute_distances
from foldline.structure.superpose import search_superpositions

LDDT_RADIUS = 15.0
LDDT_TOLERANCES = (0.5, 1.0, 2.0, 4.0)

_MAX_BLOCK_CELL_COUNT = 2**18


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The scores of one model."""

    gdt_ts: float  # 0 to 100
    gdt_ha: float
    tm_score: float  # 0 to 1
    lddt: float
    rmsd: float  # Å, over the residues in common
    common_residues: int


def _sum_lddt_scores(model: Floats, native: Floats) -> tuple[Floats, Floats]:
    """Return each residue's (L,) sum of pair scores and (L,) pair count. Rows are processed in blocks of fixed size."""
    score_sums, pair_counts = np.empty(len(native)), np.empty(len(native))
    block_size = max(_MAX_BLOCK_CELL_COUNT // max(len(native), 1), 1)
    for start in range(0, len(native), block_size):
        rows = slice(start, start + block_size)
        native_distances = compute_distances(native[rows], native)
        is_scored = native_distances < LDDT_RADIUS
        np.fill_diagonal(is_scored[:, rows], False)
        errors = np.abs(compute_distances(model[rows], model) - native_distances)
        score_sums[rows] = sum(((errors < tolerance) & is_scored).sum(1) for tolerance in LDDT_TOLERANCES)
        pair_counts[rows] = is_scored.sum(1)
    return score_sums / len(LDDT_TOLERANCES), pair_counts


def compute_residue_lddt(model: Floats, native: Floats) -> Floats:
    """Return the (L,) lDDT, from 0 to 1, of (L, 3) CA coordinates in Å; NaN where the native has no atom."""
    score_sums, pair_counts = _sum_lddt_scores(model, native)
    return score_sums / np.where(pair_counts > 0, pair_counts, np.nan)


def compute_mutual_lddt(first: Floats, second: Floats) -> float:
    """Return the lDDT between two (L, 3) CA traces, from 0 to 1, averaged over both choices of reference."""
    return float(np.nanmean([compute_residue_lddt(first, second), compute_residue_lddt(second, first)]))


def compare_coordinates(model: Floats, native: Floats) -> Comparison:
    """Score (L, 3) CA coordinates in Å, NaN for an absent residue. Scores are normalized by the native's length."""
    is_resolved = np.isfinite(native).all(1)
    common = is_resolved & np.isfinite(model).all(1)
    length = int(is_resolved.sum())
    d0 = max(1.24 * np.cbrt(length - 15) - 1.8, 0.5)
    counts, tm_sum, rmsd = search_superpositions(model[common], native[common], d0)
    score_sums, pair_counts = _sum_lddt_scores(model, native)
    return Comparison(
        gdt_ts=float(100 * counts[1:].mean() / length),
        gdt_ha=float(100 * counts[:-1].mean() / length),
        tm_score=tm_sum / length,
        lddt=float(score_sums.sum()) / max(float(pair_counts.sum()), 1),
        rmsd=rmsd,
        common_residues=int(common.sum()),
    )


def compile_comparison() -> None:
    """Compile the superposition kernels into Numba's cache."""
    compare_coordinates(np.eye(3), np.eye(3))
