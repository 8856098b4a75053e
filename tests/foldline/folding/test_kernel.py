import platform
import re
from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline, CubicSpline
from scipy.signal import savgol_filter

from foldline.folding.kernel import chain, contact_terms, lanes, pair_terms, vectors
from foldline.folding.kernel.energy import evaluate_energy
from foldline.folding.kernel.minimize import minimize_energy
from foldline.folding.protocol import BackboneSampler, MinimizationStage, build_atom_mask
from foldline.folding.restraints import Restraints, RestraintSelection
from foldline.folding.splines import fit_angle_splines, fit_distance_splines
from foldline.folding.torsions import build_backbone
from foldline.structure.backbone import compute_pair_geometry, compute_torsions, compute_virtual_cb

ZERO_STAGE = MinimizationStage(distance=0, angle=0, repulsion=0, hydrogen_bonds=0, iterations=0)
ZERO_FIXED_WEIGHTS = {"ramachandran_weight": 0.0, "omega_weight": 0.0, "disulfide_weight": 0.0}


@pytest.fixture(scope="module")
def sampler(ubiquitin):
    return BackboneSampler(ubiquitin.sequence, ubiquitin.geometry)


def perturb_native_torsions(ubiquitin, noise):
    angles = np.nan_to_num(compute_torsions(ubiquitin.backbone), nan=3.0)
    return (angles + np.random.default_rng(0).normal(0, noise, angles.shape)).astype(np.float32)


def compute_energy_and_gradient(terms, angles):
    gradient = np.zeros_like(angles)
    xyz = chain.allocate_coordinates(len(angles))
    return evaluate_energy(terms, angles, xyz, xyz.copy(), gradient), gradient


def build_spline(coefficients, lower, upper):
    segments = len(coefficients) - 3
    return BSpline(lower + (upper - lower) / segments * np.arange(-3, segments + 4), coefficients, 3)


@given(st.integers(0, 2**31))
def test_built_backbone_has_given_torsions_and_ideal_bonds(seed):
    angles = np.random.default_rng(seed).uniform(-np.pi, np.pi, (20, 3)).astype(np.float32)
    xyz = chain.allocate_coordinates(20)
    chain.build_coordinates(angles, xyz)
    backbone = build_backbone(angles)
    assert np.nanmin(np.cos(compute_torsions(backbone) - angles)) > 1 - 1e-6
    bonds = np.linalg.norm(np.diff(backbone[:, :3].reshape(-1, 3), axis=0), axis=1)
    np.testing.assert_allclose(bonds, np.tile([1.458, 1.525, 1.329], 20)[:-1], atol=1e-4)
    np.testing.assert_allclose(xyz[chain.CB, :, :20].T, compute_virtual_cb(backbone), atol=1e-4)


@pytest.mark.parametrize(
    ("stage", "fixed_weights"),
    [
        pytest.param(replace(ZERO_STAGE, distance=1), {}, id="distance"),
        pytest.param(replace(ZERO_STAGE, attraction=1), {}, id="pull"),
        pytest.param(replace(ZERO_STAGE, angle=1), {}, id="angle"),
        pytest.param(replace(ZERO_STAGE, repulsion=1), {}, id="repulsion"),
        pytest.param(replace(ZERO_STAGE, hydrogen_bonds=1), {}, id="hydrogen_bonds"),
        pytest.param(ZERO_STAGE, {"ramachandran_weight": 1.0}, id="ramachandran"),
        pytest.param(ZERO_STAGE, {"omega_weight": 1.0}, id="omega"),
        pytest.param(ZERO_STAGE, {"disulfide_weight": 1.0}, id="disulfide"),
    ],
)
def test_each_gradient_matches_finite_differences(sampler, ubiquitin, stage, fixed_weights):
    terms = sampler.build_terms(stage, 0.05, disulfides=np.array([[3, 11], [22, 26]], np.int32))
    terms = terms._replace(**ZERO_FIXED_WEIGHTS | fixed_weights)
    angles = perturb_native_torsions(ubiquitin, 0.08)
    _, analytic = compute_energy_and_gradient(terms, angles)
    numeric = np.zeros_like(analytic)
    for index in np.ndindex(angles.shape):
        step = np.zeros_like(angles)
        step[index] = 5e-4
        numeric[index] = (
            compute_energy_and_gradient(terms, angles + step)[0] - compute_energy_and_gradient(terms, angles - step)[0]
        ) / 1e-3
    assert np.linalg.norm(analytic) > 0.1
    assert np.linalg.norm(numeric - analytic) < 0.01 * np.linalg.norm(analytic)


