import re
import subprocess
import tracemalloc

import biotite.structure
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldline.formats.pairing import pair_with_native
from foldline.formats.traces import read_trace
from foldline.structure.backbone import CA
from foldline.structure.compare import compare_coordinates, compute_residue_lddt
from foldline.structure.superpose import compute_optimal_rotation


def assert_agrees_with_tmscore(program, model, native, directory):
    paths = [directory / "model.pdb", directory / "native.pdb"]
    for path, trace in zip(paths, (model, native), strict=True):
        rows = ((n, xyz) for n, xyz in enumerate(trace, 1) if np.isfinite(xyz).all())
        path.write_text("".join(f"ATOM  {n:5}  CA  ALA A{n:4}    {x:8.3f}{y:8.3f}{z:8.3f}\n" for n, (x, y, z) in rows))
    report = subprocess.run([program, *paths], capture_output=True, text=True, check=True).stdout

    def parse_reported_score(label):
        return float(re.search(rf"^{label}\s*= *([\d.]+)", report, re.M)[1])

    scores = compare_coordinates(model, native)
    assert scores.tm_score == pytest.approx(parse_reported_score("TM-score"), abs=0.002)
    assert scores.gdt_ts == pytest.approx(100 * parse_reported_score("GDT-TS-score"), abs=0.5)
    assert scores.gdt_ha == pytest.approx(100 * parse_reported_score("GDT-HA-score"), abs=0.5)
    assert scores.rmsd == pytest.approx(parse_reported_score("RMSD of  the common residues"), abs=0.002)


@pytest.mark.parametrize("drift", [0.05, 0.3, 1.0, 3.0])
@pytest.mark.parametrize("length", [17, 76])
def test_scores_match_tmscore(tmscore, ubiquitin, drift, length, tmp_path):
    native = ubiquitin.backbone[:length, CA]
    model = (native + np.random.default_rng(0).normal(0, drift, native.shape).cumsum(0)).round(3)
    model[5:8] = np.nan
    assert_agrees_with_tmscore(tmscore, model, native, tmp_path)


def test_casp_model_scores_match_tmscore(tmscore, shared, tmp_path):
    models = sorted(shared.glob("data/casp/decoys/T*/*.pdb.gz"))[::12]
    assert len(models) > 20
    for path in models:
        native = read_trace(path.with_name("native.pdb.gz"))
        assert_agrees_with_tmscore(tmscore, pair_with_native(read_trace(path), native), native.coordinates, tmp_path)


def test_lddt_matches_biotite(ubiquitin_atoms):
    native = ubiquitin_atoms[ubiquitin_atoms.atom_name == "CA"]
    model = native.coord + np.random.default_rng(1).normal(0, 1, native.coord.shape).astype(np.float32)
    assert compare_coordinates(model, native.coord).lddt == pytest.approx(
        biotite.structure.lddt(native, model), abs=1e-3
    )
    expected = biotite.structure.lddt(native, model, aggregation="residue")
    np.testing.assert_allclose(compute_residue_lddt(model, native.coord), expected, atol=1e-2)


@given(st.integers(0, 2**31))
def test_rigid_copy_scores_perfectly_and_mirror_image_does_not(ubiquitin, seed):
    native = ubiquitin.backbone[:40, CA]
    moved = Rotation.random(rng=seed).apply(native) + seed % 1000
    scores = compare_coordinates(moved, native)
    assert (scores.gdt_ha, scores.tm_score, scores.lddt, scores.rmsd) == pytest.approx((100, 1, 1, 0), abs=1e-4)
    assert compare_coordinates(-moved, native).gdt_ts < 60


@given(st.integers(0, 2**31), st.sampled_from([(1, 1, 1), (1, 1, 0), (1, 0.01, 0.01), (1, 0, 0), (0, 0, 0)]))
def test_best_rotation_matches_singular_value_decomposition(seed, shape):
    rng = np.random.default_rng(seed)
    model, native = rng.normal(0, 10, (2, 5, 3)) * shape @ Rotation.random(2, rng=rng).as_matrix()
    covariance = model.T @ native
    rotation, singular = np.array(compute_optimal_rotation(covariance)), np.linalg.svdvals(covariance)
    np.testing.assert_allclose(
        [*(rotation @ rotation.T).flat, np.linalg.det(rotation)], [*np.eye(3).flat, 1], atol=1e-9
    )
    assert np.trace(rotation @ covariance) == pytest.approx(
        singular @ [1, 1, np.sign(np.linalg.det(covariance))], rel=1e-7
    )


def test_lddt_of_long_chain_is_exact_in_bounded_memory():
    rng = np.random.default_rng(0)
    native = rng.normal(0, 20, (2000, 3))
    model = native + rng.normal(0, 1, native.shape)
    tracemalloc.start()
    scores = compute_residue_lddt(model, native)
    peak_size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_size < 8 * len(native) ** 2 / 2  # half of one full distance matrix
    index = int(np.linalg.norm(native[1500:], axis=1).argmin()) + 1500
    native_distances, model_distances = (np.linalg.norm(points - points[index], axis=1) for points in (native, model))
    errors = np.abs(native_distances - model_distances)[(native_distances > 0) & (native_distances < 15)]
    assert scores[index] == pytest.approx(np.mean(errors[:, None] < [0.5, 1, 2, 4]))
