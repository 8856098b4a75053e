"""A model's atoms, as a biotite AtomArray: chain A, residues numbered from 1."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from biotite.structure import AtomArray, info, superimpose
from numpy.typing import NDArray

from foldline.core.sequence import RESIDUE_NAMES, encode_sequence
from foldline.structure.backbone import BACKBONE_ATOMS, CA, Floats


def make_atoms(sequence: str, residues: NDArray[np.integer], names: NDArray[np.str_], coordinates: Floats) -> AtomArray:
    """Build N atoms from their (N,) zero-based indices in `sequence`, (N,) names and (N, 3) coordinates in Å."""
    atoms = AtomArray(len(names))
    atoms.coord = coordinates.astype(np.float32)
    atoms.chain_id[:] = "A"
    atoms.res_id[:] = residues + 1
    atoms.res_name[:] = np.array([*RESIDUE_NAMES, "UNK"])[encode_sequence(sequence)][residues]
    atoms.atom_name[:] = names
    atoms.element[:] = names.astype("U1")
    return atoms


def make_backbone_atoms(sequence: str, backbone: Floats) -> AtomArray:
    """Build the N, CA, C and O atoms of an (L, 4, 3) backbone in Å."""
    residues = np.repeat(np.arange(len(sequence)), len(BACKBONE_ATOMS))
    return make_atoms(sequence, residues, np.tile(BACKBONE_ATOMS, len(sequence)), backbone.reshape(-1, 3))


def make_residue_atoms(
    sequence: str, indices: Sequence[int], residues: Sequence[Mapping[str, Sequence[float]]]
) -> AtomArray:
    """Build the residues at zero-based `indices` from their atoms by name. Only standard heavy atoms are records."""
    codes = encode_sequence(sequence)
    records = [
        (index, name, atoms[name])
        for index, atoms in zip(indices, residues, strict=True)
        for name in _get_heavy_atom_names(codes[index])
        if name in atoms
    ]
    return make_atoms(sequence, *map(np.array, zip(*records, strict=True)))


@cache
def _get_heavy_atom_names(code: int) -> list[str]:
    residue = info.residue([*RESIDUE_NAMES, "ALA"][code])
    return residue.atom_name[residue.element != "H"].tolist()


def extract_backbone(atoms: AtomArray, length: int | None = None) -> Floats:
    """Return the (L, 4, 3) backbone in Å, NaN for an absent atom. L is `length`, or the last residue number."""
    backbone = np.full((length or atoms.res_id[-1], len(BACKBONE_ATOMS), 3), np.nan, np.float32)
    for column, name in enumerate(BACKBONE_ATOMS):
        is_selected = atoms.atom_name == name
        backbone[atoms.res_id[is_selected] - 1, column] = atoms.coord[is_selected]
    return backbone


def superpose_backbone(backbone: Floats, onto: Floats) -> Floats:
    """Superpose an (L, 4, 3) `backbone` on `onto` by their common CA atoms, iteratively excluding outliers."""
    common = np.isfinite(backbone[:, CA, 0] + onto[:, CA, 0])
    mobile_ca, fixed_ca = backbone[common, CA], onto[common, CA]
    fitted, transform = superimpose(fixed_ca, mobile_ca)
    for _ in range(3):
        deviations = np.linalg.norm(fitted - fixed_ca, axis=1)
        transform = superimpose(fixed_ca, mobile_ca, deviations <= max(np.quantile(deviations, 0.6), 1))[1]
        fitted = transform.apply(mobile_ca)
    return transform.apply(backbone.reshape(-1, 3)).reshape(backbone.shape)
