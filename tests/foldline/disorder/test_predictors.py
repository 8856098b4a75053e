import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.sequence import MAX_DISORDER_LENGTH
from foldline.disorder.predictors import FastPredictor, LearnedPredictor
from foldline.disorder.windows import WINDOW, blend_windows, split_into_windows
from foldline.nn.esm_files import locate_esm
from foldline.nn.language_model import load_shared_language_model
from foldline.training.disorder_dataset import MEMBRANE_PROTEINS
from foldline.training.disorder_sets import read_labelled_proteins
from foldline.training.disorder_validation import compute_roc_aucs
from tests.helpers import TAIL, UBIQUITIN


@pytest.fixture(scope="module")
def fast():
    return FastPredictor()


@pytest.fixture(scope="module")
def learned(predictor):
    return LearnedPredictor(predictor.language_model.compute_hidden_states)


@pytest.mark.parametrize("method", ["learned", "fast"])
def test_domain_is_ordered_and_tail_is_disordered(request, method):
    sequences = [UBIQUITIN + TAIL, UBIQUITIN[:20] + "XU" + UBIQUITIN[22:] + TAIL]
    for calls in request.getfixturevalue(method).predict_disorder(sequences):
        assert not calls.disordered[5:60].any()
        assert calls.disordered[85:].all()
        assert len(calls.scores) == len(UBIQUITIN + TAIL)
        assert 0 < calls.scores.min() < calls.scores.max() < 1


@pytest.mark.parametrize("method", ["learned", "fast"])
def test_transmembrane_helices_are_ordered(request, method):
    proteins = MEMBRANE_PROTEINS.values()
    results = request.getfixturevalue(method).predict_disorder(["".join(parts) for parts in proteins])
    helix_calls = [
        calls.disordered[len(prefix) :][: len(helix)]
        for (prefix, helix, _), calls in zip(proteins, results, strict=True)
    ]
    assert np.concatenate(helix_calls).mean() <= 0.05


def test_geometry_and_disorder_share_one_language_model(predictor):
    assert load_shared_language_model(locate_esm()) is predictor.language_model


def test_learned_separates_unseen_proteins(learned, shared):
    proteins = read_labelled_proteins(shared / "data/disorder", "chezod117")[::20]
    scores = np.concatenate(
        [calls.scores for calls in learned.predict_disorder([protein.sequence for protein in proteins])]
    )
    labels = np.concatenate([protein.labels for protein in proteins])
    assert compute_roc_aucs(torch.tensor(scores)[None], torch.tensor(labels == 1)) > 0.8


@given(st.lists(st.text("ACDEGKLPSWX", min_size=1, max_size=90), min_size=1, max_size=5))
def test_scores_do_not_depend_on_batch(fast, sequences):
    for sequence, batch_calls in zip(sequences, fast.predict_disorder(sequences), strict=True):
        np.testing.assert_allclose(batch_calls.scores, next(fast.predict_disorder([sequence])).scores, atol=1e-5)


def test_learned_assigns_windows_to_their_sequences():
    def compute_hidden_states(sequences, layers):
        return [
            torch.randn(len(sequence), len(layers), 1280, generator=torch.manual_seed(len(sequence)))
            for sequence in sequences
        ]

    learned, sequences = LearnedPredictor(compute_hidden_states), ["G", "A" * (WINDOW + 1), "S" * 40]
    for sequence, batch_calls in zip(sequences, learned.predict_disorder(sequences), strict=True):
        np.testing.assert_allclose(batch_calls.scores, next(learned.predict_disorder([sequence])).scores, atol=1e-4)


@given(st.integers(1, MAX_DISORDER_LENGTH) | st.integers(WINDOW - 2, 2 * WINDOW))
def test_blended_windows_are_continuous_and_ignore_residues_beside_cuts(length):
    window_values = []
    for index, window in enumerate(split_into_windows(length)):
        assert window.stop - window.start <= WINDOW
        values = np.full(window.stop - window.start, index % 2, float)
        values[: 20 * (window.start > 0)] = values[len(values) - 20 * (window.stop < length) :] = 100
        window_values.append(values)
    values = blend_windows(length, iter(window_values))
    assert 0 <= values.min() <= values.max() <= 1
    assert np.abs(np.diff(values)).max(initial=0) < 0.02
