"""The contract of every all-atom engine. `-k pyrosetta` selects that engine."""

import sys
from functools import cache

import numpy as np
import pytest
import torch
from biotite.structure import dihedral
from biotite.structure.info import residue

from foldline.allatom.engine import ENGINES, is_installed, load_engine
from foldline.allatom.preconditioned import compute_preconditioner, minimize_coordinates
from foldline.allatom.restraint_term import RestraintTerm
from foldline.allatom.schedules import TETHERED_SCHEDULE
from foldline.allatom.tmol_engine import ScoreType
from foldline.core.sequence import AMINO_ACIDS, RESIDUE_NAMES
from foldline.disorder.order_score import get_order_score_parameters
from foldline.folding.protocol import BackboneSampler
from foldline.folding.restraints import Restraints, RestraintSelection
from foldline.folding.torsions import build_backbone
from foldline.formats.traces import read_trace
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import CA, N, compute_distances, compute_virtual_cb
from foldline.structure.compare import compare_coordinates
from foldline.structure.stereochemistry import check_stereochemistry
from tests.helpers import build_geometry

load_cached_engine = cache(load_engine)


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    if not is_installed(request.param):
        pytest.skip(f"{request.param} is not installed")
    if "talaris" in request.param and "pyrosetta" in sys.modules:
        pytest.skip("Rosetta supports one energy function per process; run -k talaris")
    return load_cached_engine(request.param)


def build_relaxed_model(engine, sequence, geometry):
    sampler = BackboneSampler(sequence, geometry)
    backbone = min(
        (engine.fold_backbone(sampler, 0, model_index) for model_index in range(3)), key=lambda model: model.energy
    )
    return engine.relax_backbone(sequence, backbone.coordinates, sampler.restraints, 0)


def test_relaxed_model_has_no_faults_and_keeps_fold(engine, ubiquitin):
    atoms, energy = build_relaxed_model(engine, ubiquitin.sequence, ubiquitin.geometry)
    assert check_stereochemistry(atoms).list_violations() == []
    assert compare_coordinates(extract_backbone(atoms)[:70, CA], ubiquitin.backbone[:70, CA]).rmsd < 0.8
    assert energy < -1.5 * 76


@pytest.mark.parametrize("sequence", [AMINO_ACIDS, "P" + AMINO_ACIDS[::-1] + "G", "G" * 16])
def test_relax_builds_all_heavy_atoms(engine, sequence):
    helix = build_backbone(np.radians(np.tile([-62, -42, 180], (len(sequence), 1))))
    atoms, _ = build_relaxed_model(engine, sequence, build_geometry(helix))
    for residue_number, letter in enumerate(sequence, 1):
        reference = residue(RESIDUE_NAMES[AMINO_ACIDS.index(letter)])
        expected = set(reference.atom_name[reference.element != "H"]) - (
            {"OXT"} if residue_number < len(sequence) else set()
        )
        assert sorted(atoms.atom_name[atoms.res_id == residue_number]) == sorted(expected)
    assert check_stereochemistry(atoms).d_residues == 0


def test_adjacent_cysteines_form_disulfide(engine, ubiquitin):
    cb_distances = compute_distances(compute_virtual_cb(ubiquitin.backbone)) + 99 * np.tri(76, k=10)
    pair = np.unravel_index(np.abs(cb_distances - 3.9).argmin(), cb_distances.shape)
    sequence = "".join("C" if k in pair else letter for k, letter in enumerate(ubiquitin.sequence))
    atoms, _ = build_relaxed_model(engine, sequence, ubiquitin.geometry)
    first, second = atoms.coord[atoms.atom_name == "SG"]
    assert np.linalg.norm(first - second) == pytest.approx(2.04, abs=0.2)


def test_relax_is_deterministic(engine, hairpin):
    first, second = (build_relaxed_model(engine, hairpin.sequence, hairpin.geometry)[0] for _ in range(2))
    np.testing.assert_array_equal(first.coord, second.coord)


def test_tethered_relax_repairs_bonds_and_keeps_gaps_and_breaks(engine, ubiquitin):
    backbone = ubiquitin.backbone[:36] + np.array([-2000, 50, 0])
    backbone[10:16] = 0.7 * backbone[10:16] + 0.3 * backbone[10:16, [CA]]  # shrunken, as in an average
    backbone[30:] += 4 * (backbone[30, CA] - backbone[29, CA]) / 3.8
    absent = [0, 18, 19, 21, 35]
    backbone[absent] = np.nan
    sequence = "".join("X" if k in absent else letter for k, letter in enumerate(ubiquitin.sequence[:36]))
    atoms, _ = engine.relax_backbone(sequence, backbone, None, 0, TETHERED_SCHEDULE)

    displacements = np.linalg.norm(extract_backbone(atoms, 36)[:, CA] - backbone[:, CA], axis=1)
    assert np.flatnonzero(np.isnan(displacements)).tolist() == absent
    assert np.sqrt(np.nanmean(displacements**2)) < 0.3
    assert np.nanmax(displacements) < 1
    assert check_stereochemistry(atoms).list_violations() == []
    assert "OXT" not in atoms.atom_name


