import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import InputError
from foldline.formats.a3m import remove_insertions
from foldline.formats.alignment_matching import (
    find_alignment_match,
    find_closest_sequence,
    require_alignment_match,
    resolve_model_sequence,
    select_best_matches,
)
from foldline.formats.alignments import parse_alignment_file
from foldline.formats.traces import Trace
from tests.helpers import UBIQUITIN, S, mutate_sequence

HOMOLOGUE = mutate_sequence(UBIQUITIN, 0.4, np.random.default_rng(0))


def create_file(query=UBIQUITIN):
    return parse_alignment_file(
        f">wt\n{query}\n>h\n{HOMOLOGUE[:20]}gg{HOMOLOGUE[20:]}\n>head\n{HOMOLOGUE[:10]}{'-' * 66}\n"
    )


@pytest.mark.parametrize(
    ("sequence", "expected_differences", "expected_row"),
    [
        (UBIQUITIN, [], f"{HOMOLOGUE[:20]}gg{HOMOLOGUE[20:]}"),
        (f"W{UBIQUITIN[1:18]}A{UBIQUITIN[19:75]}W", ["M1W", "P19A", "G76W"], f"{HOMOLOGUE[:20]}gg{HOMOLOGUE[20:]}"),
        (UBIQUITIN[20:70], ["del1-20", "del71-76"], HOMOLOGUE[20:70]),
        (f"GS{UBIQUITIN}HHH", ["ins0GS", "ins76HHH"], f"--{HOMOLOGUE[:20]}gg{HOMOLOGUE[20:]}---"),
        (
            UBIQUITIN[:19] + UBIQUITIN[22:],
            ["del20-22"],
            f"{HOMOLOGUE[:19]}{HOMOLOGUE[19].lower()}gg{HOMOLOGUE[20:22].lower()}{HOMOLOGUE[22:]}",
        ),
        (f"{UBIQUITIN[:45]}WW{UBIQUITIN[45:]}", ["ins45WW"], f"{HOMOLOGUE[:20]}gg{HOMOLOGUE[20:45]}--{HOMOLOGUE[45:]}"),
    ],
)
def test_wild_type_alignment_is_adapted(sequence, expected_differences, expected_row):
    match = require_alignment_match(create_file(), sequence)
    rows = dict(zip(match.alignment.names, match.alignment.rows, strict=True))
    assert (match.alignment.query, rows["h"]) == (sequence, expected_row)
    assert list(map(str, match.differences)) == expected_differences
    assert ", ".join(expected_differences) in match.note
    assert ("head" in rows) == (UBIQUITIN[1:10] in sequence)


@given(st.integers(0, 30), st.integers(50, 76), st.sets(st.integers(0, 75), max_size=12))
def test_identity_threshold_is_90_percent_of_target(start, stop, mutated_indices):
    sequence = "".join("W" if index in mutated_indices else UBIQUITIN[index] for index in range(start, stop))
    match = find_alignment_match(create_file(), sequence)
    assert (match is not None) == (10 * sequence.count("W") <= len(sequence))
    if match:
        assert {len(remove_insertions(row)) for row in match.alignment.rows} == {len(sequence)}


def test_distant_alignment_is_rejected_with_first_difference_and_identity():
    sequence = UBIQUITIN[:30] + "W" * 8 + UBIQUITIN[38:]
    assert find_closest_sequence(create_file(), [S, sequence]) == sequence
    with pytest.raises(InputError, match=r"another sequence: at position 31 .* 89\.5% .* needs 90%"):
        require_alignment_match(create_file(), sequence)


def test_exact_match_wins():
    mutant = UBIQUITIN.replace("F", "W")
    matches = [require_alignment_match(create_file(query), mutant) for query in (UBIQUITIN, mutant)]
    assert select_best_matches(matches) == matches[1:]
    assert select_best_matches(matches[:1]) == matches[:1]
    both_queries = parse_alignment_file(f">101\n{UBIQUITIN}\n\0>102\n{mutant}\n")
    assert require_alignment_match(both_queries, mutant).alignment.names == ["102"]


def test_wild_type_may_be_any_row_of_padded_alignment():
    file = parse_alignment_file(f"CLUSTAL W\n\nh --{HOMOLOGUE[2:]}\nwt {UBIQUITIN}\n")
    assert list(map(str, require_alignment_match(file, UBIQUITIN.replace("H", "W")).differences)) == ["H68W"]


@pytest.mark.parametrize("letter", "XUB")
def test_model_matches_query_with_nonstandard_residue(ubiquitin, letter):
    sequence = UBIQUITIN[:9] + {"X": "A", "U": "C", "B": "N"}[letter] + UBIQUITIN[10:]
    file = create_file(UBIQUITIN[:9] + letter + UBIQUITIN[10:])
    assert resolve_model_sequence(Trace.from_backbone(sequence, ubiquitin.backbone), [file]) == sequence
    assert require_alignment_match(file, sequence).differences == ()


def test_gapped_model_of_mutant_takes_missing_residues_from_query(ubiquitin):
    mutant, backbone = UBIQUITIN.replace("H", "W"), ubiquitin.backbone.copy()
    backbone[29:35] = np.nan
    model = Trace.from_backbone(mutant, backbone)
    assert resolve_model_sequence(model) == mutant[:29] + "X" * 6 + mutant[35:]
    assert resolve_model_sequence(model, [create_file()]) == mutant
    with pytest.raises(InputError, match="does not fit"):
        resolve_model_sequence(model, [create_file(HOMOLOGUE)])
