"""Simulation of MSAs from a chain's contacts and profile, because few chains have a deep real MSA.

Each row is derived from an earlier one by Gibbs sampling of a Potts model. Subfamilies, gaps and misaligned segments
add the spurious covariation of real MSAs. The constants are calibrated so that contacts are as hard to predict as from
real MSAs of the same chains.
"""

import numpy as np
from biotite.sequence.align import SubstitutionMatrix
from numba import njit
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, softmax

from foldline.core.msa import GAP, Msa, ResidueCodes
from foldline.core.sequence import AMINO_ACIDS, encode_sequence
from foldline.geometry.covariation import Covariation
from foldline.structure.backbone import CA, Floats, compute_distances, compute_virtual_cb
from foldline.training.corpus import CorpusChain

_BLOSUM = SubstitutionMatrix.std_protein_matrix()
SUBSTITUTIONS = np.array([[_BLOSUM.get_score(a, b) for b in AMINO_ACIDS] for a in AMINO_ACIDS], float)

_SHARED_COUPLING, _SPECIFIC_COUPLING = 0.17, 0.6  # strengths of the common and the per-contact coupling
_SUBFAMILY_COUNT, _DIVERGENCE = 4, 0.32


def simulate_msa(
    chain: CorpusChain, rows: NDArray[np.int64], depth: int, covariation: Covariation, rng: np.random.Generator
) -> Msa:
    """Return a (depth, L) MSA of `chain` whose homologues cover only the column indices `rows`."""
    query, backbone = np.array(encode_sequence(chain.sequence), np.uint8), chain.backbone[rows]
    start = query[rows] % GAP
    profile = _sample_profile(None if chain.profile is None else chain.profile[rows], start, rng)
    basis = covariation.basis.cpu().numpy()[:GAP]
    pattern = covariation.pattern.cpu().numpy()
    first, second, couplings = _sample_couplings(backbone, profile, basis, pattern + pattern.T, rng)
    directions = _normalize_rms(rng.normal(size=(_SUBFAMILY_COUNT, len(rows), basis.shape[1])) @ basis.T)
    directions *= _DIVERGENCE * rng.lognormal(-0.3, 0.7, (_SUBFAMILY_COUNT, len(rows), 1)) * rng.lognormal(0, 0.3)
    offsets = np.searchsorted(first, np.arange(len(rows) + 1))
    fields = np.log(profile).astype(np.float32)
    evolved = _evolve_sequences(start, fields, directions.astype(np.float32), offsets, second, couplings, depth, rng)

    # Indels are more frequent at residues with few neighbours, and at random hotspots for each family.
    neighbour_counts = (compute_distances(backbone[:, CA]) < 10).sum(1)
    indel_propensity = np.exp(gaussian_filter1d(-neighbour_counts / 3 + rng.normal(0, 4.5, len(rows)), 1.2))
    inserted = _add_alignment_errors(evolved, np.cumsum(indel_propensity / indel_propensity.sum()), rng)

    residues, insertions = np.full((depth, len(query)), GAP, np.uint8), np.zeros((depth, len(query)), bool)
    residues[:, rows], insertions[:, rows] = evolved, inserted & (rng.random() < 0.6)  # some files drop insertions
    residues[0] = query
    return Msa(residues, insertions)


def mutate_sequence(sequence: str, rng: np.random.Generator) -> str:
    """Return `sequence` with 10 to 45% of its residues substituted.

    This hides the family, because ESM-2 predicts most PDB chains far better than CASP targets.
    """
    mutation_rate, probabilities = (
        rng.uniform(0.1, 0.45),
        softmax(0.35 * SUBSTITUTIONS - 20 * np.eye(len(AMINO_ACIDS)), 1),
    )
    return "".join(
        AMINO_ACIDS[rng.choice(len(probabilities), p=probabilities[code]) if rng.random() < mutation_rate else code]
        for code in encode_sequence(sequence)
    )


def _normalize_rms(array: Floats) -> Floats:
    return array / (np.sqrt(np.mean(array**2)) + 1e-9)


def _sample_profile(
    root_frequencies: NDArray[np.uint8] | None, query: ResidueCodes, rng: np.random.Generator
) -> Floats:
    one_hot = np.eye(GAP)[query]
    profile = one_hot if root_frequencies is None else root_frequencies.astype(float) ** 2 + one_hot
    profile /= profile.sum(1, keepdims=True)
    profile += rng.uniform(0.02, 0.25) * profile @ softmax(SUBSTITUTIONS * 0.35, 1)
    # Bias the profile toward the query, as for a narrower family.
    profile *= np.exp(SUBSTITUTIONS[query] * rng.uniform(0, 0.15) * rng.exponential(1, (len(query), 1)))
    return profile / profile.sum(1, keepdims=True)


