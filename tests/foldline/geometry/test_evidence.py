"""MSAs, templates and the merge, with the shipped network."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.bins import AXES, CONTACT_BINS, compute_pair_labels
from foldline.core.msa import GAP, Msa
from foldline.core.sequence import encode_sequence
from foldline.errors import SetupError
from foldline.formats.restraints import read_restraints, write_restraints
from foldline.geometry.covariation import PROPERTY_COUNT, Covariation, compute_msa_features
from foldline.geometry.evidence import Evidence
from foldline.geometry.regions import find_template_regions
from foldline.geometry.views import compute_consensus
from foldline.nn import memory
from foldline.nn.logits import compute_divergence, convert_to_logits, merge_predictions
from foldline.structure.backbone import compute_pair_geometry
from foldline.training.corpus import read_aligned_chains
from foldline.training.objective import compute_long_range_precision
from tests.helpers import UBIQUITIN, Protein, S, build_geometry, build_template, mutate_sequence

CPU = torch.device("cpu")


def build_msa(rows):
    residues = np.array([encode_sequence(row) for row in rows], np.uint8)
    return Msa(residues, np.zeros_like(residues, bool))


def compute_distance_error(geometry, backbone):
    """Return the mean error in Å, over pairs that are far apart in sequence and near in space."""
    true = compute_pair_geometry(backbone)["dist"]
    likeliest = AXES["dist"].centres[geometry.dist[..., 1:].argmax(-1)]
    return np.abs(likeliest - true)[np.triu(true < 15, 6)].mean()


@pytest.fixture(scope="module")
def mutant(ubiquitin):
    """Ubiquitin's shape with a sequence that no language model would fold that way."""
    return replace(ubiquitin, sequence=mutate_sequence(UBIQUITIN, 0.75, np.random.default_rng(0)))


@pytest.fixture(scope="module")
def evidence(predictor, mutant):
    return Evidence(mutant.sequence, predictor.compute_features(mutant.sequence))


def test_couplings_are_the_shrunk_inverse_covariance():
    rng, covariation = np.random.default_rng(0), Covariation().requires_grad_(False)
    covariation.basis.normal_(generator=torch.manual_seed(0))
    msa = compute_msa_features(build_msa([mutate_sequence(S[:8], 0.6, rng) for _ in range(40)]), CPU)
    x, weights = covariation.basis[msa.residues].flatten(1).numpy(), msa.weights.numpy()
    shrinkage = np.e / np.sqrt(weights.sum())
    inverse = np.linalg.inv(np.cov(x.T, aweights=weights, ddof=0) + shrinkage * np.eye(x.shape[1]))
    expected = -shrinkage * inverse.reshape(8, PROPERTY_COUNT, 8, PROPERTY_COUNT)[2, :, 5]
    np.testing.assert_allclose(covariation.compute_couplings(msa)[2, 5], expected.flatten(), atol=1e-4)


def test_covariation_alone_finds_contacts_in_real_msas(predictor, shared):
    chains = [pair for pair in read_aligned_chains(shared / "data/alignments") if pair[0].id.startswith("pfam")][:6]
    precisions = []
    for chain, alignment in chains:
        dist = predictor.predict_from_evidence(Evidence(chain.sequence), [Msa.from_alignment(alignment)]).geometry.dist
        precisions.append(
            compute_long_range_precision(
                torch.tensor(dist).float().log(), torch.tensor(compute_pair_labels(chain.backbone)["dist"])
            )
        )
    assert np.mean(precisions) > 0.45


@pytest.mark.parametrize("rows", [[S], [S] * 30, [S, "-" * 30], [S, "X" * 30], [S, *[S[:15] + "-" * 15] * 5]])
def test_msa_without_information_gives_a_valid_prediction(predictor, rows):
    geometry = predictor.predict_geometry(S, [build_msa(rows)]).geometry
    assert read_restraints(io.BytesIO(write_restraints(geometry)), len(S)).layout == "trRosetta2"
    assert geometry.torsions[4:11, 9:14, 11:16].sum((1, 2)).min() > 0.5  # its first helix


