import csv

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.estogram import ESTOGRAM_CENTRE_BIN
from foldline.accuracy.features import CandidateModel, PredictionFeatures
from foldline.accuracy.selection import compute_ranking_scores, select_cluster_representatives
from foldline.folding.torsions import build_backbone
from foldline.formats.fasta import read_targets
from foldline.formats.restraints import read_restraints
from foldline.formats.traces import read_trace
from foldline.nn.logits import convert_to_logits
from foldline.structure.backbone import CA, compute_distances, compute_virtual_cb
from foldline.structure.rebuild import complete_backbone
from foldline.weights import ACCURACY, ACCURACY_COARSE
from tests.helpers import build_ca_backbone, build_geometry


@pytest.fixture(scope="module", params=[ACCURACY, ACCURACY_COARSE], ids=["all-atom", "coarse"])
def estimator(request):
    return AccuracyEstimator(request.param)


def estimate_backbones(estimator, protein, *backbones, estograms=False):
    return list(
        estimator.estimate_accuracy(protein.sequence, protein.geometry, map(CandidateModel, backbones), estograms)
    )


def displace_terminus(backbone):
    moved = backbone.copy()
    moved[:8] += 7 * (outward := backbone[:8, CA].mean(0) - backbone[:, CA].mean(0)) / np.linalg.norm(outward)
    return moved


def test_implied_estogram_is_model_minus_true_distance(ubiquitin):
    rows = np.arange(76)
    prediction = PredictionFeatures(
        ubiquitin.sequence, convert_to_logits(ubiquitin.geometry, rows, torch.device("cpu")), rows
    )
    true_distances = torch.tensor(compute_distances(compute_virtual_cb(ubiquitin.backbone)), dtype=torch.float32)
    estogram, close = (
        prediction.compute_estogram(torch.stack([true_distances, true_distances + 3, true_distances - 3])),
        (true_distances > 6) & (true_distances < 15),
    )
    torch.testing.assert_close(estogram.sum(1), torch.ones(3, 76, 76))
    assert [bins.unique().tolist() for bins in estogram.argmax(1)[:, close]] == [
        [ESTOGRAM_CENTRE_BIN],
        [ESTOGRAM_CENTRE_BIN + 3],
        [ESTOGRAM_CENTRE_BIN - 3],
    ]


def test_scores_drop_at_displaced_residues(estimator, ubiquitin):
    moved, extended = (
        displace_terminus(ubiquitin.backbone),
        build_backbone(np.tile([-2.0, 2.3, np.pi], (76, 1))),
    )
    good, bad, worst = estimate_backbones(estimator, ubiquitin, ubiquitin.backbone, moved, extended, estograms=True)
    assert good.lddt.mean() > 0.8 > 0.45 > worst.lddt.mean()
    assert bad.lddt[:8].mean() < 0.6 < bad.lddt[25:35].mean()

    true_distances = compute_distances(compute_virtual_cb(ubiquitin.backbone))
    stretched = (compute_distances(compute_virtual_cb(moved)) - true_distances > 3) & (true_distances < 15)
    assert bad.estogram[stretched][:, ESTOGRAM_CENTRE_BIN + 2 :].sum(-1).mean() > 0.7
    np.testing.assert_allclose(bad.estogram.sum(-1, np.float32), 1, atol=0.01)
    np.testing.assert_allclose(bad.estogram, bad.estogram.transpose(1, 0, 2), atol=0.01)
    assert np.mean((bad.mask > 0.5) == (true_distances < 15)) > 0.9


@settings(max_examples=5)
@given(st.integers(0, 2**31))
def test_score_is_independent_of_pose_and_batch(estimator, ubiquitin, seed):
    rotated = ubiquitin.backbone @ Rotation.random(rng=seed).as_matrix() + seed % 100
    batched = estimate_backbones(estimator, ubiquitin, displace_terminus(ubiquitin.backbone), rotated)[1]
    np.testing.assert_allclose(
        batched.lddt, estimate_backbones(estimator, ubiquitin, ubiquitin.backbone)[0].lddt, atol=0.005
    )


