"""Tests of refinement with the shipped networks."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from foldline.accuracy.features import CandidateModel
from foldline.folding.protocol import BackboneSampler
from foldline.refinement.corrector import solve_equilibrium
from foldline.refinement.plans import EFFORTS
from foldline.refinement.refiner import ModelRefiner, RefinementNetworks
from foldline.structure.backbone import CA
from foldline.structure.compare import compare_coordinates
from foldline.training.margins import fit_margins, run_refinement
from tests.helpers import displace_segment

QUICK_PLAN = replace(
    EFFORTS["laptop"], initial_rebuild_count=4, iteration_count=1, trajectory_count=3, moves_per_round=2
)


@pytest.fixture(autouse=True)
def _use_quick_plan(monkeypatch):
    monkeypatch.setitem(EFFORTS, "laptop", QUICK_PLAN)


@pytest.fixture(scope="module")
def networks():
    return RefinementNetworks()


@pytest.fixture(scope="module")
def peers(ubiquitin):
    sampler = BackboneSampler(ubiquitin.sequence, ubiquitin.geometry)
    return [sampler.fold_backbone(0, model_index).coordinates for model_index in range(3)]


def test_equilibrium_satisfies_consistent_springs(hairpin):
    ca = torch.tensor(hairpin.backbone[:, CA], dtype=torch.float32)
    expected_displacements = 0.02 * torch.randn(18, 3, generator=torch.manual_seed(0))
    expected_displacements -= expected_displacements.mean(0)
    ca = 1.25 * ca  # stretch the chain so that no bond spring applies
    springs = torch.cat(
        [torch.tensor([2.5, 4, -9]).expand(18, 18, 3), expected_displacements - expected_displacements[:, None]], -1
    )
    torch.testing.assert_close(solve_equilibrium(springs, ca), expected_displacements, atol=2e-3, rtol=0)


def test_corrector_is_equivariant_and_lowers_rmsd(networks, ubiquitin, peers):
    start, rotation = displace_segment(ubiquitin.backbone, slice(22, 36)), Rotation.from_rotvec([1, 2, 0.5]).as_matrix()
    corrected, corrected_rotated = (
        networks.corrector.correct_backbone(ubiquitin.sequence, ubiquitin.geometry, CandidateModel(backbone), peers)
        for backbone in (start, start @ rotation + 30)
    )
    np.testing.assert_allclose(corrected_rotated, corrected @ rotation + 30, atol=0.3)
    before, after = (
        compare_coordinates(backbone[:, CA], ubiquitin.backbone[:, CA]).rmsd for backbone in (start, corrected)
    )
    assert after < 0.7 * before


def test_both_protocols_repair_displaced_helix(networks, ubiquitin, peers):
    start = displace_segment(ubiquitin.backbone, slice(22, 36))
    start[60:63] = np.nan
    arguments = (ubiquitin.sequence, start, ubiquitin.geometry, peers, False)
    annealer = ModelRefiner(networks, replace(QUICK_PLAN, is_experimental=True), *arguments)
    annealed = annealer.anneal_backbones([], np.random.default_rng(0))
    assert len(annealed) == QUICK_PLAN.trajectory_count
    before = compare_coordinates(start[:, CA], ubiquitin.backbone[:, CA]).gdt_ha
    for result in (run_refinement(networks, *arguments), annealer.build_result(annealed)):
        assert not result.kept_start
        assert np.array_equal(np.isnan(result.models[0]), np.isnan(start))
        assert compare_coordinates(result.models[0][:, CA], ubiquitin.backbone[:, CA]).gdt_ha > before + 3
    assert replace(result, start_lddt=1).models[0] is start


def test_margin_separates_gains_from_losses(tmp_path):
    outcomes = [
        (kind, gain / 100, gain - loss) for kind, loss in (("careful", 1.5), ("bold", 4.5)) for gain in range(9)
    ]
    fit_margins(outcomes, tmp_path / "margins.json")
    margins = json.loads((tmp_path / "margins.json").read_text())
    assert 0.01 <= margins["careful"] < 0.02
    assert 0.04 <= margins["bold"] < 0.05


def test_refinement_preserves_chain_break(networks, ubiquitin, peers):
    start = ubiquitin.backbone.copy()
    start[66:] += 1.2 * (start[66, CA] - start[65, CA]) / 3.8  # the prediction would close it
    result = run_refinement(networks, ubiquitin.sequence, start, ubiquitin.geometry, peers, False)
    assert all(np.linalg.norm(backbone[66, CA] - backbone[65, CA]) > 4.5 for backbone in result.models)
