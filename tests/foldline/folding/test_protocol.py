from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from biotite.structure.io.pdb import PDBFile
from xopen import xopen

from foldline.core.bins import AXES
from foldline.folding.protocol import BackboneSampler
from foldline.folding.torsions import TorsionModel
from foldline.formats.fasta import read_targets
from foldline.formats.restraints import read_restraints
from foldline.formats.traces import read_trace
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import CA, compute_torsions
from foldline.structure.compare import compare_coordinates
from tests.helpers import build_geometry


def fold_best_model(sampler, count):
    return min(
        (sampler.fold_backbone(0, model_index) for model_index in range(count)), key=lambda model: model.energy
    ).coordinates


def test_exact_restraints_reproduce_native_structure(ubiquitin):
    model = fold_best_model(BackboneSampler(ubiquitin.sequence, ubiquitin.geometry), 5)
    assert compare_coordinates(model[:70, CA], ubiquitin.backbone[:70, CA]).rmsd < 0.6


def test_polish_reduces_error_from_biased_angles(ubiquitin):
    biased_geometry = replace(ubiquitin.geometry, theta=ubiquitin.geometry.theta[..., [0, *np.roll(range(1, 37), 2)]])
    plain, polished = (
        BackboneSampler(ubiquitin.sequence, biased_geometry).fold_backbone(0, 2, polish=polish).coordinates
        for polish in (False, True)
    )
    assert (
        compare_coordinates(polished[:, CA], ubiquitin.backbone[:, CA]).lddt
        > compare_coordinates(plain[:, CA], ubiquitin.backbone[:, CA]).lddt
    )


def test_model_depends_only_on_seed_and_index(ubiquitin):
    sampler = BackboneSampler(ubiquitin.sequence, ubiquitin.geometry)
    with ThreadPoolExecutor(4) as pool:
        concurrent_models = list(pool.map(lambda model_index: sampler.fold_backbone(7, model_index), range(4)))
    sequential_sampler = BackboneSampler(ubiquitin.sequence, ubiquitin.geometry)
    for model_index in (3, 0):
        np.testing.assert_array_equal(
            sequential_sampler.fold_backbone(7, model_index).coordinates, concurrent_models[model_index].coordinates
        )
    assert not np.array_equal(sequential_sampler.fold_backbone(8, 0).coordinates, concurrent_models[0].coordinates)


@pytest.mark.parametrize(("name", "gdt_ts"), [("T1078", 80), ("T1008", 68), ("1guuA", 90)])
def test_external_restraints_reach_expected_gdt_ts(shared, name, gdt_ts):
    path = shared / "data/casp/restraints" / name
    sequence, native = read_targets(path / "sequence.fasta")[0].sequence, read_trace(path / "native.pdb.gz")
    with (path / "prediction.npz").open("rb") as file:
        model = fold_best_model(BackboneSampler(sequence, read_restraints(file, len(sequence)).geometry), 15)
    rows = [residue_number - 1 for residue_number, _ in native.labels]
    assert compare_coordinates(model[rows, CA], native.coordinates).gdt_ts >= gdt_ts


@pytest.mark.parametrize("seed", range(20))
def test_distance_only_restraints_preserve_chirality(three_helices, seed):
    sampler, native = three_helices
    model = min(
        (sampler.fold_backbone(seed, model_index) for model_index in range(15)), key=lambda model: model.energy
    ).coordinates
    assert compare_coordinates(model[:, CA], native).gdt_ts > 80
    assert np.mean(compute_torsions(model)[1:, 0] < 0) > 0.75


@pytest.fixture(scope="module")
def three_helices(shared):
    path = shared / "data/casp/restraints/1guuA/native.pdb.gz"
    with xopen(path) as file:
        backbone = extract_backbone(PDBFile.read(file).get_structure(1))
    geometry = build_geometry(backbone)
    for name in AXES.keys() - {"dist"}:
        angles = geometry.get_arrays()[name][..., 1:]
        angles[:] = angles.mean(-1, keepdims=True)
    return BackboneSampler(read_trace(path).sequence, geometry), backbone[:, CA]


def test_initial_torsions_follow_adjacent_pair_geometry(ubiquitin):
    start = TorsionModel(ubiquitin.sequence, ubiquitin.geometry).sample_torsions(np.random.default_rng(0))
    assert (
        np.nanmean(np.cos(start - compute_torsions(ubiquitin.backbone))[:, :2]) > 0.75
    )  # the background alone gives about 0.3


def test_initial_torsions_follow_predicted_torsions_and_cis_bonds(ubiquitin):
    predicted = np.zeros((76, 36, 36), np.float32)
    predicted[:, 11, 13] = 1  # phi -65°, psi -45°
    geometry = replace(ubiquitin.geometry, torsions=predicted, cis=(np.arange(76) == 17).astype(np.float32))
    start = np.degrees(TorsionModel(ubiquitin.sequence, geometry).sample_torsions(np.random.default_rng(0)))
    assert np.abs(start[:, :2] - [-65, -45]).max() < 30
    assert np.flatnonzero(start[:, 2] == 0).tolist() == [17]