def test_template_is_followed_and_named(predictor, evidence, mutant):
    shapeless = Protein(mutant.sequence[::-1], mutant.backbone[::-1].copy(), None)
    wrong = replace(
        build_template(shapeless, pvalue=3e-4), similarity=np.ones(76, np.uint8), confidence=np.full(76, 4, np.uint8)
    )
    prediction = predictor.predict_from_evidence(replace(evidence, templates=[wrong, build_template(mutant)]), [])
    assert compute_distance_error(prediction.geometry, mutant.backbone) < 0.5
    assert compute_distance_error(predictor.predict_from_evidence(evidence, []).geometry, mutant.backbone) > 1.5
    assert prediction.usage[:, 0].mean() < 0.1 < 0.3 < prediction.usage[:, 1].mean()


def test_each_region_names_its_own_template(predictor, evidence, mutant):
    halves = [build_template(mutant, residues=part) for part in (slice(0, 38), slice(38, 76))]
    (first, left), (second, right) = find_template_regions(
        predictor.predict_from_evidence(replace(evidence, templates=halves), []).usage
    )
    assert (first.start, list(left), second.stop, list(right)) == (0, [0], 76, [1])
    assert 32 < first.stop == second.start < 44


@pytest.mark.parametrize("angle_bins", [24, 36])
def test_another_predictors_confident_restraints_prevail(predictor, evidence, mutant, angle_bins):
    geometry = predictor.predict_from_evidence(evidence, [], [build_geometry(mutant.backbone, angle_bins)]).geometry
    assert compute_distance_error(geometry, mutant.backbone) < 0.5
    contacts = np.triu(mutant.geometry.dist[..., CONTACT_BINS].sum(-1) > 0.9, 6)
    assert np.median(np.abs(geometry.theta.argmax(-1) - mutant.geometry.theta.argmax(-1))[contacts]) <= 1
    assert geometry.torsions.shape == (76, 36, 36)


def test_merge_weighs_each_pair_by_the_softmax_of_divergence(ubiquitin):
    rows = np.arange(76)
    sharp = convert_to_logits(ubiquitin.geometry, rows, CPU)
    members = [sharp, {name: values.transpose(0, 1).flip(0, 1) / 8 for name, values in sharp.items()}]
    shares = torch.stack([compute_divergence(member, torch.tensor(rows)) for member in members]).softmax(0)[..., None]
    expected = sum(share * member["dist"].softmax(-1) for share, member in zip(shares, members, strict=True))
    torch.testing.assert_close(
        merge_predictions(members, torch.tensor(rows))["dist"].softmax(-1), expected, atol=1e-5, rtol=0
    )
    torch.testing.assert_close(
        merge_predictions([sharp] * 3, torch.tensor(rows))["phi"].softmax(-1), sharp["phi"].softmax(-1)
    )


def test_consensus_takes_the_query_where_others_have_gaps():
    msa = build_msa(["MDELA", "--WLK", "--WIK", "--WLK"])
    assert compute_consensus(msa, np.ones(4)) == "MDWLK"
    assert (msa.residues == GAP).sum() == 6


@given(st.integers(16, 300), st.integers(1, 5), st.integers(0, 2**31))
def test_regions_tile_the_chain(length, templates, seed):
    usage = np.repeat(np.random.default_rng(seed).dirichlet([0.3] * (templates + 1), length), 9, 0)[:length, 1:]
    assert [row for residues, _ in find_template_regions(usage) for row in residues] == list(range(length))


def test_memory_check_rejects_long_chain_and_states_the_limit(monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("2000000000\n")
    monkeypatch.setattr(memory, "_LIMIT_FILES", [tmp_path / "memory.max"])
    with pytest.raises(SetupError, match=r"1,200 residues need about 2\.9 GB .* enough for about \d+;"):
        memory.check_memory(1200)
    memory.check_memory(30)