def test_scores_tolerate_gaps_and_missing_atoms(estimator, ubiquitin, ubiquitin_atoms):
    gapped = ubiquitin_atoms[(ubiquitin_atoms.res_id < 30) | (ubiquitin_atoms.res_id > 36)]
    models = [ubiquitin_atoms, ubiquitin_atoms[ubiquitin_atoms.atom_name == "CA"], gapped]
    estimates = estimator.estimate_accuracy(
        ubiquitin.sequence, ubiquitin.geometry, [CandidateModel.from_atoms(atoms, 76) for atoms in models]
    )
    complete, trace, partial = (estimate.lddt for estimate in estimates)
    assert np.abs(trace - complete).mean() < 0.1
    assert np.abs(partial - np.delete(complete, range(29, 36))).mean() < 0.05


def test_only_all_atom_network_uses_side_chains(estimator, ubiquitin, ubiquitin_atoms):
    models = [CandidateModel.from_atoms(ubiquitin_atoms, 76), CandidateModel(ubiquitin.backbone)]
    first, second = estimator.estimate_accuracy(ubiquitin.sequence, ubiquitin.geometry, models)
    assert np.allclose(first.lddt, second.lddt, atol=1e-5) == (estimator.network.architecture.coarse_blocks == 0)


def test_long_chain_is_scored_in_windows(estimator, ubiquitin):
    native = np.concatenate([ubiquitin.backbone + np.array([60 * copy, 0, 0]) for copy in range(3)])
    model = np.concatenate([native[:152], displace_terminus(native[152:])])
    (estimate,) = estimator.estimate_accuracy(
        ubiquitin.sequence * 3, build_geometry(native), [CandidateModel(model)], with_estograms=True
    )
    assert estimate.estogram.shape == (228, 228, 15)
    assert estimate.lddt[152:160].mean() < 0.6 < 0.8 < estimate.lddt[76:84].mean()


def test_external_model_scores_match_true_lddt(estimator, shared):
    casp = shared / "data/casp"
    sequence = read_targets(casp / "restraints/T1078/sequence.fasta")[0].sequence
    with (casp / "restraints/T1078/prediction.npz").open("rb") as file:
        geometry = read_restraints(file, len(sequence)).geometry
    with (casp / "decoys/index.tsv").open() as lines:
        rows = [row for row in csv.DictReader(lines, delimiter="\t") if row["target"] == "T1078-D1"]
    models = [CandidateModel(read_trace(casp / f"decoys/T1078-D1/{row['model']}.pdb.gz").backbone) for row in rows]
    predicted_lddt = np.array(
        [estimate.lddt.mean() for estimate in estimator.estimate_accuracy(sequence, geometry, models)]
    )
    assert np.abs(predicted_lddt - [float(row["lddt_ca"]) for row in rows]).mean() < 0.1


def test_backbone_is_rebuilt_from_ca_trace(ubiquitin):
    error = np.linalg.norm(
        complete_backbone(build_ca_backbone(ubiquitin.backbone[:, CA])) - ubiquitin.backbone, axis=-1
    )
    assert (error.mean(0) < [0.3, 1e-6, 0.4, 1.1]).all()


def test_ranking_compares_energies_within_each_prediction():
    scores = compute_ranking_scores(
        [0.5, 0.5, 0.7, 0.7], [-9000, -9100, -10, -20], ["msa", "msa", "templates", "templates"]
    )
    assert scores.tolist() == pytest.approx([-2, 0, 0, 2], abs=1e-6)


def test_cluster_representatives_are_best_of_each_cluster(ubiquitin):
    ca, rng = ubiquitin.backbone[:, CA], np.random.default_rng(0)
    shapes = [ca, ca * 1.3, ca * 0.6, ca * 1.04]
    traces = [shapes[kind] + rng.normal(0, 0.02, ca.shape) for kind in (0, 0, 3, 1, 1, 2, 3)]
    assert select_cluster_representatives(traces, 4) == [0, 3, 5, 2]
    assert len(set(select_cluster_representatives([ca] * 10, 5))) == 5
