import io

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, EsmModel

from foldline.core.bins import CONTACT_BINS, UNKNOWN_LABEL, compute_pair_labels
from foldline.errors import SetupError
from foldline.formats.restraints import read_restraints, write_restraints
from foldline.geometry.views import SequenceView, list_further_views
from foldline.nn.esm_files import locate_esm
from foldline.nn.language_model import FINAL_STATE_GAIN, LAYER_COUNT
from foldline.nn.windows import WINDOW_LENGTH, average_window_logits
from foldline.structure.backbone import compute_pair_geometry
from foldline.training.corpus import read_corpus, select_held_out_chains
from foldline.training.objective import compute_long_range_precision
from tests.helpers import UBIQUITIN, S


def test_labels_follow_trrosetta2s_bins(ubiquitin):
    backbone = ubiquitin.backbone.copy()
    backbone[5] = np.nan
    labels, maps = compute_pair_labels(backbone), compute_pair_geometry(backbone)
    assert (labels["dist"][5] == UNKNOWN_LABEL).all()
    assert (labels["phi"].diagonal() == UNKNOWN_LABEL).all()
    assert all((array[maps["dist"] > 20] == 0).all() for array in labels.values())
    near = labels["dist"] > 0
    for name, lower, step in (("dist", 2, 0.5), ("omega", -180, 10), ("theta", -180, 10), ("phi", 0, 10)):
        values = maps[name][near] if name == "dist" else np.degrees(maps[name][near])
        np.testing.assert_array_equal(labels[name][near], (values - lower) // step + 1)


def compute_relative_error(actual, expected):
    return float((actual.cpu() - expected).norm() / expected.norm())


@torch.no_grad()
def test_language_model_matches_transformers(predictor):
    """The tolerance is that of 8-bit weights."""
    reference = EsmModel.from_pretrained(locate_esm(), attn_implementation="eager", add_pooling_layer=False)
    tokens = AutoTokenizer.from_pretrained(locate_esm())(S[:9] + "<mask>" + S[10:], return_tensors="pt")
    expected, projection = reference(**tokens, output_attentions=True), predictor.network.projection.cpu()
    maps = torch.cat(expected.attentions, 1)[0, :, 1:-1, 1:-1]
    features = predictor.language_model.compute_features(S[:9] + "X" + S[10:], [LAYER_COUNT], projection)
    assert compute_relative_error(features.attention, torch.log1p(100 * maps).permute(1, 2, 0) @ projection) < 0.15
    assert (
        compute_relative_error(features.hidden_states[:, 0] / FINAL_STATE_GAIN, expected.last_hidden_state[0, 1:-1])
        < 0.1
    )


def test_padding_in_a_batch_does_not_change_hidden_states(predictor):
    sequences = [S[:26], S]
    for sequence, states in zip(
        sequences, predictor.language_model.compute_hidden_states(sequences, [3, 6]), strict=True
    ):
        (expected,) = predictor.language_model.compute_hidden_states([sequence], [3, 6])
        assert states.shape == (len(sequence), 2, 1280)
        assert compute_relative_error(states, expected.cpu()) < 0.04


@pytest.mark.parametrize("sequence", [S[:16], S[:17], UBIQUITIN])
def test_prediction_is_a_valid_trrosetta2_file(predictor, sequence):
    geometry = predictor.predict_geometry(sequence).geometry
    file = read_restraints(io.BytesIO(write_restraints(geometry)), len(sequence))
    assert file.layout == "trRosetta2"
    assert [array.shape[2:] for array in file.geometry.get_arrays().values()] == [(37,), (37,), (37,), (19,), (36,), ()]
    for symmetric in (geometry.dist, geometry.omega):
        np.testing.assert_allclose(symmetric, symmetric.transpose(1, 0, 2), atol=2e-3)


def test_ubiquitins_known_contacts_and_helix(predictor):
    """From its crystal structure, 1UBQ: strand 1 pairs with strands 2 and 5, and 23 to 34 is a helix."""
    geometry = predictor.predict_geometry(UBIQUITIN).geometry
    contact = geometry.dist[..., CONTACT_BINS].sum(-1)
    assert all(contact[i - 1, j - 1] > 0.7 for i, j in ((3, 15), (5, 13), (4, 66), (44, 68)))
    assert contact[0, 39] < 0.05
    assert geometry.torsions[23:32, 9:14, 11:16].sum((1, 2)).min() > 0.7


def test_precision_on_chains_that_were_never_trained_on(predictor, shared):
    chains = select_held_out_chains(read_corpus(shared / "data/structures"), "test", range(90, 110))[:8]
    precisions = [
        compute_long_range_precision(
            torch.tensor(predictor.predict_geometry(chain.sequence).geometry.dist).float().log(),
            torch.tensor(compute_pair_labels(chain.backbone)["dist"]),
        )
        for chain in chains
    ]
    assert np.mean(precisions) > 0.5


def test_locate_esm_rejects_incomplete_directory(tmp_path):
    assert locate_esm(locate_esm()) == locate_esm()
    with pytest.raises(SetupError, match=r"model\.safetensors not found"):
        locate_esm(tmp_path)


@pytest.mark.parametrize("length", [30, WINDOW_LENGTH + 1, 2 * WINDOW_LENGTH + 9])
def test_windows_cover_every_pair_at_its_index(length):
    attention, embedding = torch.randn(length, length, 2), torch.randn(length, 2)
    logits = average_window_logits(
        length, lambda rows: {"dist": attention[rows[:, None], rows], "cis": embedding[rows]}
    )
    torch.testing.assert_close(logits, {"dist": attention, "cis": embedding})


@pytest.mark.parametrize("view", list_further_views(S, None), ids=str)
def test_view_keeps_each_residue_in_its_row(predictor, view):
    plain, other = (
        item.compute_features(predictor.language_model, predictor.network.projection)
        for item in (SequenceView(S), view)
    )
    assert other.attention.shape == plain.attention.shape
    nearest = torch.cdist(other.embedding, plain.embedding).argmin(1).cpu()
    assert (nearest == torch.arange(len(S))).float().mean() > 0.75
