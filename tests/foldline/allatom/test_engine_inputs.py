"""Tests of the inputs to all-atom engines that need no engine."""

import io

import numpy as np
import pytest
from biotite.structure import angle
from biotite.structure.io.pdb import PDBFile
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from foldline.allatom.restraint_tables import build_disulfide_tables, build_restraint_tables
from foldline.allatom.segments import ChainSegments
from foldline.errors import InputError
from foldline.folding.kernel.chain import allocate_coordinates, build_coordinates
from foldline.folding.kernel.contact_terms import compute_disulfide_energy
from foldline.folding.kernel.pair_terms import compute_distance_energy, compute_orientation_energy
from foldline.folding.restraints import Restraints, RestraintSelection
from foldline.folding.torsions import build_backbone
from foldline.structure.atoms import extract_backbone, make_backbone_atoms
from foldline.structure.backbone import CA, N, compute_dihedral, compute_torsions, compute_virtual_cb
from foldline.structure.stereochemistry import check_stereochemistry


def compute_table_energy(restraint_tables, backbone):
    """Return the total energy of `restraint_tables`, measured on the atoms that each names."""
    atoms = {"N": backbone[:, N], "CA": backbone[:, CA], "CB": compute_virtual_cb(backbone)}
    measures = {2: lambda a, b: np.linalg.norm(a - b), 3: angle, 4: compute_dihedral}
    total = 0
    for table in restraint_tables:
        value = measures[len(table.atoms)](*(atoms[name][residue] for residue, name in table.atoms))
        total += CubicSpline(table.knots, table.energies)(value) * (value <= table.knots[-1])
    return total


def test_tables_match_kernel_energies(hairpin):
    distance_tiles, orientation_tiles = Restraints(hairpin.geometry).select_tiles(
        RestraintSelection(cutoff=0.15, distance=3, angle=0.5)
    )
    pairs, rng, energies = np.array([[2, 14]], np.int32), np.random.default_rng(0), []
    for noise in (0, 0.15):
        angles = (np.nan_to_num(compute_torsions(hairpin.backbone)) + rng.normal(0, noise, (18, 3))).astype(np.float32)
        xyz, gradient, backbone = allocate_coordinates(18), allocate_coordinates(18), build_backbone(angles)
        build_coordinates(angles, xyz)
        kernel = (
            compute_distance_energy(distance_tiles, xyz, gradient),
            compute_orientation_energy(orientation_tiles, xyz, gradient),
        )
        distances = [
            table for table in build_restraint_tables(distance_tiles, orientation_tiles) if len(table.atoms) == 2
        ]
        angular = [table for table in build_restraint_tables(distance_tiles, orientation_tiles) if len(table.atoms) > 2]
        table_energies = [
            compute_table_energy(subset, backbone) for subset in (distances, angular, build_disulfide_tables(pairs, 10))
        ]
        energies.append([[*kernel, compute_disulfide_energy(pairs, 10.0, xyz, gradient)], table_energies])
    kernel, table_energies = np.diff(energies, axis=0)[0]
    assert np.abs(kernel).min() > 1
    np.testing.assert_allclose(table_energies, kernel, rtol=0.05)


@given(absent=st.sets(st.integers(0, 17), max_size=17), shift=st.floats(-5000, 5000))
def test_segments_keep_positions_and_split_at_gaps(hairpin, absent, shift):
    backbone, present = hairpin.backbone + shift, sorted({*range(18)} - absent)
    backbone[[*absent]] = np.nan
    segments = ChainSegments(hairpin.sequence, backbone)
    text = segments.format_pdb()
    assert text.count("TER\n") == sum(position - 1 not in present for position in present)
    atoms = segments.renumber_atoms(PDBFile.read(io.StringIO(text)).get_structure(1))
    np.testing.assert_allclose(extract_backbone(atoms, 18) + segments.origin, backbone, atol=2e-3)


def test_chain_break_has_no_peptide_bond(hairpin):
    backbone = hairpin.backbone.copy()
    backbone[9:] += 30
    assert np.flatnonzero(~ChainSegments(hairpin.sequence, backbone).has_peptide_bond).tolist() == [8]
    assert check_stereochemistry(make_backbone_atoms(hairpin.sequence, backbone)).peptide_error < 0.08


def test_segments_reject_unknown_residue_with_atoms(hairpin):
    with pytest.raises(InputError, match="the amino acid of each residue"):
        ChainSegments("X" + hairpin.sequence[1:], hairpin.backbone)
