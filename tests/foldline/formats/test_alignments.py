import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyhmmer.easel import MSAFile

from foldline.errors import InputError
from foldline.formats.alignments import parse_alignment, parse_alignment_file
from foldline.formats.fasta import read_database
from foldline.formats.text import read_text

A3M = ">q\nMDELAKRVEE\n>h\nMDDLAggKRIEE\n>p\n--ELAKRV--\n"
STOCKHOLM = """# STOCKHOLM 1.0
#=GS h DE a description

q          MDELA..
h          MDDLAgg
#=GR h PP  9999999
p          --ELA..

q          KRVEE
h          KRIEE
p          KRV--
#=GC RF    xxxxx
//
"""
PADDED = ">q\nMDELA--KRVEE\n>h\nMDDLAGGKRIEE\n>p\n--ELA--KRV--\n"
CLUSTAL = """CLUSTAL W (1.83) multiple sequence alignment

h   MDDLAGGKR 9
q   MDELA--KR 7
p   --ELA--KR 5
      :**  **

h   IEE 12
q   VEE 10
p   V-- 6
    :
"""


@pytest.mark.parametrize(
    "text",
    [
        A3M,
        STOCKHOLM,
        "\ufeff" + STOCKHOLM.replace("\n", "\r\n"),
        PADDED,
        CLUSTAL,
        "sep=;\nsequence;key\n" + "".join(f"{row};-1\n" for row in A3M.split()[1::2]),
        "key,sequence\n" + "".join(f"-1,{row}\n" for row in A3M.split()[1::2]),
        A3M.replace("\n>", "\n\0>") + "\0",
        STOCKHOLM.replace("  ", "\u00a0\t") + "# end\n",
        PADDED.lower(),
        PADDED.replace("-", "."),
        ">q\nMDELA..KRVEE\n>h\nMDDLAggKRIEE\n>p\n--ELAKRV--\n",
        ">h\nMDDLAGGKRIEE\n>q\nMDELA--KRVEE\n>p\n--ELA--KRV--\n",
    ],
)
def test_every_format_gives_same_alignment(text, tmp_path):
    (tmp_path / "msa.gz").write_bytes(gzip.compress(text.encode()))
    assert parse_alignment(read_text(tmp_path / "msa.gz"), ["MDELAKRVEE"]).rows == A3M.split()[1::2]


@pytest.mark.parametrize("text", [A3M, PADDED, STOCKHOLM])
def test_query_with_nonstandard_residues_matches_replaced_target(text):
    text = text.replace("MDELA", "MUEXA")
    assert parse_alignment(text, ["MCEAAKRVEE"]).query == "MCEAAKRVEE"
    assert parse_alignment(text).query == "MCEXAKRVEE"


@pytest.mark.parametrize("name", ["aa_transporter", "ss_1", "tpr_consensus"])
def test_query_name_is_not_mistaken_for_annotation(name):
    text = A3M.replace(">q", f">{name}")
    assert parse_alignment(f">family_consensus\nMDxLAKRxEE\n{text}", ["MDELAKRVEE"]).to_a3m() == text


@given(st.lists(st.lists(st.from_regex(r"[acd]{0,2}[ACD-]", fullmatch=True), min_size=6, max_size=6), max_size=4))
def test_stockholm_written_by_easel_round_trips(rows):
    a3m = ">q\nMDELAK\n" + "".join(f">r{n}\n{''.join(row)}\n" for n, row in enumerate(rows))
    with MSAFile(io.BytesIO(a3m.encode()), format="a2m") as file:
        file.read().write(stockholm := io.BytesIO(), "stockholm")
    assert parse_alignment(stockholm.getvalue().decode()).to_a3m() == a3m


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">q\nMDELAKRVEE\n>short\nMDELAKRVE\n", "row short has 9 columns, and the query 10"),
        (PADDED + ">long\nMDELA--KRVEEE\n", "row long has 13 columns, and the query 12"),
        (STOCKHOLM.replace("KRIEE", "KRI"), "row h has 10 columns"),
        (STOCKHOLM.replace("KRIEE", "KR1EE"), "row h has '1' at position 10"),
        ("# STOCKHOLM 1.0\n//\n", "no rows"),
        (">q\n---\n>h\nMDE\n", "the first row, q, has no residues"),
        ("q MDELAKRVEE\n", "not an A3M"),
        ("#6,5\t1,1\n" + A3M, "declares chains of 11 residues, and the query has 10"),
        (">q\nMDElaKRVEE\n>h\nMDDKRIEE\n>short\nMDDKRIE\n", "row short has 7 columns, and the query 8"),
    ],
)
def test_parse_alignment_rejects_invalid_input(text, message):
    with pytest.raises(InputError, match=message):
        parse_alignment(text)


