"""Side-chain packing features over residue pairs."""

import numpy as np
from biotite.structure import AtomArray
from scipy.spatial import KDTree
from scipy.special import expit

from foldline.structure.backbone import BACKBONE_ATOMS, Floats, compute_distances

SIDE_CHAIN_WIDTH = 7
_CONTACT_CUTOFF = 6.0


def compute_side_chain_contacts(atoms: AtomArray, length: int) -> Floats:
    """Return (SIDE_CHAIN_WIDTH, L, L) features of heavy `atoms`, which are numbered by sequence position.

    A residue with no atom beyond CB counts as having no side chain.
    """
    residue, is_polar = atoms.res_id - 1, np.isin(atoms.element, ("N", "O"))
    is_side_chain = ~np.isin(atoms.atom_name, (*BACKBONE_ATOMS, "OXT"))
    is_side_chain &= (np.bincount(residue, is_side_chain, length) > 1)[residue]
    pairs = KDTree(atoms.coord).query_pairs(_CONTACT_CUTOFF, output_type="ndarray")
    i, j = np.concatenate([pairs, pairs[:, ::-1]]).T
    is_selected = is_side_chain[i] & (residue[i] != residue[j])
    i, j = i[is_selected], j[is_selected]
    atom_distances = np.linalg.norm(atoms.coord[i] - atoms.coord[j], axis=1)
    contact_weights = expit(3 * (4.8 - atom_distances))
    channels = (
        contact_weights * (is_side_chain[j] & ~is_polar[i] & ~is_polar[j]),
        contact_weights * (is_polar[i] & ~is_polar[j]),  # the burial of a polar atom
        contact_weights * ~is_side_chain[j],
        expit(5 * (3.4 - atom_distances)) * (is_polar[i] & is_polar[j]),
    )
    maps = [np.log1p(np.bincount(residue[i] * length + residue[j], channel, length**2)) for channel in channels]

    counts = np.bincount(residue, is_side_chain, length)
    centres = np.stack([np.bincount(residue, axis * is_side_chain, length) for axis in atoms.coord.T], 1)
    has_side_chains, centre_distances = (
        np.outer(counts, counts) > 0,
        compute_distances(centres / np.maximum(counts, 1)[:, None]),
    )
    maps += [
        0.3 * has_side_chains,
        has_side_chains * expit(6 - centre_distances),
        has_side_chains * expit(9 - centre_distances),
    ]
    return np.stack([feature_map.reshape(length, length) for feature_map in maps], dtype=np.float32)
