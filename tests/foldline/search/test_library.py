from dataclasses import replace

import numpy as np
import pytest
from biotite.sequence import ProteinSequence
from biotite.sequence.align import SubstitutionMatrix, align_optimal
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.alignment import Alignment
from foldline.core.template import select_complementary_templates, select_covering_templates
from foldline.nn.language_model import FINAL_STATE_GAIN
from foldline.search.backbone_codec import decode_backbone, encode_backbone
from foldline.search.library import STEPS_PER_TURN, load_template_library
from foldline.search.profile_alignment import align_locally, scan_ungapped
from foldline.search.remote_homologues import RemoteHomologueSearcher, merge_templates
from foldline.structure.backbone import CA
from foldline.structure.compare import compare_coordinates
from foldline.training.corpus import read_corpus
from foldline.weights import TEMPLATE_LIBRARY
from tests.helpers import build_template

BLOSUM62 = SubstitutionMatrix.std_protein_matrix()
SEQUENCES = st.text("ACDGKLW", min_size=1, max_size=40).map(ProteinSequence)


def build_table(query, dtype):
    return np.vstack([BLOSUM62.score_matrix()[:, query.code], np.zeros(len(query))]).astype(dtype, order="C")


def get_rows(chain):
    return np.column_stack([chain.code, np.full((len(chain), 2), len(BLOSUM62.score_matrix()))]).astype(np.uint8)


@given(SEQUENCES, SEQUENCES)
def test_local_alignment_matches_biotite(query, chain):
    expected = align_optimal(query, chain, BLOSUM62, (-5, -1), local=True, max_number=1)[0].score
    score, pairs = align_locally(
        build_table(query, np.float32), get_rows(chain), np.full(len(query), 5, np.float32), 1.0
    )
    assert score == expected
    gaps = np.diff(pairs, axis=0) - 1
    assert (gaps >= 0).all()
    assert (
        BLOSUM62.score_matrix()[query.code[pairs[:, 0]], chain.code[pairs[:, 1]]].sum() - (gaps[gaps > 0] + 4).sum()
        == score
    )


@given(SEQUENCES, st.lists(SEQUENCES, min_size=1, max_size=3))
def test_ungapped_scan_matches_biotite(query, chains):
    offsets = np.cumsum([0, *map(len, chains)])
    scores = scan_ungapped(build_table(query, np.int8), np.concatenate([*map(get_rows, chains)]), offsets)
    assert scores.tolist() == [
        align_optimal(query, chain, BLOSUM62, -1000, local=True, max_number=1)[0].score for chain in chains
    ]


@given(st.sets(st.integers(0, 75), max_size=20), st.integers(1, 75))
def test_backbone_encoding_preserves_coordinates_gaps_and_breaks(ubiquitin, missing, break_index):
    backbone = ubiquitin.backbone.copy()
    backbone[break_index:] += 20
    backbone[list(missing)] = np.nan
    decoded = decode_backbone(encode_backbone(backbone, STEPS_PER_TURN), STEPS_PER_TURN)
    np.testing.assert_allclose(decoded[:, :3], backbone[:, :3], atol=0.12)
    assert np.nanmedian(np.linalg.norm(decoded[:, 3] - backbone[:, 3], axis=1)) < 0.2


def search_by_sequence(predictor, sequence):
    return load_template_library().search_templates(Alignment.from_sequence(sequence))


def search_by_predicted_profile(predictor, sequence):
    hidden_state = FINAL_STATE_GAIN * predictor.compute_features(sequence).embedding
    return RemoteHomologueSearcher(load_template_library()).search_templates(sequence, hidden_state)


@pytest.mark.parametrize("search", [search_by_sequence, search_by_predicted_profile])
def test_search_finds_a_template_for_each_domain(search, predictor, ubiquitin):
    sh3_domain = "ELVLALYDYQEKSPREVTMKKGDILTLLNSTNKDWWKVEVNDRQGFVPAAYVKKL"
    templates = search(predictor, ubiquitin.sequence + "GSGSG" + sh3_domain)
    first = next(template for template in templates if template.matched[:70].all())
    assert first.name.split()[0] in ("PDB", "UniProt")
    assert compare_coordinates(first.backbone[:70, CA], ubiquitin.backbone[:70, CA]).gdt_ts > 80
    assert any(template.matched[-55:].mean() > 0.9 for template in templates)


@pytest.mark.parametrize("search", [search_by_sequence, search_by_predicted_profile])
def test_search_finds_nothing_for_a_shuffled_sequence(search, predictor, ubiquitin):
    assert search(predictor, "".join(np.random.default_rng(0).permutation(list(ubiquitin.sequence)))) == []


def test_selection_keeps_a_weaker_template_of_another_domain(ubiquitin):
    first, second = (build_template(ubiquitin, residues=rows) for rows in (slice(0, 40), slice(40, 76)))
    selected = select_covering_templates([first] * 40 + [second], 5)
    assert [int(template.matched.sum()) for template in selected] == [40] * 5 + [36]
    assert [template.matched[-1] for template in select_complementary_templates([first], [first, second])] == [True]
    assert len(select_complementary_templates([], [first, second])) == 2


def test_merge_keeps_one_alignment_per_entry(ubiquitin):
    close = replace(build_template(ubiquitin), name="close")
    distant = replace(close, name="distant", sequence="A" * 76)
    realigned = [replace(template, pvalue=template.pvalue / 10) for template in (close, distant)]
    merged = merge_templates([close, distant], realigned, ubiquitin.sequence)
    assert [(item.name, item.pvalue) for item in merged] == [("distant", realigned[1].pvalue), ("close", close.pvalue)]


def test_library_holds_the_training_chains_and_no_other(shared):
    library, corpus = load_template_library(), read_corpus(shared / "data/structures", unbroken=False)
    assert TEMPLATE_LIBRARY.stat().st_size < 30e6
    indices = {
        name.removeprefix("PDB "): index for index, name in enumerate(library.names.tolist()) if name.startswith("PDB")
    }
    assert indices.keys() == {chain.id for chain in corpus if chain.split == "train"}
    predicted = {chain.id for chain in read_corpus(shared / "data/predicted") if chain.split == "train"}
    assert {name.removeprefix("UniProt ") for name in library.names.tolist() if name.startswith("UniProt")} <= predicted
    for chain in [chain for chain in corpus if chain.split == "train"][::500]:
        sequence, backbone = library.decode_entry(indices[chain.id])
        assert sequence == chain.sequence
        assert np.nanmean(np.linalg.norm(backbone[:, CA] - chain.backbone[:, CA], axis=1)) < 0.08
