"""Fitting of the fragment library, and of the burial and contact potentials for fragment assembly."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save
from scipy.ndimage import gaussian_filter1d

from foldline.core.files import write_atomically
from foldline.core.sequence import encode_sequence
from foldline.folding.fragments import BREAK_CODE, TORSION_STEP
from foldline.folding.kernel.monte_carlo import CONTACT_DISTANCE, CONTACT_SEPARATION, NEIGHBOUR_DISTANCE
from foldline.structure.backbone import compute_distances, compute_torsions, compute_virtual_cb
from foldline.training.corpus import CorpusChain

_LIBRARY_SIZE = 120_000
_MAX_NEIGHBOUR_COUNT = 32
_MAX_OMEGA_DEVIATION = np.radians(25)  # a larger deviation indicates a structure error or a chain break


def fit_fragments(corpus: list[CorpusChain], path: Path) -> None:
    """Write the fragment library and its potentials to `path`, from one training chain per family."""
    usable = [chain for chain in corpus if chain.split == "train" and chain.contacts_per_residue >= 0.5]
    chains = list({chain.family: chain for chain in usable if len(chain.sequence) <= 250}.values())
    codes, angles = [], []
    for index in np.random.default_rng(0).permutation(len(chains)):
        # Terminal residues lack a torsion, so they also become breaks.
        angles.append(chain_torsions := compute_torsions(chains[index].backbone))
        is_valid = np.isfinite(chain_torsions).all(1) & (
            np.abs(np.sin(chain_torsions[:, 2])) < np.sin(_MAX_OMEGA_DEVIATION)
        )
        codes.append(np.where(is_valid, encode_sequence(chains[index].sequence), BREAK_CODE))
    quantized = np.nan_to_num(np.concatenate(angles)[:_LIBRARY_SIZE] / TORSION_STEP).round().astype(int)
    library = {
        "residues": np.concatenate(codes)[:_LIBRARY_SIZE].astype(np.uint8),
        "torsions": quantized.astype(np.int8),
    }
    write_atomically(path, save(library | _compute_potentials(chains)))


def _compute_potentials(chains: list[CorpusChain]) -> dict[str, np.ndarray]:
    """Return negative log odds: of each amino acid given its neighbour count, and of contact for each pair."""
    burial_counts, contact_counts = (
        np.ones((BREAK_CODE + 1, _MAX_NEIGHBOUR_COUNT)),
        np.ones((BREAK_CODE + 1, BREAK_CODE + 1)),
    )
    for chain in chains:
        rows = np.flatnonzero(np.isfinite(chain.backbone).all((1, 2)))
        codes, cb_distances = (
            np.array(encode_sequence(chain.sequence))[rows],
            compute_distances(compute_virtual_cb(chain.backbone[rows])),
        )
        np.add.at(
            burial_counts,
            (codes, np.minimum((cb_distances < NEIGHBOUR_DISTANCE).sum(1) - 1, _MAX_NEIGHBOUR_COUNT - 1)),
            1,
        )
        i, j = np.nonzero((cb_distances < CONTACT_DISTANCE) & (np.abs(rows - rows[:, None]) >= CONTACT_SEPARATION))
        np.add.at(contact_counts, (codes[i], codes[j]), 1)

    def convert_to_energy(counts: np.ndarray) -> np.ndarray:
        return -np.log(counts * counts.sum() / np.outer(counts.sum(1), counts.sum(0))).astype(np.float32)

    return {
        "burial": convert_to_energy(gaussian_filter1d(burial_counts[:-1], 1.5)),
        "pairs": convert_to_energy(contact_counts[:-1, :-1]),
    }
