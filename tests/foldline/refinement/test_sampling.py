"""Tests of backbone idealization, rebuilding and recombination, and of the population."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT, ESTOGRAM_CENTRE_BIN, ESTOGRAM_EDGES, AccuracyEstimate
from foldline.core.bins import AXES
from foldline.folding.kernel.chain import allocate_coordinates
from foldline.folding.kernel.tether import Tether, compute_tether_energy
from foldline.refinement.chain import LinkedChain
from foldline.refinement.domains import find_domains
from foldline.refinement.plans import EFFORTS
from foldline.refinement.population import PopulationMember, admit_member, propose_offspring
from foldline.refinement.regions import select_graft_residues, select_unreliable_residues
from foldline.refinement.restraints import apply_estogram
from foldline.refinement.sampler import OffspringSampler, ParentModel
from foldline.structure.backbone import CA, C, N, compute_distances, compute_virtual_cb
from foldline.structure.compare import compare_coordinates
from tests.helpers import displace_segment


def build_exact_estimate(model, native):
    errors = compute_distances(compute_virtual_cb(model)) - compute_distances(compute_virtual_cb(native))
    return AccuracyEstimate(
        lddt=1 / (1 + np.abs(errors).mean(1)),
        estogram=np.eye(ESTOGRAM_BIN_COUNT)[np.searchsorted(ESTOGRAM_EDGES, errors)],
    )


def test_tether_is_rigid_invariant_and_matches_finite_differences(hairpin):
    rng = np.random.default_rng(0)
    tether = Tether.from_anchors(hairpin.backbone, rng.random((18, 4)))

    def compute_energy_and_gradient(backbone):
        xyz, gradient = allocate_coordinates(18), allocate_coordinates(18)
        xyz[:4, :, :18] = backbone.transpose(1, 2, 0)
        return compute_tether_energy(tether, xyz, gradient), gradient[:4, :, :18].transpose(2, 0, 1)

    moved = hairpin.backbone @ Rotation.random(rng=rng).as_matrix() + 7
    assert compute_energy_and_gradient(moved)[0] == pytest.approx(0, abs=1e-3)
    noisy, step = moved + rng.normal(0, 0.5, moved.shape), rng.normal(0, 0.01, moved.shape)
    difference = (compute_energy_and_gradient(noisy + step)[0] - compute_energy_and_gradient(noisy - step)[0]) / 2
    assert difference == pytest.approx((compute_energy_and_gradient(noisy)[1] * step).sum(), rel=0.01)


def test_idealization_repairs_bonds_and_keeps_gaps_and_breaks(ubiquitin):
    start = ubiquitin.backbone + np.random.default_rng(0).normal(0, 0.15, (76, 4, 3))
    start[70:] += 6 * (start[70, CA] - start[69, CA]) / 3.8
    start[30:36] = np.nan
    fitted = LinkedChain(ubiquitin.sequence, ubiquitin.geometry, start).idealize_backbone(start)
    assert np.array_equal(np.isnan(fitted), np.isnan(start))
    assert compare_coordinates(fitted[:, CA], start[:, CA]).rmsd < 0.5
    bonds = np.linalg.norm(fitted[:-1, C] - fitted[1:, N], axis=1)
    assert bonds[69] > 5
    assert np.nanmax(np.abs(np.delete(bonds, 69) - 1.33)) < 0.01


def test_estogram_shifts_expected_distance(hairpin):
    estogram = np.eye(ESTOGRAM_BIN_COUNT)[
        np.full((18, 18), ESTOGRAM_CENTRE_BIN + 2)
    ]  # the model's are 1 to 2 Å too long
    dist, model_distances = (
        apply_estogram(hairpin.geometry, hairpin.backbone, estogram).dist,
        compute_distances(compute_virtual_cb(hairpin.backbone)),
    )
    shift = (model_distances - dist[..., 1:] @ AXES["dist"].centres)[(model_distances > 6) & (model_distances < 19)]
    assert 1 <= shift.min() <= shift.max() <= 2


def test_offspring_improve_with_exact_estograms(ubiquitin):
    rng, native = np.random.default_rng(0), ubiquitin.backbone
    sampler = OffspringSampler(ubiquitin.sequence, native, ubiquitin.geometry)
    first, second = (
        sampler.chain.idealize_backbone(displace_segment(native, rows)) for rows in (slice(20, 36), slice(48, 62))
    )
    parent, partner = (ParentModel(backbone, build_exact_estimate(backbone, native)) for backbone in (first, second))
    before = compare_coordinates(first[:, CA], native[:, CA]).lddt
    for other in (None, partner):
        children = [sampler.sample_offspring(parent, other, False, rng) for _ in range(4)]
        assert max(compare_coordinates(backbone[:, CA], native[:, CA]).lddt for backbone in children) > before + 0.01


@given(st.integers(40, 300), st.integers(0, 2**31), st.booleans())
def test_selected_regions_have_lowest_lddt(length, seed, aggressive):
    rng = np.random.default_rng(seed)
    lddt = 0.6 + 0.3 * np.sin(np.arange(length) / 7 + rng.uniform(0, 6)) + rng.normal(0, 0.02, length)
    is_unreliable, is_grafted = (
        select_unreliable_residues(lddt, aggressive, rng),
        select_graft_residues(lddt, np.full(length, 0.6)),
    )
    assert 0.02 < is_unreliable.mean() < (0.56 if aggressive else 0.26)
    assert lddt[is_unreliable].mean() < lddt[~is_unreliable].mean()
    assert 0.1 < is_grafted.mean() < 0.56
    assert lddt[is_grafted].mean() < lddt[~is_grafted].mean()


def test_population_keeps_best_member_of_each_niche(ubiquitin):
    native = ubiquitin.backbone
    others = [displace_segment(native, slice(first, first + 25), 12) for first in (0, 25, 50)]
    population = []
    for backbone, score in [(native, 0.5), (native + 1, 0.6), (others[0], 0.4), (others[1], 0.3), (others[2], 0.35)]:
        admit_member(population, PopulationMember(backbone, score), 3, 0)
    assert [member.score for member in population] == [0.6, 0.4, 0.35]

    population += [PopulationMember(native, 0.1) for _ in range(5)]
    rounds = [propose_offspring(population, EFFORTS["laptop"], np.random.default_rng(0)) for _ in range(2)]
    assert not {proposal.parent for proposal in rounds[0]} & {proposal.parent for proposal in rounds[1]}
    assert sum(proposal.partner is not None for proposal in rounds[0]) == len(rounds[0]) // 2


def test_only_independent_domains_are_refined(ubiquitin):
    backbone, offset = ubiquitin.backbone, np.array([80, 0, 0])

    def describe_domains(*parts):
        return [(domain.segments, domain.skip_reason) for domain in find_domains(np.concatenate(parts))]

    assert describe_domains(backbone) == [([(1, 76)], "")]
    (first, first_skip_reason), (second, _) = describe_domains(backbone, backbone + offset)
    assert (first_skip_reason, first[0][0], second[0][1]) == ("", 1, 152)
    assert 70 <= first[0][1] <= 78
    assert {skip_reason for _, skip_reason in describe_domains(backbone[:38], backbone + offset, backbone[38:])} == {
        "it is intertwined with another domain"
    }