def _sample_couplings(
    backbone: Floats, profile: Floats, basis: Floats, pattern: Floats, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """Return both directions of each coupled pair, sorted by first residue, with (pairs, 20, 20) couplings."""
    cb = compute_virtual_cb(backbone)
    centre_distances = compute_distances(cb + 0.6 * (cb - backbone[:, CA]))  # approximate side-chain centres
    i, j = np.nonzero(np.triu(centre_distances < 11, 1))
    strength = expit((7 - centre_distances[i, j]) / 1.5) * rng.lognormal(0, 0.45, len(i)) * rng.lognormal(-0.05, 0.25)
    strength[j - i < 5] *= 0.55
    specific = _normalize_rms(basis @ rng.normal(size=(len(i), *pattern.shape)) @ basis.T)
    common = _normalize_rms(basis @ pattern @ basis.T) * rng.normal(1, 0.7, (len(i), 1, 1))
    couplings = strength[:, None, None] * (_SHARED_COUPLING * common + _SPECIFIC_COUPLING * specific)
    # Centring on the profile keeps the marginal distributions nearly unchanged.
    couplings -= profile[i, None] @ couplings
    couplings -= couplings @ profile[j, :, None]
    first, second = np.concatenate([i, j]), np.concatenate([j, i])
    order = np.argsort(first, kind="stable")
    return first[order], second[order], np.concatenate([couplings.mT, couplings]).astype(np.float32)[order]


@njit(cache=True, fastmath=True)
def _evolve_sequences(
    query: ResidueCodes,
    fields: Floats,
    directions: Floats,
    offsets: NDArray[np.int64],
    partners: NDArray[np.int64],
    couplings: Floats,
    depth: int,
    rng: np.random.Generator,
) -> ResidueCodes:
    """Return (depth, L) rows. `couplings[pair, b, a]` is for letter a at the first residue, given b at its partner."""
    residues, subfamily_positions = np.empty((depth, len(query)), np.uint8), np.empty((depth, len(directions)))
    residues[0], subfamily_positions[0] = query, rng.normal(0, 1, len(directions))
    odds, branch_length = np.empty(GAP, np.float32), rng.uniform(0.5, 2.5)
    for row in range(1, depth):
        parent, retention = rng.integers(0, row), np.exp(-branch_length * rng.exponential(1.0) - 0.15)
        residues[row] = residues[parent]
        subfamily_positions[row] = retention**0.5 * subfamily_positions[parent] + (1 - retention) ** 0.5 * rng.normal(
            0, 1, len(directions)
        )
        for site in range(len(query)):
            if rng.random() < retention:
                continue
            for letter in range(GAP):
                odds[letter] = fields[site, letter]
            for subfamily in range(len(directions)):
                for letter in range(GAP):
                    odds[letter] += (
                        np.float32(subfamily_positions[row, subfamily]) * directions[subfamily, site, letter]
                    )
            for pair in range(offsets[site], offsets[site + 1]):
                for letter in range(GAP):
                    odds[letter] += couplings[pair, residues[row, partners[pair]], letter]
            total = 0.0
            for letter in range(GAP):
                total += np.exp(odds[letter])
                odds[letter] = total
            residues[row, site] = np.searchsorted(odds[:-1], total * rng.random())
    return residues


@njit(cache=True)
def _add_alignment_errors(
    residues: ResidueCodes, indel_propensity: Floats, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Add deletions, shifts and truncated ends to `residues` in place, and return the (depth, L) insertion flags."""
    depth, length = residues.shape
    insertions = np.zeros((depth, length), np.bool_)
    indel_rate, mean_truncation, fragment_probability = (
        rng.uniform(0.005, 0.03) * length,
        rng.uniform(0, 5),
        0.35 * rng.random() ** 3,
    )
    for row in range(1, depth):
        for _ in range(rng.poisson(indel_rate)):
            site = min(np.searchsorted(indel_propensity, rng.random()), length - 1)
            if rng.random() < 0.05:
                start = min(max(site + rng.integers(-12, 2), 0), length - 1)
                residues[row, start : start + 10] = np.roll(residues[row, start : start + 10], rng.integers(-3, 4))
            if rng.random() < 0.5:
                insertions[row, site] = True
            else:
                size = rng.geometric(0.35)
                residues[row, max(site - size // 2, 0) : site + (size + 1) // 2] = GAP
        truncation = length / 5 if rng.random() < fragment_probability else mean_truncation
        residues[row, : int(rng.exponential(truncation))] = GAP
        residues[row, max(length - int(rng.exponential(truncation)), 0) :] = GAP
    return insertions
