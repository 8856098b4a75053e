import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.sequence import sanitize_name
from foldline.errors import InputError
from foldline.formats.table import is_table
from foldline.formats.targets import make_names_unique, parse_target_set
from tests.helpers import UBIQUITIN, S

EXPECTED = [("a", S), ("b_1", UBIQUITIN)]


def parse_table(text, source_file="t.csv"):
    target_set = parse_target_set(text, "t", source_file=source_file)
    target_set.raise_if_invalid()
    return [(target.name, target.sequence) for target in target_set.targets]


@pytest.mark.parametrize(
    "text",
    [
        "id,sequence\na,{S}\nb_1,{U}\n",
        "\ufeffName;Sequence;;\r\na;{S};;\r\n;;;\r\nb 1;{U};;",
        'sep=;\n"ID";"Sequence (aa)"\n"a";"{S}*"\n"b\n1";"{U}"\n',
        "Sequences,\nExported today, by hand\n\nname, seq\n a , {S} \nb_1, {U}\n",
        "Entry\tEntry Name\tProtein names\tSequence\na\tx\tone, two\t{S}\nb_1\ty\tthree; four\t{U}\n",
        ",Protein sequence,mass,name\r0,{S},3.5,a\r1,{U},8.6,b_1\r",
        "id,sequence\na,{S}\n# the second plate\nid,sequence\nb_1,{U}\n",
        "construct,sequence\na,{S}\nb_1,{U}\n",
        "a,{S}\nb_1,{U}\n",
        "a\t{S}\nb_1\t{U}\n",
        "a   {S}\nb_1 {U}\n",
        "{S}\ta\n{U}\tb_1\n",
    ],
)
@pytest.mark.parametrize("source_file", ["t.csv", "t.txt"])
def test_spreadsheet_variants_give_same_targets(text, source_file):
    assert parse_table(text.format(S=S.lower(), U=UBIQUITIN), source_file) == EXPECTED


@pytest.mark.parametrize("names", [("1", "2"), ("ubiquitin", "Lysozyme"), ("TAU", "FUS")])
def test_names_in_headerless_table_are_not_read_as_residues(names):
    assert parse_table(f"{names[0]}\t{S[:12]}\n{names[1]}\t{S}\n", "-") == [(names[0], S[:12]), (names[1], S)]


def test_unnamed_row_is_named_by_its_number():
    for text in (f"sequence\n{S}\n\n{S}", f"\n{S}\n\n{S}", f"id,sequence\n,{S}\n\n,{S}"):
        assert [name for name, _ in parse_table(text)] == ["t_2", "t_4"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,sequence\n", "has no sequence"),
        (f"id,sequence\na,{S}\nb\n", "row 3: b: the sequence cell is empty"),
        (f"id,sequence\na,{S}:{S}\n", "row 2: a: ':' at position 31"),
        (f"id,sequence\na,{S},{S}\n", "row 2: a: the row has more cells"),
        (f'id,sequence\na,"{S}\nb,{S}\n', "row 2: a quote is not closed"),
        (f"id,sequence\na,{S * 5000}\n", "row 2: .* too long"),
        (f"seq,sequence\n{S},{S}\n", "several columns"),
        (f"id,chain\na,{S}\n", "cannot determine which column"),
        (f"TAU\t{S}\tnote\nFUS\t{S}\tnote\n", "cannot determine which column"),
        (f"TAU {S} note\nFUS {S} note\n", "cannot determine which column"),
        (f"TAU {S}\n", "cannot determine which column"),
        (f"{S},{S}\n", "cannot determine which column"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("source_file", ["t.csv", "t.txt"])
def test_ambiguous_table_is_rejected_with_cause(text, message, source_file):
    with pytest.raises(InputError, match=message if source_file == "t.csv" else None):
        parse_table(text, source_file)


def test_is_table_distinguishes_tables_from_formatted_sequences():
    assert is_table(f"id;sequence\na;{S}")
    assert not any(
        map(
            is_table,
            (
                S,
                f">a, sequence\n{S}",
                f"sequence\n{S}\n{S}",
                f"; a, seq\n>a\n{S}",
                f"1 {S[:20]}\n21 {S[20:]}",
                f"{S[:10]}\t{S[10:20]}\n{S[20:]}",
            ),
        )
    )


words = st.text(st.characters(categories=("L", "N", "P", "S", "Zs")), max_size=12)


@given(st.lists(st.tuples(words.filter(str.strip), words), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_csv_writer_output_loses_no_row(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("name", "note", "sequence"), *((*row, S) for row in rows)])
    expected_names = make_names_unique([sanitize_name("_".join(name.split())) for name, _ in rows])
    assert parse_table(text.getvalue()) == [(name, S) for name in expected_names]