@pytest.mark.parametrize("cutoff", [0.05, 0.45])
def test_restraint_energy_matches_reference_loop(hairpin, cutoff):
    geometry, angles = hairpin.geometry, perturb_native_torsions(hairpin, 0.1)
    maps = compute_pair_geometry(build_backbone(angles).astype(np.float64))
    fade = np.sin(maps["phi"]) ** 2 / (np.sin(maps["phi"]) ** 2 + 0.01)

    def compute_angle_energy(name, i, j):
        coefficients = fit_angle_splines(geometry.get_arrays()[name][i, j], periodic=name != "phi")
        return build_spline(coefficients, 0 if name == "phi" else -np.pi, np.pi)(maps[name][i, j])

    expected = 0
    for i, j in zip(*np.triu_indices(18, 3), strict=True):
        if geometry.dist[i, j, 5:].sum() >= cutoff:
            expected += 2 * build_spline(fit_distance_splines(geometry.dist[i, j]), 0.25, 19.75)(
                min(maps["dist"][i, j], 19.75)
            )
        if 1 - geometry.omega[i, j, 0] >= cutoff + 0.25:
            expected += fade[i, j] * fade[j, i] * compute_angle_energy("omega", i, j)
            expected += fade[i, j] * compute_angle_energy("theta", i, j) + fade[j, i] * compute_angle_energy(
                "theta", j, i
            )
            expected += compute_angle_energy("phi", i, j) + compute_angle_energy("phi", j, i)
    terms = (
        BackboneSampler(hairpin.sequence, geometry)
        .build_terms(replace(ZERO_STAGE, distance=2, angle=1), cutoff)
        ._replace(**ZERO_FIXED_WEIGHTS)
    )
    assert compute_energy_and_gradient(terms, angles)[0] == pytest.approx(expected, rel=1e-4)


def test_distance_spline_matches_published_formula():
    p = np.random.default_rng(0).dirichlet(np.full(37, 5.0))
    centres = 4.25 + 0.5 * np.arange(32)
    energy = -0.5 - np.log((p[5:] + 1e-4) / (p[36] * (centres / 19.5) ** 1.57))
    smoothed = savgol_filter(np.concatenate([max(energy[0], 0) + np.array([10, 3, 0.5]), energy]), 7, 3)
    actual = build_spline(fit_distance_splines(p), 0.25, 19.75)
    np.testing.assert_allclose(actual(centres) - actual(19.75), smoothed[3:] - smoothed[-1], atol=1e-3)
    assert actual(1.0) > actual(3.0) > actual(4.25)


@pytest.mark.parametrize("bins", [24, 36])
def test_angle_spline_interpolates_and_wraps(bins):
    centres = (np.arange(bins) + 0.5) * 2 * np.pi / bins - np.pi
    p = np.exp(2 * np.cos(centres - 3)) / 100
    actual = build_spline(fit_angle_splines(np.concatenate([[0], p]), periodic=True), -np.pi, np.pi)
    expected = CubicSpline(centres, -np.log(p + 1e-4))
    np.testing.assert_allclose(actual(centres) - actual(0), expected(centres) - expected(0), atol=1e-3)
    assert actual(-np.pi) == pytest.approx(actual(np.pi), abs=1e-4)


def test_selection_excludes_distant_pairs_and_skipped_residues(ubiquitin):
    skipped = np.arange(76) == 9
    selection = RestraintSelection(cutoff=0.05, distance=1, angle=1, max_separation=11)
    for tiles in Restraints(ubiquitin.geometry).select_tiles(selection, skipped):
        tile, lane = np.nonzero(tiles.weights[:, 0])
        i, j = tiles.indices[tile, 0], tiles.indices[tile, 1] + lane
        assert set(j - i) == set(range(3, 12))
        assert 9 not in {*i, *j}


