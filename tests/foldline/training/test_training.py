from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from foldline.core.alignment import Alignment
from foldline.core.msa import Msa
from foldline.geometry.covariation import compute_msa_features
from foldline.geometry.evidence import LanguageFeatures
from foldline.geometry.network import GeometryArchitecture, GeometryNetwork
from foldline.nn.language_model import SequenceFeatures
from foldline.nn.quantize import Int8Linear
from foldline.nn.weights import load_network
from foldline.structure.backbone import compute_distances, compute_virtual_cb
from foldline.training.cache import FeatureCache
from foldline.training.corpus import CorpusChain, order_training_chains, read_corpus, select_held_out_chains
from foldline.training.examples import draw_crop, draw_epoch
from foldline.training.geometry import FIRST_PHASE, GeometryTrainer
from foldline.training.homologues import HomologueCache
from foldline.training.mixture import ALL_EVIDENCE
from foldline.training.muon import orthogonalize_matrices
from foldline.training.simulation import simulate_msa
from foldline.weights import GEOMETRY
from tests.helpers import generate_family

SMALL = GeometryArchitecture(
    attention_maps=4,
    attention_channels=4,
    embedding_width=8,
    residue_width=8,
    pair_width=16,
    coarse_width=16,
    coarse_blocks=1,
)
SHORT = replace(
    FIRST_PHASE,
    steps=60,
    learning_rate=0.02,
    crop_sizes=((0, 40),),
    checkpoint_every=10,
    validate_every=20,
)


@pytest.fixture(scope="module")
def chain(ubiquitin):
    return CorpusChain(
        id="a",
        split="train",
        cluster="a",
        family="a",
        contacts_per_residue=1,
        sequence=ubiquitin.sequence,
        backbone=ubiquitin.backbone,
    )


@pytest.fixture(scope="module")
def features(ubiquitin):
    """A stand-in for the language model's output, in which attention gives the distances away."""
    closeness = torch.tensor(compute_distances(compute_virtual_cb(ubiquitin.backbone)), dtype=torch.float32)[..., None]
    return LanguageFeatures(torch.zeros(76, 8), 4 * torch.sigmoid(torch.tensor([6, 9, 13, 18]) - closeness))


@pytest.fixture
def cached_chains(chain, features, tmp_path):
    class FixedLanguageModel:
        def compute_features(self, sequence, layers, projection):
            return SequenceFeatures(features.embedding[:, None], features.attention)

    chains = [chain, replace(chain, id="b", cluster="b"), replace(chain, id="c", split="validation")]
    cache = FeatureCache(tmp_path)
    cache.write_projection(torch.eye(4))
    cache.add_chains(FixedLanguageModel(), chains)
    homologues, rows = (
        HomologueCache(tmp_path),
        [chain.sequence, *generate_family(chain.sequence, 30, np.random.default_rng(0))],
    )
    for member in chains:
        homologues.add_alignment(member.id, Alignment(["row"] * len(rows), rows))
    homologues.find_templates(chains, chains)
    return chains, cache


def test_cache_keeps_features_within_its_precision(cached_chains, features):
    chains, cache = cached_chains
    torch.testing.assert_close(cache.read_features(chains[0]).attention, features.attention, atol=0.025, rtol=0.025)


def test_training_learns_and_a_resumed_run_equals_an_uninterrupted_run(cached_chains, tmp_path):
    def interrupt_training(step):
        if step == 25:
            raise KeyboardInterrupt

    def create_trainer(name):
        torch.manual_seed(0)
        return GeometryTrainer(GeometryNetwork(SMALL), *cached_chains, ALL_EVIDENCE, tmp_path / name, SHORT)

    create_trainer("whole").run_training()
    with pytest.raises(KeyboardInterrupt):
        create_trainer("broken").run_training(interrupt_training)
    steps = []
    create_trainer("broken").run_training(steps.append)
    assert steps[0] == 21

    whole, broken = (load_file(tmp_path / name / "network.safetensors") for name in ("whole", "broken"))
    torch.testing.assert_close(whole, broken, atol=0, rtol=0)
    curve = np.genfromtxt(tmp_path / "broken/curve.tsv", names=True, delimiter="\t", dtype=None)
    assert {"sequence", "msa", "msa_alone", "templates", "training: simulated MSA"} < set(curve["evidence"])
    curve = curve[curve["evidence"] == "sequence"]
    assert curve["step"].tolist() == [20, 40, 60]
    assert curve["loss"][-1] < curve["loss"][0]
    assert curve["precision"][-1] > 0.6


def test_simulated_msa_covaries_where_the_chain_touches(chain):
    covariation, rng = (
        load_network(GEOMETRY, GeometryNetwork, GeometryArchitecture).pair_input.covariation,
        np.random.default_rng(0),
    )
    msa = simulate_msa(replace(chain, profile=np.full((76, 20), 9, np.uint8)), np.arange(76), 600, covariation, rng)
    assert Msa.from_alignment(Alignment.from_sequence(chain.sequence)).residues[0].tolist() == msa.residues[0].tolist()
    scores = covariation.compute_scores(covariation.compute_couplings(compute_msa_features(msa, torch.device("cpu"))))[
        1
    ].triu(12)
    assert (
        np.median(compute_distances(compute_virtual_cb(chain.backbone)).flatten()[scores.flatten().topk(20).indices])
        < 8
    )


def test_epoch_has_one_member_of_each_cluster(chain):
    chains = [replace(chain, id=str(n), cluster=str(n % 5)) for n in range(15)]
    rng = np.random.default_rng(0)
    epochs = [draw_epoch(chains, rng) for _ in range(30)]
    assert all(sorted(member.cluster for member in epoch) == list("01234") for epoch in epochs)
    assert len({member.id for epoch in epochs for member in epoch}) == 15


@given(st.integers(32, 100), st.integers(0, 2**31))
def test_crops_are_one_or_two_pieces(chain, size, seed):
    rng = np.random.default_rng(seed)
    crops = [draw_crop(chain, size, rng) for _ in range(40)]
    assert all(
        len(rows) == min(size, 76) and rows[0] >= 0 and rows[-1] < 76 and (np.diff(rows) > 0).all() for rows in crops
    )
    pieces = {1 + int((np.diff(rows) > 1).sum()) for rows in crops}
    assert pieces == {1, 2} if size < 70 else pieces <= {1, 2}


def test_no_held_out_family_is_trained_on(shared):
    corpus = read_corpus(shared / "data/structures")
    trained = order_training_chains(corpus, 300)
    assert {member.split for member in trained} == {"train"}
    assert not {member.family for member in trained} & {
        member.family for member in select_held_out_chains(corpus) + select_held_out_chains(corpus, "test")
    }


def test_orthogonalize_evens_out_singular_values():
    values = torch.linalg.svdvals(orthogonalize_matrices(torch.randn(3, 48, 20, generator=torch.manual_seed(0))))
    assert 0.6 < values.min() <= values.max() < 1.25


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="the 8-bit path is for AVX2")
@torch.no_grad()
def test_int8_linear_survives_outlying_channels():
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(256, 64), torch.randn(1, 50, 256)
    x[..., 3] *= 30
    error = Int8Linear(linear, x[0].abs().amax(0))(x) - linear(x)
    assert error.norm() < 0.03 * linear(x).norm()
