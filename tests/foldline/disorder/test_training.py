from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import mannwhitneyu

from foldline.disorder.network import STATE_WIDTH, encode_residues
from foldline.disorder.predictors import FastPredictor, LearnedPredictor
from foldline.folding.torsions import build_backbone
from foldline.training.disorder import CPU_SCALE, DisorderTrainer
from foldline.training.disorder_constructs import SegmentLibrary
from foldline.training.disorder_dataset import remove_homologs
from foldline.training.disorder_examples import DISORDER, TRANSMEMBRANE, create_example, load_examples, save_examples
from foldline.training.disorder_labels import compute_structure_targets
from foldline.training.disorder_validation import compute_roc_aucs
from tests.helpers import TAIL, UBIQUITIN


def create_synthetic_example(source, split, rng):
    """Return 24 ordered residues of A, L and V, and 24 disordered ones of P, S and E, in either order."""
    labels = np.repeat(rng.permutation(2), 24)
    sequence = "".join(rng.choice([*("ALV", "PSE")[label]]) for label in labels)
    return create_example("id", source, split, sequence, {} if source == "database" else {DISORDER: labels})


def test_training_learns_synthetic_labels_and_reuses_cached_states(tmp_path):
    rng, embeddings = np.random.default_rng(0), torch.randn(21, 4, STATE_WIDTH, generator=torch.manual_seed(0))
    groups = [("predicted", "train"), ("chezod", "validation"), ("database", "train"), ("chezod", "test")]
    examples, requests = [create_synthetic_example(*group, rng) for group in groups for _ in range(6)], []

    def compute_hidden_states(sequences, layers):
        requests.extend(sequences)
        return [embeddings[encode_residues(sequence), : len(layers)] for sequence in sequences]

    schedule = replace(CPU_SCALE.head_schedule, step_count=30, batch_size=2, crop_length=128)
    scale = replace(CPU_SCALE, distilled_residue_count=100, head_schedule=schedule, sequence_schedule=schedule)
    for _ in range(2):
        requests.clear()
        DisorderTrainer(examples, compute_hidden_states, tmp_path, print, scale=scale).train_networks()
    assert requests == [example.sequence for example in examples if example.source == "database"][:2]
    learned = LearnedPredictor(compute_hidden_states, tmp_path / "disorder.safetensors")
    for predictor in (learned, FastPredictor(tmp_path / "disorder_fast.safetensors")):
        (calls,) = predictor.predict_disorder([examples[-1].sequence])
        assert (calls.disordered == examples[-1].targets[:, DISORDER]).mean() > 0.85


def test_examples_survive_save_and_load(tmp_path):
    examples = [create_example("a", "chezod", "train", "MKV", {DISORDER: np.array([0.25, np.nan, 1])})] * 2
    save_examples(examples, tmp_path / "examples.npz")
    for example in load_examples(tmp_path / "examples.npz"):
        assert (example.id, example.source, example.split, example.sequence) == ("a", "chezod", "train", "MKV")
        np.testing.assert_array_equal(example.targets, examples[0].targets)


def test_structure_targets_separate_domain_coil_and_transmembrane_helix(ubiquitin):
    assert compute_structure_targets(UBIQUITIN, ubiquitin.backbone, np.full(76, 95.0))[DISORDER][:70].max() < 0.3
    coil, helix = (build_backbone(np.radians([angles] * 23)) for angles in ([-75, 145, 180], [-60, -45, 180]))
    assert compute_structure_targets("S" * 23, coil, np.full(23, 35.0))[DISORDER].min() > 0.9
    targets = compute_structure_targets("KK" + "L" * 19 + "KK", helix, np.full(23, 90.0))
    assert (targets[TRANSMEMBRANE].sum(), targets[DISORDER].max()) == (19, 0)


def test_construct_labels_follow_their_segments():
    domain = create_example("d", "domain", "train", "C" * 50, {DISORDER: np.zeros(50)})
    tail = create_example("t", "chezod", "train", "S" * 60, {DISORDER: np.ones(60)})
    for construct in SegmentLibrary.from_examples([domain, tail]).sample_constructs(
        30, "train", np.random.default_rng(0)
    ):
        assert (construct.targets[:, DISORDER] == 0).tolist() == [letter == "C" for letter in construct.sequence]


def test_remove_homologs_drops_only_relatives_of_held_out_sequences():
    mutant = UBIQUITIN.replace("L", "I").replace("K", "R")
    examples = [create_example("id", "database", "train", sequence, {}) for sequence in (mutant, TAIL, UBIQUITIN)]
    assert [example.sequence for example in remove_homologs(examples[:2], examples[2:])] == [TAIL]


def test_roc_auc_matches_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    labels = rng.random(200) < 0.3
    scores = rng.normal(labels)
    expected = mannwhitneyu(scores[labels], scores[~labels]).statistic / labels.sum() / (~labels).sum()
    assert compute_roc_aucs(torch.tensor(scores)[None], torch.tensor(labels)).item() == pytest.approx(expected)
