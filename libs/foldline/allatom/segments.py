"""The residues that an all-atom engine receives, and the bonds between them."""

import numpy as np
from biotite.structure import AtomArray
from biotite.structure.io.pdb import PDBFile
from numpy.typing import NDArray

from foldline.errors import InputError
from foldline.structure.atoms import make_atoms, make_backbone_atoms
from foldline.structure.backbone import CA, Floats, has_frame
from foldline.structure.disulfides import ALL_ATOM_TOLERANCE, find_disulfides
from foldline.structure.rebuild import complete_backbone, find_chain_breaks


class ChainSegments:
    """A chain without its absent residues, split into segments at gaps and breaks so that no bond closes them."""

    def __init__(self, sequence: str, backbone: Floats) -> None:
        self._full_sequence = sequence
        self.positions = np.flatnonzero(has_frame(backbone))
        self.sequence = "".join(sequence[position] for position in self.positions)
        if not self.sequence or "X" in self.sequence:
            raise InputError("model: a relax needs N, CA and C atoms, and the amino acid of each residue that has them")
        self.backbone = complete_backbone(backbone)[self.positions]
        # (residues - 1,): whether a peptide bond joins each residue to the next
        self.has_peptide_bond = (np.diff(self.positions) == 1) & ~find_chain_breaks(self.backbone[:, CA])[1:]
        self.segment_indices = np.cumsum([0, *~self.has_peptide_bond])
        self.disulfides = find_disulfides(self.sequence, self.backbone, ALL_ATOM_TOLERANCE)
        self.origin = self.backbone.min((0, 1))

    def format_pdb(self) -> str:
        """Return PDB text with a TER after each segment.

        Coordinates are relative to `origin`, because the format has one digit less for negative values.
        """
        atoms, lines = make_backbone_atoms(self.sequence, self.backbone - self.origin), []
        for segment_index in range(self.segment_indices[-1] + 1):
            file = PDBFile()
            file.set_structure(atoms[self.segment_indices[atoms.res_id - 1] == segment_index])
            lines += [*file.lines, "TER"]
        return "\n".join([*lines, "END", ""])

    def renumber_atoms(self, atoms: AtomArray) -> AtomArray:
        """Return an engine's `atoms` numbered by position in the full sequence. Only its last residue keeps OXT."""
        residue_indices = self.positions[atoms.res_id - 1]
        is_kept: NDArray[np.bool_] = (atoms.atom_name != "OXT") | (residue_indices == len(self._full_sequence) - 1)
        return make_atoms(self._full_sequence, residue_indices[is_kept], atoms.atom_name[is_kept], atoms.coord[is_kept])
