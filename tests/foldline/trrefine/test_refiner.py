from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.features import CandidateModel
from foldline.core.bins import compute_pair_labels
from foldline.core.geometry import Geometry
from foldline.errors import InputError
from foldline.folding.protocol import BackboneSampler
from foldline.folding.torsions import load_torsion_background
from foldline.training.corpus import read_corpus, select_held_out_chains
from foldline.trrefine.network import FirstRound
from foldline.trrefine.refiner import GeometryRefiner
from foldline.weights import ACCURACY_COARSE
from tests.helpers import Protein, build_geometry, build_template, displace_segment


@pytest.fixture(scope="module")
def refiner():
    return GeometryRefiner()


def build_first_round(sequence, *predictions):
    models = [
        CandidateModel(
            BackboneSampler(sequence, geometry).fold_backbone(0, model_index).coordinates,
            is_folded_from_prediction=True,
        )
        for geometry in predictions
        for model_index in range(4)
    ]
    estimates = AccuracyEstimator(ACCURACY_COARSE).estimate_accuracy(
        sequence, predictions[-1], models, with_estograms=True
    )
    return FirstRound(sequence, predictions, models, list(estimates))


def compute_distance_cross_entropy(geometry, backbone):
    labels = compute_pair_labels(backbone)["dist"]
    return -np.log(np.take_along_axis(geometry.dist, labels.clip(0)[..., None], -1)[labels >= 0] + 1e-4).mean(
        dtype=float
    )


def add_torsion_background(sequence, geometry):
    return replace(geometry, torsions=load_torsion_background(sequence), cis=np.zeros(len(sequence)))


def test_refiner_removes_independent_distance_errors(refiner, ubiquitin):
    """Folding averages out errors that are independent among pairs. Returning the input fails this test."""
    shifts = np.triu(np.random.default_rng(0).normal(0, 3, (76, 76))).round().astype(int)  # in bins of 0.5 Å
    bins = (np.arange(36) + (shifts + shifts.T)[..., None]).clip(0, 35)
    no_contact, contact = np.split(ubiquitin.geometry.dist, [1], -1)
    contact = gaussian_filter1d(np.take_along_axis(contact, bins, -1), 3) + 1e-6
    contact *= (1 - no_contact) / contact.sum(-1, keepdims=True)
    noisy = add_torsion_background(
        ubiquitin.sequence, replace(ubiquitin.geometry, dist=np.dstack([no_contact, contact]))
    )

    refined = refiner.refine_geometry(build_first_round(ubiquitin.sequence, noisy))
    loss_before, loss_after = (
        compute_distance_cross_entropy(geometry, ubiquitin.backbone) for geometry in (noisy, refined)
    )
    assert loss_after < loss_before - 0.15


@pytest.mark.parametrize("model_index", [0, 1])
def test_refiner_resolves_bimodal_prediction_toward_models(refiner, ubiquitin, model_index):
    """The prediction is an equal mixture of two conformations. Ignoring the models fails this test."""
    sequence, conformations = (
        ubiquitin.sequence,
        [ubiquitin.backbone, displace_segment(ubiquitin.backbone, slice(20, 38), 5)],
    )
    first, second = (build_geometry(backbone).get_arrays() for backbone in conformations)
    mixture = add_torsion_background(sequence, Geometry(**{name: (first[name] + second[name]) / 2 for name in first}))
    models = [CandidateModel(conformations[model_index], is_folded_from_prediction=True)] * 4
    estimates = AccuracyEstimator(ACCURACY_COARSE).estimate_accuracy(sequence, mixture, models, with_estograms=True)

    refined = refiner.refine_geometry(FirstRound(sequence, [mixture], models, list(estimates)))
    losses = [compute_distance_cross_entropy(refined, backbone) for backbone in conformations]
    assert losses[model_index] < losses[1 - model_index] - 0.15


def test_refiner_gains_from_native_models_on_real_predictions(refiner, predictor, shared):
    """The gain from folded models varies by 0.07 between chains, so six chains give only a lower bound on it."""
    folded_gains, native_gains = [], []
    chains = select_held_out_chains(read_corpus(shared / "data/structures"), "test", range(70, 100))
    for chain in [chain for chain in chains if np.isfinite(chain.backbone).all()][:6]:
        prediction = predictor.predict_geometry(chain.sequence).geometry
        first_round = build_first_round(chain.sequence, prediction)
        loss_before = compute_distance_cross_entropy(prediction, chain.backbone)
        native_models = [CandidateModel(chain.backbone, is_folded_from_prediction=True)] * 4
        for gains, models in ((folded_gains, first_round.models), (native_gains, native_models)):
            refined = refiner.refine_geometry(replace(first_round, models=models))
            gains.append(loss_before - compute_distance_cross_entropy(refined, chain.backbone))
    assert np.mean(folded_gains) > -0.05
    assert np.mean(native_gains) > np.mean(folded_gains) + 0.05


def test_refiner_prefers_better_prediction_and_ignores_model_order(refiner, predictor, ubiquitin):
    # The reversed sequence has no information about this fold, so only the template does.
    protein = Protein(ubiquitin.sequence[::-1], ubiquitin.backbone, None)
    untemplated, templated = (
        prediction.geometry
        for prediction in predictor.predict_branches(protein.sequence, [], [build_template(protein)], [])
    )
    first_round = build_first_round(protein.sequence, untemplated, templated)
    refined = refiner.refine_geometry(first_round)
    untemplated_loss, templated_loss, refined_loss = (
        compute_distance_cross_entropy(geometry, protein.backbone) for geometry in (untemplated, templated, refined)
    )
    assert refined_loss < templated_loss + 0.3 * (untemplated_loss - templated_loss) < untemplated_loss
    reordered = refiner.refine_geometry(
        replace(first_round, models=first_round.models[::-1], estimates=first_round.estimates[::-1])
    )
    np.testing.assert_allclose(reordered.dist, refined.dist, atol=0.01)


def test_long_chain_is_refined_in_windows(refiner, ubiquitin):
    backbone = np.concatenate([ubiquitin.backbone + np.array([60 * copy, 0, 0]) for copy in range(3)])
    sequence, models = ubiquitin.sequence * 3, [CandidateModel(backbone, is_folded_from_prediction=True)]
    geometry = add_torsion_background(sequence, build_geometry(backbone))
    estimates = list(
        AccuracyEstimator(ACCURACY_COARSE).estimate_accuracy(sequence, geometry, models, with_estograms=True)
    )
    refined = refiner.refine_geometry(FirstRound(sequence, [geometry], models, estimates))
    assert refined.torsions.shape == (228, 36, 36)
    assert compute_distance_cross_entropy(refined, backbone) < compute_distance_cross_entropy(geometry, backbone) + 0.1


def test_first_round_rejects_geometry_without_torsions(ubiquitin):
    with pytest.raises(InputError, match="lacks torsions"):
        FirstRound(ubiquitin.sequence, [ubiquitin.geometry], [], [])