def test_helix_has_one_hydrogen_bond_per_residue(ubiquitin):
    terms = BackboneSampler("A" * 76, ubiquitin.geometry).build_terms(
        replace(ZERO_STAGE, hydrogen_bonds=1, repulsion=1), 0.05
    )
    helix, strand = (
        np.radians(np.tile(degrees, (76, 1))).astype(np.float32) for degrees in ([-62, -42, 180], [-120, 130, 180])
    )
    assert -1.2 * 72 < compute_energy_and_gradient(terms._replace(**ZERO_FIXED_WEIGHTS), helix)[0] < -0.7 * 72
    assert compute_energy_and_gradient(terms._replace(**ZERO_FIXED_WEIGHTS), strand)[0] == 0


@given(st.integers(0, 2**31))
def test_repulsion_counts_every_present_pair(seed):
    rng, xyz, atom_mask = np.random.default_rng(seed), chain.allocate_coordinates(90), build_atom_mask("AAG" * 30)
    chain.build_coordinates((rng.uniform(-np.pi, np.pi, (90, 3)) * [1, 1, 0] + [0, 0, np.pi]).astype(np.float32), xyz)
    atom_mask[:, (gap := rng.integers(70)) : gap + rng.integers(20)] = 0
    atoms, residues = np.nonzero(atom_mask[: chain.H])
    points, limits = xyz[atoms, :, residues], contact_terms._REPULSION_DISTANCES[atoms[:, None], atoms] ** 2
    overlaps = np.maximum(limits - np.square(points[:, None] - points).sum(-1), 0)
    expected = (overlaps**2 / limits)[residues - residues[:, None] >= 2].sum()
    assert contact_terms.compute_contact_energy(atom_mask, 1.0, 0.0, xyz, xyz.copy()) == pytest.approx(
        expected, rel=1e-3, abs=1e-3
    )


def test_minimizer_finds_stationary_point(sampler, ubiquitin):
    terms, angles = sampler.build_terms(sampler.protocol.ramp[-1], 0.05), perturb_native_torsions(ubiquitin, 0.1)
    initial_energy, initial_gradient = compute_energy_and_gradient(terms, angles)
    energy = minimize_energy(terms, angles, 1000, 1e-3)
    assert energy == pytest.approx(compute_energy_and_gradient(terms, angles)[0])
    assert energy < initial_energy
    assert np.linalg.norm(compute_energy_and_gradient(terms, angles)[1]) < 0.01 * np.linalg.norm(initial_gradient)


def test_arctan2_matches_numpy_in_every_quadrant():
    @numba.njit
    def compute_angles(y, x, actual):
        for k in range(0, len(x), lanes.LANE_COUNT):
            lanes.accumulate_lanes(
                actual, (k,), vectors.compute_arctan2(lanes.load_lanes(y, (k,)), lanes.load_lanes(x, (k,)))
            )

    y, x = np.random.default_rng(0).normal(size=(2, 4096)).astype(np.float32)
    actual = np.zeros_like(x)
    compute_angles(y, x, actual)
    np.testing.assert_allclose(actual, np.arctan2(y, x), atol=2e-5)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_orientation_kernel_uses_packed_float32(sampler):
    uncached_kernel = numba.njit(error_model="numpy")(
        pair_terms.compute_orientation_energy.py_func
    )  # cached code has no listing
    xyz = chain.allocate_coordinates(76)
    uncached_kernel(sampler.build_terms(sampler.protocol.ramp[0], 0.05).orientations, xyz, xyz.copy())
    assembly = uncached_kernel.inspect_asm(uncached_kernel.signatures[0])
    packed, scalar = (
        len(re.findall(rf"\bv?(?:mul|div|sqrt|fn?m(?:add|sub)\d+){kind}\b", assembly)) for kind in ("ps", "s[sd]")
    )
    assert packed > 200
    assert scalar < packed / 20
    assert "atan2" not in assembly.replace("arctan2", "")
