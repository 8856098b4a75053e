"""Conversion between Foldline's arrays and PyRosetta's poses, which number residues and atoms from 1."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from biotite.structure import AtomArray
from pyrosetta import AtomID, Pose, Vector1
from pyrosetta.rosetta import core, numeric

from foldline.allatom.restraint_tables import AtomKey, RestraintTable
from foldline.allatom.schedules import RelaxStage
from foldline.allatom.segments import ChainSegments
from foldline.allatom.stages import HarmonicRestraints
from foldline.structure.atoms import make_atoms

_CONSTRAINTS, _FUNCTIONS = core.scoring.constraints, core.scoring.func
_CONSTRAINTS_BY_ATOM_COUNT = {
    2: _CONSTRAINTS.AtomPairConstraint,
    3: _CONSTRAINTS.AngleConstraint,
    4: _CONSTRAINTS.DihedralConstraint,
}
_UPPER_BOUND = 1e4  # Å


def build_pose(segments: ChainSegments) -> Pose:
    """Return a pose with unpacked side chains and coordinates relative to `segments.origin`."""
    pose = Pose()
    core.import_pose.pose_from_pdbstring(pose, segments.format_pdb())
    for first, second in segments.disulfides.tolist():
        core.conformation.form_disulfide(pose.conformation(), first + 1, second + 1)
    return pose


def extract_heavy_atoms(segments: ChainSegments, pose: Pose) -> AtomArray:
    """Return the non-virtual heavy atoms of `pose`, with coordinates in Å."""
    records = []
    for index in range(len(segments.sequence)):
        residue = pose.residue(index + 1)
        for atom in range(1, residue.nheavyatoms() + 1):
            if not residue.is_virtual(atom):  # proline has a second, virtual N
                xyz = residue.xyz(atom)
                records.append((index, residue.atom_name(atom).strip(), (xyz.x, xyz.y, xyz.z)))
    return make_atoms(segments.sequence, *map(np.array, zip(*records, strict=True)))


def _get_atom_id(pose: Pose, atom: AtomKey) -> AtomID:
    residue, name = atom
    return AtomID(pose.residue(residue + 1).atom_index(name), residue + 1)


def _add_constraint(pose: Pose, atoms: Iterable[AtomKey], function: Any) -> None:
    atom_ids = [_get_atom_id(pose, atom) for atom in atoms]
    pose.add_constraint(_CONSTRAINTS_BY_ATOM_COUNT[len(atom_ids)](*atom_ids, function))


def add_restraint_tables(pose: Pose, tables: Iterable[RestraintTable]) -> None:
    """Add one spline constraint to `pose` for each of `tables`."""
    for table in tables:
        knots, energies = table.knots.tolist(), table.energies.tolist()
        spline = _FUNCTIONS.SplineFunc("", 1.0, 0.0, knots[1] - knots[0], Vector1(knots), Vector1(energies))
        _add_constraint(pose, table.atoms, spline)


def add_springs(pose: Pose, segments: ChainSegments, stage: RelaxStage) -> None:
    """Add the bond, clash and tether restraints of `stage` to `pose`, whose root must be a virtual residue.

    Rosetta's functions take a width, which is 1 / √stiffness.
    """
    atoms = extract_heavy_atoms(segments, pose)
    springs = HarmonicRestraints(segments, atoms)
    atom_keys = list(zip((atoms.res_id - 1).tolist(), atoms.atom_name.tolist(), strict=True))
    for pairs, length, stiffness in springs.bonds:
        for i, j in pairs:
            _add_constraint(pose, (atom_keys[i], atom_keys[j]), _FUNCTIONS.HarmonicFunc(length, stiffness**-0.5))
    if stage.clash:
        for (i, j), min_distance in zip(springs.clash_pairs, springs.min_distances.tolist(), strict=True):
            _add_constraint(
                pose,
                (atom_keys[i], atom_keys[j]),
                _CONSTRAINTS.BoundFunc(min_distance, _UPPER_BOUND, stage.clash**-0.5, "clash"),
            )
    if stage.tether:
        root, spring = AtomID(1, pose.fold_tree().root()), _FUNCTIONS.HarmonicFunc(0.0, stage.tether**-0.5)
        for i, anchor in zip(springs.tethered_indices, springs.anchors.tolist(), strict=True):
            atom, position = _get_atom_id(pose, atom_keys[i]), numeric.xyzVector_double_t(*anchor)
            pose.add_constraint(_CONSTRAINTS.CoordinateConstraint(atom, root, position, spring))
