"""A query's position-specific scores in three alphabets: amino acid, family profile and structure.

Library residues are labelled in the same three alphabets. Structure and profile are conserved far longer than the amino
acid is, so the search finds homologues that sequence search misses.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.core.sequence import AMINO_ACIDS
from foldline.structure.backbone import Floats

AMINO_ACID_COUNT, PROFILE_CLASS_COUNT, STRUCTURE_CLASS_COUNT = len(AMINO_ACIDS), 64, 128
ALPHABET_SIZES = (AMINO_ACID_COUNT, PROFILE_CLASS_COUNT, STRUCTURE_CLASS_COUNT)
# A score table's rows: each alphabet and then its unknown symbol; then, for a residue without a profile, amino acids.
FIRST_ROWS = np.cumsum([0, *(size + 1 for size in ALPHABET_SIZES)])


@dataclass(frozen=True, kw_only=True)
class ScoringParameters:
    """Weights of the log-odds scores and gap costs, in nats. `foldline train library` tunes them."""

    substitution: float = 0.15  # of BLOSUM62
    amino_acid: float = 0.3
    profile: float = 0.4
    structure: float = 0.5
    profile_fallback: float = 0.4  # of the amino acid's log-odds, for a residue without a profile
    smoothing: float = 0.15  # the fraction of the background in each predicted distribution
    match_bonus: float = 0.1
    gap_open: float = 3.0
    gap_open_if_regular: float = 1.5  # added where the query's structure class is certain, as in helices
    gap_extension: float = 0.3


@dataclass(frozen=True)
class QueryProfile:
    """What the search knows of a query."""

    odds: Floats  # (symbols, L): predicted probability over background
    certainty: Floats  # (L,) from 0 to 1, of the structure class
    substitution_scores: Floats  # (20, L)

    def build_score_table(self, parameters: ScoringParameters) -> tuple[Floats, Floats]:
        """Return the (rows, L) score table and the (L,) costs of opening a gap, in nats."""
        log_odds = np.log(parameters.smoothing + (1 - parameters.smoothing) * self.odds)
        amino_acid, profile, structure = np.split(log_odds, np.cumsum(ALPHABET_SIZES[:-1]))
        unknown = np.zeros((1, log_odds.shape[1]))
        rows = [
            *(parameters.amino_acid * amino_acid + parameters.substitution * self.substitution_scores, unknown),
            *(parameters.profile * profile, unknown),
            *(parameters.structure * structure + parameters.match_bonus, unknown),
            *(parameters.profile_fallback * amino_acid, unknown),
        ]
        gap_open = parameters.gap_open + parameters.gap_open_if_regular * self.certainty
        return np.concatenate(rows, dtype=np.float32).copy("C"), gap_open.astype(np.float32)


def get_table_rows(classes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return (L, 3) rows of a score table for (3, L) classes, in which an alphabet's size means unknown."""
    rows = np.ascontiguousarray(classes.T + FIRST_ROWS[:3].astype(np.uint8))
    lacks_profile = classes[1] == PROFILE_CLASS_COUNT
    rows[lacks_profile, 1] = FIRST_ROWS[3] + classes[0, lacks_profile]
    return rows
