"""The paper's six MSAs: searches at increasing E-value cutoffs, each seeded with the previous result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldline.core.alignment import Alignment
from foldline.core.msa import Msa

EVALUE_CUTOFFS = (1e-80, 1e-70, 1e-60, 1e-50, 1e-40, 1e-30, 1e-20, 1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-1)
RETAINED_CUTOFFS = (1e-80, 1e-40, 1e-10, 1e-3, 1e-1)
MAX_RELIABLE_EVALUE = 1e-3
_DEPTH_THRESHOLDS = ((0.75, 2000), (0.5, 5000))  # coverage, and rows at 90% identity
_MAX_ROW_COUNT, _MAX_SEED_ROW_COUNT = 20_000, 10_000


@dataclass(frozen=True)
class SearchHits:
    """The result of one search of one database."""

    alignment: Alignment
    # A cutoff below this value would add no hit. Zero if the search did not converge.
    min_excluded_evalue: float


class SequenceSource(Protocol):
    """A sequence database that can be searched with an alignment."""

    def search_homologues(self, seed: Alignment, evalue: float) -> SearchHits:
        """Return the hits for `seed` with an E-value of at most `evalue`."""


@dataclass(frozen=True)
class IterativeSearchResult:
    """The alignments of an iterative search."""

    alignments_by_evalue: dict[float, Alignment]  # at 95% identity and any coverage
    adaptive_alignment: Alignment  # the strictest that is deep enough, or else the one at MAX_RELIABLE_EVALUE
    is_deep: bool


def filter_alignment(
    alignment: Alignment, max_identity: float, min_coverage: float = 0, max_row_count: int = _MAX_ROW_COUNT
) -> Alignment:
    """Return up to `max_row_count` rows of `alignment`, filtered by `min_coverage` and `max_identity` (0 to 1)."""
    msa = Msa.from_alignment(alignment)
    covering_indices = np.flatnonzero(msa.compute_coverage() >= min_coverage)
    return alignment.select_rows(
        covering_indices[msa.select_rows(covering_indices).select_distinct_rows(max_identity, max_row_count)]
    )


def run_iterative_search(
    seed: Alignment, sources: Sequence[SequenceSource], evalue_cutoffs: Sequence[float] = EVALUE_CUTOFFS
) -> IterativeSearchResult:
    """Search `sources` at each of `evalue_cutoffs` that can add hits. Every resulting MSA includes `seed`'s rows."""
    initial_seed = combined = adaptive = seed
    alignments_by_evalue, is_deep, min_excluded_evalue = {}, False, 0.0
    for evalue in evalue_cutoffs:
        if evalue >= min_excluded_evalue and (evalue in RETAINED_CUTOFFS or not is_deep):
            results = [source.search_homologues(seed, evalue) for source in sources]
            combined, min_excluded_evalue = initial_seed, min(hits.min_excluded_evalue for hits in results)
            for hits in results:
                combined = combined.merge_rows(hits.alignment)
            combined = filter_alignment(combined, 0.95)
            by_coverage = [
                (filter_alignment(combined, 0.9, min_coverage, _MAX_SEED_ROW_COUNT), min_row_count)
                for min_coverage, min_row_count in _DEPTH_THRESHOLDS
            ]
            seed = by_coverage[-1][0]
            if not is_deep and evalue <= MAX_RELIABLE_EVALUE:
                deep_alignments = [
                    alignment for alignment, min_row_count in by_coverage if len(alignment.rows) > min_row_count
                ]
                adaptive, is_deep = (deep_alignments[0], True) if deep_alignments else (seed, False)
        if evalue in RETAINED_CUTOFFS:
            alignments_by_evalue[evalue] = combined
    return IterativeSearchResult(alignments_by_evalue, adaptive, is_deep)