def test_side_chains_match_crystal_rotamers(engine, shared):
    """A rotamer matches if its chi1 is within 40°."""
    native = read_trace(shared / "data/alignments/enzymes/1HKA_A/native.pdb.gz")
    atoms, _ = engine.relax_backbone(native.sequence, native.backbone, None, 0, TETHERED_SCHEDULE)
    errors = []
    for residue_number, native_atoms in enumerate(native.atoms, 1):
        model_atoms = dict(
            zip(*(values[atoms.res_id == residue_number] for values in (atoms.atom_name, atoms.coord)), strict=True)
        )
        for gamma in {"CG", "CG1", "OG", "OG1", "SG"} & {*native_atoms}:
            chi = [
                dihedral(*(np.array(values[name]) for name in ("N", "CA", "CB", gamma)))
                for values in (model_atoms, native_atoms)
            ]
            errors.append(np.cos(chi[0] - chi[1]))
    assert len(errors) > 100
    assert np.mean(np.array(errors) > np.cos(np.radians(40))) > 0.75


def test_residue_energies_are_lower_in_folded_region(engine, ubiquitin):
    folded = engine.compute_residue_energies(ubiquitin.sequence, ubiquitin.backbone, 0)
    assert folded[20:35].mean() < folded[-4:].mean() - 1
    assert folded[20:35].mean() < get_order_score_parameters(engine.energy_function).cutoff
    retained_indices = np.r_[:30, 36:76]  # a gap must not add energy
    gapped = engine.compute_residue_energies(
        "".join(np.array([*ubiquitin.sequence])[retained_indices]), ubiquitin.backbone[retained_indices], 0
    )
    assert np.abs(gapped - folded[retained_indices]).max() < 10  # the fitted term weights are about 2


def test_restraint_term_gradient_matches_finite_differences(hairpin):
    term = RestraintTerm(
        *Restraints(hairpin.geometry).select_tiles(RestraintSelection(cutoff=0.05, distance=1, angle=1))
    )
    rng, backbone = np.random.default_rng(0), hairpin.backbone
    atoms = np.stack([backbone[:, N], backbone[:, CA], compute_virtual_cb(backbone)]) + rng.normal(0, 0.2, (3, 18, 3))
    atoms = torch.tensor(atoms, dtype=torch.float32, requires_grad=True)
    term(*atoms).backward()
    for direction in torch.tensor(rng.normal(size=(5, 3, 18, 3)), dtype=torch.float32):
        numeric = (term(*(atoms + 2e-3 * direction)) - term(*(atoms - 2e-3 * direction))) / 4e-3
        assert numeric.item() == pytest.approx(
            (atoms.grad * direction).sum().item(), abs=0.01 * atoms.grad.norm().item()
        )


def test_tmol_residue_energies_sum_to_total(ubiquitin):
    engine = load_cached_engine("tmol")
    energies = engine.compute_residue_energy_terms(ubiquitin.sequence, ubiquitin.backbone, 0)
    # Repeat the same steps, and score with tmol's whole-pose module.
    score, pose = engine._packing_score, engine.pose_builder.build_pose(ubiquitin.sequence, ubiquitin.backbone)
    pose = engine.pack_side_chains(pose, 0.1, 0, has_side_chains=False, coverage=0.6)
    score.set_weight(ScoreType.fa_ljrep, engine._full_repulsion)
    terms = score.render_whole_pose_scoring_module(pose)(pose.coords, sum_terms=False)[:, 0].tolist()
    for score_type, total in zip(score.all_score_types(), terms, strict=True):
        assert energies[score_type.name].sum() == pytest.approx(total, rel=1e-3, abs=1e-2)


def test_preconditioner_accelerates_stiff_chain_minimization():
    """Bonds and angles are much stiffer than the force on the ends, so unpreconditioned steps make little progress."""
    start = torch.tensor(build_backbone(np.tile([-1.2, 2.4, np.pi], (6, 1)))[:, :3].reshape(-1, 3)).float()
    bonds, measure_end_distance = np.stack([np.arange(17), np.arange(1, 18)], 1), lambda x: (x[0] - x[-1]).norm()

    def compute_energy(x):
        strains = [(x[n:] - x[:-n]).norm(dim=1) - (start[n:] - start[:-n]).norm(dim=1) for n in (1, 2)]
        return (
            200 * strains[0].square().sum()
            + 50 * strains[1].square().sum()
            + 0.02 * (measure_end_distance(x) - 12) ** 2
        )

    identity, preconditioner = np.ones((1, 54)), compute_preconditioner(start, bonds, np.zeros(18))
    gains = [
        compute_energy(start) - compute_energy(minimize_coordinates(compute_energy, start, factor, 15))
        for factor in (identity, preconditioner)
    ]
    assert gains[1] > 3 * gains[0] > 0
