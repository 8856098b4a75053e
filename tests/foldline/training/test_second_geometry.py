from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from foldline.core.bins import AXES
from foldline.core.sequence import encode_sequence
from foldline.geometry.covariation import Covariation
from foldline.nn.language_model import (
    HEAD_COUNT,
    LAYER_COUNT,
    MASK_TOKEN,
    TOKEN_COUNT,
    WIDTH,
    LanguageModel,
    tokenize_sequence,
)
from foldline.nn.weights import load_network
from foldline.search.score_tables import ScoringParameters
from foldline.structure.backbone import compute_pair_geometry, compute_torsions
from foldline.training import library
from foldline.training.corpus import CorpusChain, read_corpus, select_held_out_chains
from foldline.training.second_geometry.examples import ExampleSampler, stack_examples
from foldline.training.second_geometry.network import SecondGeometryArchitecture, SecondGeometryNetwork
from foldline.training.second_geometry.predictor import SecondGeometryPredictor
from foldline.training.second_geometry.tensor_geometry import compute_pair_maps, compute_torsion_angles
from foldline.training.second_geometry.trainer import SecondGeometrySchedule, SecondGeometryTrainer
from tests.helpers import Protein, build_template

CPU = torch.device("cpu")
SMALL = SecondGeometryArchitecture(
    hidden_layers=(LAYER_COUNT,),
    single_width=16,
    pair_width=24,
    patch_width=12,
    patch_block_count=1,
    output_block_count=1,
)
SHORT = SecondGeometrySchedule(
    step_count=90, learning_rate=0.02, padded_lengths=(52,), pairs_per_batch=1, validation_count=3
)


class UninformativeLayer(nn.Module):
    def forward(self, state, *_):
        return state, torch.zeros(len(state), HEAD_COUNT, state.shape[1], state.shape[1])


class UninformativeLanguageModel(LanguageModel):
    def __init__(self):
        nn.Module.__init__(self)
        torch.manual_seed(0)
        self.device, self.layers = CPU, [UninformativeLayer()] * LAYER_COUNT
        self.embedding, self.final_norm = nn.Embedding(TOKEN_COUNT, WIDTH), nn.LayerNorm(WIDTH)


@pytest.fixture(scope="module")
def chain(ubiquitin):
    labels = {"id": "a", "split": "train", "cluster": "a", "family": "none", "contacts_per_residue": 1}
    return CorpusChain(**labels, sequence=ubiquitin.sequence[:50], backbone=ubiquitin.backbone[:50])


@pytest.fixture(scope="module")
def library_files(chain, tmp_path_factory):
    directory, entries = tmp_path_factory.mktemp("library"), [replace(chain, id=name) for name in "abc"]
    (templates := library.build_library(entries, CPU, 1)).write_file(directory / "templates.npz")
    states = library.HiddenStateCache(UninformativeLanguageModel())
    states.add_sequences([chain.sequence])
    network = library.train_profile_network(templates, entries, [0], states, 3)
    profile = network.predict_profile(np.array(encode_sequence(chain.sequence)), states.get_states([chain.sequence]))
    parameters = library.tune_scoring_parameters(templates, entries, [(chain, profile)], ScoringParameters(), 1, 1)
    network.scoring.copy_(torch.tensor([*vars(parameters).values()]))
    library.write_training_hits(templates, network, states, entries[:1], directory / "hits", 1)
    return directory / "templates.npz", directory / "hits"


def test_training_hits_exclude_the_chain_itself(chain, library_files):
    hits = library.read_training_hits(library_files[1] / "000.npz")[chain.sequence]
    assert sorted(hit.entry_index for hit in hits) == [1, 2]
    np.testing.assert_array_equal(hits[0].pairs, np.arange(50)[:, None] * [1, 1])


def test_predicted_chain_contributes_only_confident_segments(chain, ubiquitin):
    backbone, plddt = (
        np.concatenate([ubiquitin.backbone + offset for offset in (0, 50, 100)]),
        np.repeat([90, 40, 90], 76),
    )
    plddt[10:13] = 50
    entries = list(
        library.select_library_entries(
            [replace(chain, sequence=ubiquitin.sequence * 3, backbone=backbone, plddt=plddt)]
        )
    )
    assert [entry.sequence for entry in entries] == [ubiquitin.sequence] * 2
    assert np.flatnonzero(np.isnan(entries[0].backbone[:, 0, 0])).tolist() == [10, 11, 12]


