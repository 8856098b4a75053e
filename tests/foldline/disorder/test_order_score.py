from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from foldline.disorder.calls import Calls
from foldline.disorder.consensus import call_by_consensus
from foldline.disorder.order_score import (
    PUBLISHED,
    call_by_energy,
    compute_order_scores,
    detect_folding_events,
    get_order_score_parameters,
    is_disordered,
)
from foldline.errors import InputError
from foldline.training.disorder_sets import LabelledProtein
from foldline.training.order_score import compute_balanced_accuracy, fit_parameters, fit_term_weights

TALARIS = PUBLISHED["talaris2014", "ab initio"]
energies = arrays(float, st.integers(1, 60), elements=st.floats(-4, 4))


def test_order_score_matches_rosetta_demo():
    raw = np.array([0.555865, 0.0960796, -1.25303, -1.09288, -2.44033, -0.979781, *[-1.5] * 104])
    calls = call_by_energy(np.stack([raw + 1, raw - 1]), get_order_score_parameters("talaris2014"))
    assert calls.scores[0] == pytest.approx(-0.852347, abs=1e-6)
    assert not calls.disordered[0]  # above the flat cut-off, and under the ramp


@given(energies, st.integers(0, 15))
def test_windows_are_clipped_at_the_ends(raw, half_window):
    expected = [raw[max(i - half_window, 0) : i + half_window + 1].mean() for i in range(len(raw))]
    np.testing.assert_allclose(compute_order_scores(raw, half_window), expected, atol=1e-9)


def test_score_equal_to_cutoff_is_disordered():
    assert is_disordered(np.full(50, -1.0), TALARIS).all()
    assert not is_disordered(np.full(50, -1.0 - 1e-9), TALARIS).any()


@pytest.mark.parametrize(("disordered", "ramps"), [(60, True), (61, False)])
def test_terminal_ramp_applies_up_to_ramp_limit(disordered, ramps):
    scores = np.where(np.arange(100) < disordered, -0.9, -2.0)
    # 13 residues slope from -0.3 to -1.0, and the first eleven are above -0.9.
    assert is_disordered(scores, TALARIS).argmax() == (11 if ramps else 0)


def test_ramp_length_is_not_truncated():
    for length, innermost, expected in ((110, 13, False), (100, 12, True)):
        scores = np.full(length, -2.0)
        scores[innermost : innermost + 2] = -0.9999
        assert is_disordered(scores, TALARIS)[innermost : innermost + 2].tolist() == [expected, True]


@given(
    energies,
    st.sampled_from([*PUBLISHED.values(), *map(get_order_score_parameters, ["beta2016_packed", "beta2016_weighted"])]),
)
def test_calls_are_symmetric_under_reversal(scores, parameters):
    with np.errstate(all="raise"):  # the first application divides by zero from 8 to 15 residues
        assert is_disordered(scores[::-1], parameters).tolist() == is_disordered(scores, parameters)[::-1].tolist()


def test_folding_events_mark_changes_of_disordered_fraction():
    fractions = np.repeat([0.1, 0.8, 0.2], 60)
    assert detect_folding_events(fractions) == [(60, "unfolding"), (120, "folding")]
    assert detect_folding_events(np.full(50, 0.3)) == []
    with pytest.raises(InputError, match="50 frames"):
        detect_folding_events(fractions[:49])


@given(arrays(bool, st.integers(1, 40)))
def test_regions_cover_exactly_the_disordered_residues(disordered):
    regions = Calls(disordered, disordered, disordered).list_regions()
    assert [n for first, last in regions for n in range(first, last + 1)] == (np.flatnonzero(disordered) + 1).tolist()


def test_flexible_terminus_does_not_increase_core_rmsf(ubiquitin):
    rng, ca = np.random.default_rng(0), ubiquitin.backbone[:, 1]
    amplitudes = np.maximum(np.arange(76) - 55, 0)[:, None] * 2.0
    models = [ca + amplitudes * rng.normal(size=3) for _ in range(20)]
    calls = call_by_consensus(
        np.array([Rotation.random(rng=rng).apply(model) + rng.normal(0, 9, 3) for model in models])
    )
    assert calls.list_regions() == [[57, 76]]
    assert calls.scores[:56].max() < 0.05


def test_fit_parameters_adapts_to_energy_scale():
    rng, proteins, raw = np.random.default_rng(0), [], []
    for _ in range(12):
        labels = np.repeat(rng.random(4) < 0.5, 25).astype(np.float32)
        proteins.append(LabelledProtein("p", "A" * 100, labels))
        raw.append(30 + 10 * labels + rng.normal(0, 12, 100))
    fitted = fit_parameters(raw, proteins)
    assert 32 < fitted.cutoff < 38
    assert compute_balanced_accuracy(raw, proteins, fitted) > 0.88
    assert compute_balanced_accuracy(raw, proteins, replace(fitted, half_window=0)) < 0.88


def test_fit_term_weights_favors_informative_term():
    rng, labels = np.random.default_rng(0), np.repeat([0.0, 1.0] * 4, 50)
    terms = defaultdict(lambda: rng.normal(size=len(labels)), fa_elec=rng.normal(labels), disulfide=rng.normal(-labels))
    weights = fit_term_weights([terms], [LabelledProtein("p", "A" * len(labels), labels)])
    assert max(weights, key=weights.get) == "fa_elec"
    assert weights["disulfide"] == 0
