"""Stereochemical validation of a model: peptide bonds, chirality and clashes."""

from dataclasses import dataclass

import numpy as np
from biotite.structure import AtomArray, connect_via_residue_names
from numpy.typing import NDArray
from scipy.sparse import coo_array, eye_array
from scipy.spatial import KDTree

from foldline.core.diagnostics import Violation
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import CA, C, Floats, N
from foldline.structure.disulfides import select_disjoint_pairs
from foldline.structure.rebuild import find_chain_breaks

PEPTIDE_BOND = 1.329
MAX_PEPTIDE_ERROR = 0.08
MAX_CLASHES = 10  # per 1,000 atoms
_CLASH_OVERLAP = 0.4
_NEIGHBOR_RADIUS = 4.5
_RADII = {"C": 1.70, "N": 1.55, "O": 1.52, "S": 1.80}  # Bondi's
_MAX_DISULFIDE_LENGTH = 2.5
_HYDROXYLS = ("OG", "OG1", "OH")


@dataclass(frozen=True, kw_only=True)
class Stereochemistry:
    """The stereochemical measurements of one model."""

    peptide_error: float  # the largest deviation of a peptide bond's length, in Å; gaps and breaks are excluded
    d_residues: int
    clashes: float  # per 1,000 atoms

    def list_violations(self) -> list[Violation]:
        """List the measurements that exceed their limits."""
        violations = []
        if self.peptide_error > MAX_PEPTIDE_ERROR:
            violations.append(Violation("peptide_bond", f"a peptide bond is {self.peptide_error:.2f} Å from ideal"))
        if self.d_residues:
            violations.append(Violation("d_residue", f"{self.d_residues} residues are D"))
        if self.clashes > MAX_CLASHES:
            violations.append(Violation("clash", f"there are {self.clashes:.0f} clashes per 1,000 atoms"))
        return violations


def find_disulfide_bonds(atoms: AtomArray) -> NDArray[np.intp]:
    """Return the (K, 2) indices of bonded SG atoms, in order. Each atom is bonded to at most one, the closest first."""
    indices = np.flatnonzero((atoms.atom_name == "SG") & (atoms.res_name == "CYS"))
    pairs = indices[KDTree(atoms.coord[indices]).query_pairs(_MAX_DISULFIDE_LENGTH, output_type="ndarray")]
    lengths = np.linalg.norm(atoms.coord[pairs[:, 0]] - atoms.coord[pairs[:, 1]], axis=1)
    return np.array(sorted(select_disjoint_pairs(pairs, lengths)), np.intp).reshape(-1, 2)


def find_close_pairs(atoms: AtomArray) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Return the two (K,) indices of nearby heavy atoms, and the (K,) distances in Å at which they clash.

    A clash is an overlap of 0.4 Å. Atoms up to three bonds apart, and donor-acceptor pairs, are excluded.
    """
    i, j = KDTree(atoms.coord).query_pairs(_NEIGHBOR_RADIUS, output_type="ndarray").T
    distance = np.linalg.norm(atoms.coord[i] - atoms.coord[j], axis=1)
    disulfide = (atoms.atom_name[i] == "SG") & (atoms.atom_name[j] == "SG") & (distance < _MAX_DISULFIDE_LENGTH)
    bonds = np.concatenate([connect_via_residue_names(atoms).as_array()[:, :2], np.stack([i, j], 1)[disulfide]])
    graph = coo_array((np.ones(len(bonds)), bonds.T), (len(atoms),) * 2)
    adjacency = (graph + graph.T + eye_array(len(atoms))).tocsr()
    bonded = (adjacency @ adjacency @ adjacency)[i, j] > 0

    nitrogen, oxygen = atoms.element == "N", atoms.element == "O"
    donor = (nitrogen & (atoms.res_name != "PRO")) | np.isin(atoms.atom_name, _HYDROXYLS)
    acceptor = oxygen | np.isin(atoms.atom_name, ("ND1", "NE2")) & (atoms.res_name == "HIS")
    hydrogen_bond = (donor[i] & acceptor[j]) | (acceptor[i] & donor[j])
    radii = np.array([_RADII[element] for element in atoms.element])
    i, j = i[~bonded & ~hydrogen_bond], j[~bonded & ~hydrogen_bond]
    return i, j, radii[i] + radii[j] - _CLASH_OVERLAP


def count_clashes(atoms: AtomArray) -> int:
    """Count the pairs of heavy atoms that overlap by 0.4 Å or more."""
    i, j, limits = find_close_pairs(atoms)
    return int(np.sum(np.linalg.norm(atoms.coord[i] - atoms.coord[j], axis=1) <= limits))


def check_stereochemistry(atoms: AtomArray) -> Stereochemistry:
    """Measure the peptide bonds, chirality and clashes of `atoms`, whose residues are numbered from 1."""
    backbone = extract_backbone(atoms)
    bond_lengths = np.linalg.norm(backbone[:-1, C] - backbone[1:, N], axis=1)[~find_chain_breaks(backbone[:, CA])[1:]]
    cb = atoms[atoms.atom_name == "CB"]
    residue_atoms = backbone[cb.res_id - 1]
    volumes = np.sum(
        np.cross(residue_atoms[:, N] - residue_atoms[:, CA], residue_atoms[:, C] - residue_atoms[:, CA])
        * (cb.coord - residue_atoms[:, CA]),
        1,
    )
    return Stereochemistry(
        peptide_error=float(np.fmax.reduce(np.abs(bond_lengths - PEPTIDE_BOND), initial=0)),
        d_residues=int(np.sum(volumes <= 0)),
        clashes=1000 * count_clashes(atoms) / len(atoms),
    )