def test_training_learns_from_templates_and_resumes(chain, library_files, tmp_path, monkeypatch):
    chains, language_model = [chain, replace(chain, id="v", split="validation")], UninformativeLanguageModel()
    monkeypatch.setattr("foldline.training.second_geometry.step.has_fast_bfloat16", lambda _: False)
    monkeypatch.setattr("foldline.nn.device.has_fast_bfloat16", lambda _: False)

    def create_trainer():
        return SecondGeometryTrainer(SecondGeometryNetwork(SMALL), language_model, tmp_path, SHORT)

    def interrupt_training(batch, rng):
        if interrupted.state["step"] == 35:
            raise KeyboardInterrupt
        return SecondGeometryTrainer._take_step(interrupted, batch, rng)

    interrupted = create_trainer()
    interrupted._take_step = interrupt_training
    with pytest.raises(KeyboardInterrupt):
        interrupted.train_network(chains, {}, *library_files)
    resumed = create_trainer()
    assert resumed.state["step"] == 30
    resumed.train_network(chains, {}, *library_files)

    curve = np.genfromtxt(tmp_path / "curve.tsv", names=True, delimiter="\t", dtype=None)
    losses = {
        name: curve["loss"][(curve["evidence"] == name) & (curve["passes"] == 1)] for name in ("sequence", "templates")
    }
    assert sorted(set(curve["step"])) == [30, 60, 90]
    assert losses["sequence"][-1] < losses["sequence"][0]
    assert losses["templates"][-1] < 0.9 * losses["sequence"][-1]
    resumed.export_network(tmp_path / "exported.safetensors")
    exported = load_network(tmp_path / "exported.safetensors", SecondGeometryNetwork, SecondGeometryArchitecture)
    torch.testing.assert_close(exported.state_dict(), resumed.network.state_dict(), atol=1e-3, rtol=1e-3)

    predictor, true_distances = (
        SecondGeometryPredictor(exported, language_model),
        compute_pair_geometry(chain.backbone)["dist"],
    )
    errors = []
    for templates in ([], [build_template(Protein(chain.sequence, chain.backbone, None))]):
        dist = predictor.predict_geometry(chain.sequence, templates=templates).geometry.dist
        errors.append(
            np.abs(AXES["dist"].centres[dist[..., 1:].argmax(-1)] - true_distances)[
                np.triu(true_distances < 15, 6)
            ].mean()
        )
    assert errors[1] < min(1, errors[0])


@settings(max_examples=30)
@given(st.integers(0, 2**31), st.booleans())
def test_dimer_example_pairs_each_residue_with_its_token(chain, library_files, seed, is_homodimer):
    second = chain.sequence[3:] if is_homodimer else chain.sequence[::-1][:47]
    backbone = np.concatenate([chain.backbone, chain.backbone[3:] + 12])
    dimer = replace(chain, sequence=chain.sequence + second, backbone=backbone, first_chain_length=50)
    sampler = ExampleSampler([dimer], {}, Covariation(), *library_files, {64: 1, 80: 1, 112: 1})
    example = sampler.draw_dimer_example(dimer, np.random.default_rng(seed))
    arrays = {name: values[0] for name, values in stack_examples([example], 112, [1]).arrays.items()}
    assert len(example.tokens) == (50 if is_homodimer else 97)
    assert set(arrays["chain_indices"]) == {0, 1}
    assert arrays["entity_indices"].max() == (0 if is_homodimer else 1)
    tokens = arrays["tokens"][arrays["token_indices"][arrays["mask"]]]
    expected = tokenize_sequence("ARNDCQEGHILKMFPSTWYV")[arrays["residues"][arrays["mask"]]]
    assert ((tokens == expected) | (tokens == MASK_TOKEN)).all()


def test_tensor_geometry_matches_the_numpy_functions(chain):
    backbone, off_diagonal = torch.tensor(chain.backbone[:, :3]), ~np.eye(50, dtype=bool)
    for actual, expected in zip(
        compute_pair_maps(backbone), compute_pair_geometry(chain.backbone).values(), strict=True
    ):
        np.testing.assert_allclose(actual.numpy()[off_diagonal], expected[off_diagonal], atol=1e-3)
    angles, is_defined = compute_torsion_angles(backbone)
    np.testing.assert_allclose(np.where(is_defined, angles, np.nan), compute_torsions(chain.backbone), atol=1e-4)


def test_sampler_excludes_held_out_and_reserved_families(shared, library_files):
    corpus = read_corpus(shared / "data/structures")
    trained = ExampleSampler(corpus, {}, Covariation(), *library_files, {64: 1}).chains
    assert {chain.split for chain in trained} == {"train"}
    assert not {chain.family for chain in trained} & {
        chain.family for chain in select_held_out_chains(corpus) + select_held_out_chains(corpus, "test")
    }
    assert not {chain.cluster for chain in trained} & {chain.cluster for chain in corpus if chain.is_reserved}
