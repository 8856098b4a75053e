"""Selection of fragments of known chains for each position of a target."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from foldline.core.bins import TORSION_AXIS, TORSION_BINS
from foldline.core.sequence import AMINO_ACIDS, encode_sequence
from foldline.folding.torsions import load_torsion_background
from foldline.structure.backbone import Floats
from foldline.weights import FRAGMENTS

FRAGMENT_LENGTHS = (9, 3)
FRAGMENTS_PER_POSITION = 200
TORSION_STEP = np.pi / 128  # radians; the library stores each torsion as a signed byte
BREAK_CODE = len(AMINO_ACIDS)  # the residue code that separates two segments of the library
_IDENTITY_BONUS = 0.3  # in log odds
# Proline and glycine constrain the backbone, so a mismatch at either is penalised.
_MISMATCH_PENALTIES = {"P": 3.0, "G": 1.0}


@cache
def load_fragment_library(path: Path = FRAGMENTS) -> dict[str, np.ndarray]:
    """Return the library's arrays: `residues` (N,), `torsions` (N, 3), `burial` (20, 32) and `pairs` (20, 20)."""
    return load_file(path)


def pick_fragments(sequence: str, torsions: Floats | None = None, library_path: Path = FRAGMENTS) -> dict[int, Floats]:
    """Return, for each fragment length, the (positions, FRAGMENTS_PER_POSITION, length, 3) torsions in radians.

    `torsions` is the predicted (L, 36, 36) distribution over phi and psi. Fragments are sampled in proportion to their
    likelihood ratio, not by rank, so that an uncertain segment keeps the diversity of its prediction.
    """
    residues, angles = (
        load_fragment_library(library_path)["residues"],
        load_fragment_library(library_path)["torsions"] * np.float32(TORSION_STEP),
    )
    bins = TORSION_AXIS.find_bins(angles[:, 0]) * TORSION_BINS + TORSION_AXIS.find_bins(angles[:, 1])
    prior = load_torsion_background(sequence).reshape(len(sequence), -1)
    target_distribution = prior if torsions is None else 0.97 * torsions.reshape(prior.shape) + 0.03 * prior
    torsion_log_odds = np.log(
        target_distribution / (np.bincount(bins, minlength=TORSION_BINS**2) + 1) * len(bins)
    ).astype(np.float32)

    residue_log_odds = _IDENTITY_BONUS * np.eye(BREAK_CODE + 1, dtype=np.float32)
    for letter, penalty in _MISMATCH_PENALTIES.items():
        is_letter = np.arange(BREAK_CODE + 1) == AMINO_ACIDS.index(letter)
        residue_log_odds -= penalty * (is_letter[:, None] != is_letter)
    residue_log_odds[:, BREAK_CODE] = -np.inf
    log_odds = torsion_log_odds[:, bins] + residue_log_odds[encode_sequence(sequence)][:, residues]

    noise, fragments_by_length = np.random.default_rng(0).gumbel(size=len(bins) + len(sequence)).astype(np.float32), {}
    for fragment_length in FRAGMENT_LENGTHS:
        candidate_count, library_starts = len(bins) - fragment_length + 1, []
        for start in range(len(sequence) - fragment_length + 1):
            scores = sum(
                log_odds[start + offset, offset : offset + candidate_count] for offset in range(fragment_length)
            )
            # Adjacent residues are correlated, so the sum is tempered. The top scores under Gumbel noise are a weighted
            # sample without replacement.
            library_starts.append(
                np.argpartition(
                    scores / fragment_length**0.25 + noise[start : start + candidate_count], -FRAGMENTS_PER_POSITION
                )[-FRAGMENTS_PER_POSITION:]
            )
        # A chain shorter than the fragment has no position.
        sorted_starts = np.sort(np.array(library_starts, int).reshape(-1, FRAGMENTS_PER_POSITION))
        fragments_by_length[fragment_length] = angles[sorted_starts[..., None] + np.arange(fragment_length)]
    return fragments_by_length
