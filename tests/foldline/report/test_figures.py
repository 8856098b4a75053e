import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT, ESTOGRAM_EDGES
from foldline.core.msa import GAP, Msa
from foldline.formats.a3m import parse_a3m
from foldline.report import maps, tracks, trust
from foldline.report.rendering import read_package_file
from tests.helpers import build_template


def test_vendored_viewer_matches_documented_hash():
    assert hashlib.sha256(read_package_file("vendor/3Dmol-min.js").encode()).hexdigest() in read_package_file(
        "vendor/README.md"
    )


def test_predicted_distances_match_model_distances(ubiquitin):
    predicted, observed = (
        maps.predicted_distances(ubiquitin.geometry.dist),
        maps.compute_model_distances(ubiquitin.backbone),
    )
    np.testing.assert_allclose(np.triu(predicted, 1), np.triu(observed, 1), atol=0.7)
    assert predicted.max() == observed.max() == 20


@given(error=st.floats(-25, 25))
def test_expected_error_lies_in_estogram_bin(error):
    estogram = np.zeros((2, 2, ESTOGRAM_BIN_COUNT), np.float16)
    estogram[..., np.searchsorted(ESTOGRAM_EDGES, error)] = 1
    errors = maps.expected_errors(estogram)
    assert errors[0, 0] == 0
    assert (
        abs(np.searchsorted(ESTOGRAM_EDGES, error) - ESTOGRAM_BIN_COUNT // 2)
        == np.searchsorted(ESTOGRAM_EDGES, errors[0, 1]) - ESTOGRAM_BIN_COUNT // 2
    )


def test_long_chain_maps_use_same_stride():
    backbone = np.random.default_rng(0).normal(0, 5, (701, 4, 3))
    subsampled = maps.compute_model_distances(backbone)
    np.testing.assert_allclose(subsampled[:350, :350], maps.compute_model_distances(backbone[:700])[::2, ::2])
    assert (
        subsampled.shape
        == maps.expected_errors(np.zeros((701, 701, ESTOGRAM_BIN_COUNT), np.float16)).shape
        == (351, 351)
    )


@given(rows=st.lists(st.from_regex(r"([a-z]{0,2}[AC-]){6}", fullmatch=True), max_size=5), copies=st.integers(1, 400))
def test_msa_coverage_counts_residues_and_no_insertions(rows, copies):
    a3m = "".join(f">a-b é\n{row}\n" for row in ["MDELAK", *rows * copies])
    assert (
        tracks.msa_coverage(a3m.encode(), 6).tolist()
        == (Msa.from_alignment(parse_a3m(a3m)).residues != GAP).sum(0).tolist()
    )


def test_template_segments_cover_only_aligned_residues(ubiquitin):
    template = build_template(ubiquitin, "t", np.r_[4:20, 30:40])
    regions = [{"first": 1, "last": 10, "shares": {"t": 0.5}}, {"first": 11, "last": 76, "shares": {"other": 1}}]
    assert tracks.list_template_segments(template, regions) == [(5, 10, 0.5), (11, 20, 0), (31, 40, 0)]


@pytest.mark.parametrize(
    ("mean", "faults", "expected_text"),
    [
        (90, [], "very likely right"),
        (89.99, [], "probably right"),
        (69.99, [], "hypothesis"),
        (49.99, [], "Do not rely"),
        (95, ["the chain is knotted"], "whatever its score: the chain is knotted"),
        (30, ["the chain is knotted"], "Do not rely"),
    ],
)
def test_verdict_follows_score_unless_model_has_violations(mean, faults, expected_text):
    assert expected_text in trust.describe_verdict({"models": [{"mean_plddt": mean, "faults": faults}]})


@pytest.mark.parametrize(
    ("tail_plddt", "expected_ending"),
    [
        (30, "lower the mean: the other residues average 60.00."),
        (90, "raise the mean: the other residues average 60.00."),
        (61, "have no single shape."),
    ],
)
def test_disorder_caveat_states_direction_of_effect(tail_plddt, expected_ending):
    model = {"plddt": [60] * 5 + [tail_plddt] * 5, "mean_plddt": 30 + tail_plddt / 2, "origin": {"prediction": "msa"}}
    result = {"target": {"first_residue_number": 101}, "disorder": {"regions": [[106, 110]]}, "msa_depths": [9]}
    (caveat,) = trust.list_caveats(result | {"models": [model]})
    assert caveat.endswith(expected_ending)


@pytest.mark.parametrize(
    ("task", "others", "expected_text"),
    [
        ("predict", [(82, []), (85, ["a knot"])], "Model 2's pLDDT is 2.00 higher, but the models are ranked before"),
        ("predict", [(79, []), (85, ["a knot"])], "Model 3's pLDDT is 5.00 higher, but it has a structure violation"),
        ("fold", [(80.5, [])], "Model 2's pLDDT is 0.50 higher, but the models are ranked by how well their backbones"),
        ("predict", [(80, [])], ""),
    ],
)
def test_ranking_explanation_names_higher_scoring_model(task, others, expected_text):
    models = [
        {"rank": rank, "mean_plddt": plddt, "faults": faults}
        for rank, (plddt, faults) in enumerate([(80, []), *others], 1)
    ]
    explanation = trust.explain_ranking({"models": models, "settings": {"task": task}})
    assert explanation.startswith(expected_text)
    assert bool(explanation) == bool(expected_text)
