import tracemalloc
from copy import replace

import numpy as np
import pytest
from biotite.sequence import ProteinSequence
from biotite.sequence.align import SubstitutionMatrix, align_optimal
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.core import pairwise_alignment
from foldline.core.pairwise_alignment import align_sequences
from foldline.errors import InputError
from foldline.formats.comparison import compare_files, compare_traces
from foldline.formats.pairing import pair_residues
from foldline.formats.traces import Trace, parse_trace, read_trace
from tests.helpers import DATA, UBIQUITIN, format_pdb, generate_sequence, mutate_sequence

MODEL = read_trace(DATA / "ubiquitin_model.pdb")
RENUMBERINGS = {
    "shifted": lambda numbers: [(number + 137, " ") for number in numbers],
    "through the gaps": lambda numbers: [(index + 1, " ") for index in range(len(numbers))],
    "negative": lambda numbers: [(number - numbers[-1] // 2, " ") for number in numbers],
    "tail shifted": lambda numbers: [(number + 2 * (number > numbers[-8]), " ") for number in numbers],
    "insertion codes": lambda numbers: (
        [(number, " ") for number in numbers[:-9]]
        + [(numbers[-10], code) for code in "AB"]
        + [(number - 2, " ") for number in numbers[-7:]]
    ),
}


def select_residues(trace, indices, renumbering=None):
    indices = list(indices)
    labels = [trace.labels[index] for index in indices]
    if renumbering:
        labels = RENUMBERINGS[renumbering]([number for number, _ in labels])
    return Trace("A", labels, "".join(trace.sequence[index] for index in indices), trace.backbone[indices])


def add_noise(trace, seed=0):
    drift = np.random.default_rng(seed).normal(0, 0.15, (len(trace.sequence), 1, 3)).cumsum(0)
    return replace(trace, backbone=trace.backbone + drift)


@st.composite
def draw_gapped_indices(draw):
    gaps = draw(st.lists(st.tuples(st.integers(0, 75), st.integers(2, 8)), max_size=4))
    return sorted(set(range(76)).difference(*(range(start, start + length) for start, length in gaps)))


@settings(max_examples=100)
@given(
    sequence=st.sampled_from([UBIQUITIN, UBIQUITIN[:62] + "GGSGGSGGHHHHHH", UBIQUITIN[:19] * 4]),
    model_indices=draw_gapped_indices(),
    native_indices=draw_gapped_indices(),
    renumberings=st.tuples(*[st.sampled_from(list(RENUMBERINGS))] * 2),
)
def test_numbering_never_changes_pairing(sequence, model_indices, native_indices, renumberings):
    protein = replace(MODEL, sequence=sequence)
    model, native = select_residues(add_noise(protein), model_indices), select_residues(protein, native_indices)
    renumbered_model = select_residues(add_noise(protein), model_indices, renumberings[0])
    renumbered_native = select_residues(protein, native_indices, renumberings[1])
    assert (
        pair_residues(renumbered_model, renumbered_native).pairs.tolist() == pair_residues(model, native).pairs.tolist()
    )


@settings(max_examples=100)
@given(
    sequence=st.sampled_from([UBIQUITIN, UBIQUITIN[:62] + "GGSGGSGGHHHHHH", UBIQUITIN[:19] * 4, "G" * 76]),
    indices=draw_gapped_indices(),
    renumbering=st.sampled_from(list(RENUMBERINGS)),
)
def test_gapped_copy_pairs_with_its_own_residues(sequence, indices, renumbering):
    protein = replace(MODEL, sequence=sequence)
    gapped = select_residues(protein, indices, renumbering)
    assert pair_residues(protein, gapped).pairs[:, 0].tolist() == indices
    assert pair_residues(gapped, protein).pairs[:, 1].tolist() == indices


def test_gapped_casp_natives_score_100_under_every_renumbering(shared):
    natives = map(read_trace, sorted(shared.glob("data/casp/casp1[34]/*/native.pdb.gz")))
    gapped = [native for native in natives if native.labels[-1][0] - native.labels[0][0] >= len(native.labels)]
    assert len(gapped) >= 26
    for native in gapped:
        indices = range(len(native.sequence))
        for renumbering in RENUMBERINGS:
            scores = compare_traces(native, select_residues(native, indices, renumbering)).scores
            assert (scores.gdt_ts, scores.rmsd) == pytest.approx((100, 0), abs=1e-3)
        # Equal sequences take a shortcut, so also pair a copy that lacks one residue.
        pairs = pair_residues(native, select_residues(native, indices[1:], "through the gaps")).pairs
        assert pairs[:, 0].tolist() == list(indices[1:])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("backbone_sequence", [UBIQUITIN, "G" * 76], ids=["natural", "poly-glycine"])
@pytest.mark.parametrize(
    ("indices", "renumbering", "expected_methods"),
    [
        (range(76), "shifted", {"position"}),
        ([*range(30), *range(36, 76)], "shifted", {"number"}),
        ([*range(30), *range(36, 76)], "through the gaps", {"sequence", "structure"}),
        (range(3, 71), "through the gaps", {"sequence", "structure"}),
    ],
)
def test_design_pairs_with_its_backbone(backbone_sequence, seed, indices, renumbering, expected_methods):
    design = replace(add_noise(MODEL, seed), sequence=mutate_sequence(UBIQUITIN, 0.68, np.random.default_rng(seed)))
    backbone = select_residues(replace(MODEL, sequence=backbone_sequence), indices, renumbering)
    pairing = pair_residues(design, backbone)
    assert pairing.pairs[:, 0].tolist() == list(indices)
    assert pairing.method in expected_methods


def test_shifted_constructs_of_equal_length_pair_by_sequence():
    pairing = pair_residues(
        select_residues(MODEL, range(60)), select_residues(MODEL, range(16, 76), "through the gaps")
    )
    assert (pairing.method, pairing.pairs.tolist()) == ("sequence", [[index + 16, index] for index in range(44)])


def test_unrelated_protein_is_rejected_unless_method_is_given():
    other = Trace.from_backbone(generate_sequence(60, np.random.default_rng(0)), MODEL.backbone[:15:-1], 5)
    with pytest.raises(InputError, match=r"does not match the native .* set the pairing method"):
        pair_residues(other, MODEL)
    assert pair_residues(other, MODEL, "number").pairs[0].tolist() == [0, 4]
    assert pair_residues(other, MODEL, "position").pairs[0].tolist() == [0, 0]
    with pytest.raises(InputError, match="expected one of auto, sequence, position, number, got 'best'"):
        pair_residues(other, MODEL, "best")


def test_chain_above_length_limit_is_rejected():
    with pytest.raises(InputError, match="10,001 residues exceeds the limit of 10,000"):
        pair_residues(Trace.from_backbone("A" * 10_001, np.zeros((10_001, 4, 3))), MODEL)


@given(st.text("ACD", min_size=1, max_size=30), st.text("ACD", min_size=1, max_size=30))
def test_alignment_score_matches_biotite(first, second):
    alphabet = ProteinSequence.alphabet
    matrix = SubstitutionMatrix(alphabet, alphabet, np.where(np.eye(len(alphabet)), 8, -2))
    sequences = ProteinSequence(first * 3), ProteinSequence(second * 3)
    expected = align_optimal(*sequences, matrix, gap_penalty=(-21, -1), terminal_penalty=False, max_number=1)[0].score
    assert 2 * align_sequences(first * 3, second * 3).score == max(expected, 0)


def test_alignment_is_independent_of_block_size_and_needs_less_than_quadratic_memory(monkeypatch):
    first = generate_sequence(1500, rng := np.random.default_rng(0))
    second = mutate_sequence(first[100:700] + first[730:], 0.2, rng)
    expected = align_sequences(first, second).pairs
    monkeypatch.setattr(pairwise_alignment, "_MIN_BLOCK_CELL_COUNT", 1)
    tracemalloc.start()
    pairs = align_sequences(first, second).pairs
    peak_size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (pairs.tolist(), len(pairs)) == (expected.tolist(), len(second))
    assert peak_size < 24 * len(first) * len(second) / 10  # a tenth of the three full score matrices


def test_compare_files_reports_pairing_and_continues_after_rejected_model(ubiquitin_atoms, tmp_path):
    model_path, empty_path, native_path = DATA / "ubiquitin_model.pdb", tmp_path / "empty.pdb", tmp_path / "native.pdb"
    empty_path.touch()
    second_chain = ubiquitin_atoms[ubiquitin_atoms.res_id <= 40]
    second_chain.chain_id[:] = "B"
    native_path.write_text(format_pdb(ubiquitin_atoms + second_chain))
    assert parse_trace(native_path.read_text(), "B").sequence == UBIQUITIN[:40]
    rejected, scored = compare_files([empty_path, model_path], native_path, "B")
    assert (rejected["gdt_ts"], rejected["error"]) == (None, "the file is empty")
    assert (scored["gdt_ts"], scored["common_residues"], scored["pairing"], scored["error"]) == (
        100,
        40,
        "sequence",
        None,
    )
    assert "has no chain 'B'" in compare_files([model_path], model_path, "B")[0]["error"]