@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
def test_read_database_is_independent_of_chunk_size(tmp_path, chunk_size):
    (tmp_path / "db").write_bytes("\ufeff>a one\r\nmdel\r\nAK*\r\n\r\n>empty\r\n>b\r\n1 MD-E*L\r\n".encode())
    assert [entry for entries in read_database(tmp_path / "db", chunk_size) for entry in entries] == [
        ("a", "MDELAK"),
        ("b", "MDEXL"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no sequence"),
        (b"MDELAK\n>a\nMDELAK\n", "text before the first '>'"),
        (b">a\nACGTACGT\n", "DNA or RNA"),
        (b">a\nMDE?AK\n", r"a has '\?' at position 4"),
        (gzip.compress(b">a\nMDELAK\n" * 50)[:-12], "db: "),
    ],
)
def test_read_database_rejects_invalid_input(tmp_path, content, message):
    (tmp_path / "db").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_database(tmp_path / "db"))


@pytest.mark.parametrize("first_row", [">101\t102\nMDELAKGSPE\n>p1\tp2\nMDDLAKGTPE\n", ""], ids=["paired", "unpaired"])
def test_complex_is_split_into_chains(first_row):
    unpaired = ">101\nMDELAK----\n>p1\nMDDLAK----\n>h\nMDggELVK----\n>102\n------GSPE\n>p2\n------GTPE\n"
    file = parse_alignment_file(f"#6,4\t2,1\n{first_row}{unpaired}")
    assert (file.queries, file.complex_sequence) == (["MDELAK", "GSPE"], "MDELAK:MDELAK:GSPE")
    assert file.find_exact_alignment("MDELAK").to_a3m() == ">101\nMDELAK\n>p1\nMDDLAK\n>h\nMDggELVK\n"
    assert file.find_exact_alignment("GSPE").to_a3m() == ">102\nGSPE\n>p2\nGTPE\n"


@pytest.mark.parametrize("second_query", ["GSPEEIAK", "MDELGKRVEE"], ids=["other length", "same length"])
@pytest.mark.parametrize("separator", ["\0", ""])
def test_each_query_gets_its_own_rows(second_query, separator):
    first, second = A3M.replace(">q", ">101"), f">102\n{second_query}\n>k\n-{second_query[1:]}\n"
    text = f"{first}{separator}{second}{separator}"
    assert parse_alignment(text, ["MDELAKRVEE"]).to_a3m() == first
    assert parse_alignment(text, [second_query]).to_a3m() == second


def test_concatenated_stockholm_files_are_separate_alignments():
    file = parse_alignment_file(STOCKHOLM + STOCKHOLM.replace("MDELA..", "WDELA.."))
    assert (file.queries, file.row_count) == (["MDELAKRVEE", "WDELAKRVEE"], 6)


@pytest.mark.parametrize("consensus", ["", "#q\n>q_consensus\nMDEKRVEEG\n"])
def test_query_insertions_become_columns_and_query_gaps_become_insertions(consensus):
    text = consensus + ">q\nMDElaKRVEE-\n>same\nMggDDivKRIEEG\n>none\nMDDKRIEE-\n>shorter\nMDDwKRIEE-\n"
    expected_rows = ["MDELAKRVEE", "MggDDIVKRIEEg", "MDD--KRIEE", "MDDw--KRIEE"]
    assert parse_alignment(text, ["MDELAKRVEE"]).rows == parse_alignment(text).rows == expected_rows


def test_a3m_rows_of_equal_length_are_not_read_as_padded():
    assert parse_alignment(">q\nMDElaKRVEE\n>h\nMDDKRIEggE\n").rows == ["MDELAKRVEE", "MDD--KRIEggE"]
