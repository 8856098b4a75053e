"""The files of one model, in the numbering that the user gave."""

import numpy as np
from biotite.structure import AtomArray, superimpose

from foldline.core.target import Target
from foldline.formats.confidence import write_confidence
from foldline.formats.models import write_modelcif, write_pdb
from foldline.formats.traces import Trace
from foldline.structure.backbone import Floats


def format_predicted_model(atoms: AtomArray, lddt: Floats, target: Target) -> dict[str, bytes]:
    """Return each file's content by suffix. `atoms` are numbered by position, and `lddt` is (L,) from 0 to 1."""
    atoms, positions = atoms.copy(), atoms.res_id - 1
    atoms.chain_id = np.array([chain.chain_id for chain in target.chains])[target.chain_index[positions]]
    atoms.res_id = target.residue_index[positions]
    return {
        "pdb": write_pdb(atoms, lddt, target),
        "cif": write_modelcif(target, atoms, lddt),
        "confidence.json": write_confidence(lddt, target.first_residue_number),
    }


def format_refined_model(atoms: AtomArray, lddt: Floats, start: Trace) -> dict[str, bytes]:
    """Return each file's content by suffix, in the frame and numbering of the model that was refined."""
    atoms = label_atoms(atoms, start)
    atoms.coord = superimpose(start.coordinates, atoms.coord[atoms.atom_name == "CA"])[1].apply(atoms.coord)
    return {"pdb": write_pdb(atoms, lddt)}


def label_atoms(atoms: AtomArray, trace: Trace) -> AtomArray:
    """Return a copy of `atoms`, which have the residues of `trace`, with its chain, numbers and insertion codes."""
    atoms, rows = atoms.copy(), np.unique(atoms.res_id, return_inverse=True)[1]
    numbers, insertion_codes = map(np.array, zip(*trace.labels, strict=True))
    atoms.chain_id = np.full(len(atoms), trace.chain)
    atoms.res_id, atoms.ins_code = numbers[rows], np.strings.strip(insertion_codes)[rows]
    return atoms
