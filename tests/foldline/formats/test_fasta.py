import bz2
import gzip
import lzma
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.sequence import AMINO_ACIDS, sanitize_name
from foldline.core.target import ReplacedResidue
from foldline.errors import InputError
from foldline.formats.fasta import parse_targets, read_targets
from tests.helpers import S


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="a.fasta"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(target.name, target.sequence) for target in read_targets(tmp_path / name)]

    return read_content


@pytest.mark.parametrize(
    "text",
    [
        f">a some protein\n{S}\n",
        f">a\r\n{S.lower()}*\r\n",
        f">a\r{S}\r",
        f"\ufeff\n\n>  a\n\n{S[:10]}\n\n  {S[10:]}  \n\n",
        f"; a comment\n>a\n{S}",
        S,
        f"{S[:20]} {S[20:]}",
        f"{S[:10]} {S[10:20]}\n{S[20:]}",
        f">a\n  1 {S[:10]} {S[10:20]}\n 21 {S[20:]} 30\n",
        f">a\tβ-лактамаза\u2028x\n{S[:10]}\u00a0{S[10:]}\n",
        f">a\n{S[:10]}\u200b{S[10:20].lower()}\n{S[20:]}**\n",
        f">a\n{S}.\n",
        *(f">a “5 µM”\r\n{S}\r\n".encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        f">a 5 µM\n{S}\n".encode("cp1252"),
        f"        10         20         30\n{S[:10]} {S[10:20]} {S[20:]}\n",
        f"ORIGIN      \n        1 {S[:10].lower()} {S[10:].lower()}\n//\n",
        f"ID   A_HUMAN\nSQ   SEQUENCE   30 AA;\n     {S[:10]} {S[10:]}\n//\n",
    ],
)
def test_formatting_and_encoding_do_not_change_target(read_content, text):
    assert read_content(text) == [("a", S)]


@pytest.mark.parametrize(("letter", "replacement"), list(zip("XBZJUO", "ANQLCK", strict=True)))
def test_nonstandard_residue_is_replaced_and_recorded(letter, replacement):
    (target,) = parse_targets(f"{S[:9]}{letter}{S[10:]}", "a")
    assert target.sequence == f"{S[:9]}{replacement}{S[10:]}"
    assert target.replaced_residues == (ReplacedResidue(10, letter, replacement),)


@pytest.mark.parametrize("name", ["a.fa.gz", "a.fasta"])
@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, bytes])
def test_compression_is_detected_from_content(read_content, compress, name):
    assert read_content(compress(f">a\n{S}\n".encode()), name) == [("a", S)]


@pytest.mark.parametrize("name", ["белок", "タンパク質", "प्रोटीन", "بروتين", "Aβ42", "IFN-δ"])
def test_utf8_name_is_preserved(read_content, name):
    assert read_content(f">{name} x\n{S}\n") == [(name, S)]


@pytest.mark.parametrize(("name", "encoding"), [("protéine", "cp1252"), ("Müller", "cp1252"), ("белок", "cp1251")])
def test_name_in_windows_code_page_is_preserved(read_content, name, encoding):
    description = "человека" if encoding == "cp1251" else "wild type"
    assert read_content(f">{name} {description}\n{S}\n".encode(encoding)) == [(name, S)]


@pytest.mark.parametrize(
    ("text", "expected_note"),
    [
        (f"{S * 2}\n{S * 2}\n{S[:5]}", None),
        (f">a\n\n{S * 2}\n\n{S}\n\n", None),
        (f">a\n{S}\n{S[:20]}\n\n", None),
        (f"{S[:20]}\n{S}", "2 lines have no '>' header"),
        (f"{S}\n{S}", "2 lines have no '>' header"),
        (f">a\n{S}\n\n{S}", "Blank lines separate 2 parts"),
        (f"{S * 2}\n\n{S}", "Blank lines separate 2 parts"),
    ],
)
def test_lines_that_may_be_several_sequences_get_note(text, expected_note):
    (target,) = parse_targets(text, "a")
    assert target.sequence == "".join(text.removeprefix(">a").split())
    assert [expected_note in note for note in target.notes] == [True] * bool(expected_note)


@given(st.text(AMINO_ACIDS + "XBZJUO", max_size=4), st.integers(1, 70), st.sampled_from(["\n", "\r\n", "\r", " "]))
def test_no_residue_is_dropped(middle, width, end):
    original = S + middle + S
    (target,) = parse_targets(">a\n" + end.join(textwrap.wrap(original, width)), "file")
    changed = {old for old, new in zip(original, target.sequence, strict=True) if old != new}
    assert changed == {residue.original for residue in target.replaced_residues} == set(original) - set(AMINO_ACIDS)


@pytest.mark.parametrize("letter", "-*:7ß")
def test_invalid_character_is_named_with_position(read_content, letter):
    with pytest.raises(InputError, match=r"a\.fasta: b: .* at position 10 ") as error_info:
        read_content(f">a\n{S}\n>b\n{S[:9]}{letter}{S[10:]}\n")
    assert repr(letter) in str(error_info.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("# nothing\n", "no sequence"),
        (">a\n", "0 residues"),
        *((S[:length], f"a: {length} residues is outside the limits of 8") for length in (7, 2, 1)),
        (f">a\n{S}\n>b\nGSPEE\n>c\nMDEL-AKRV\n", r"2 records are invalid:\n.*b: 5 residues .*\n.*c: '-' at position 5"),
        (f"{S}:{S}", "':' at position 31 joins chains"),
        (f">a\n{S}>b\n{S}", "needs a line of its own"),
        (f"Kinase\n{S}\n", "'Kinase' looks like words"),
        (f"UBIQUITIN\n{S}\n", "'UBIQUITIN' looks like words"),
        (f">a Homo sapiens\nisoform\n{S}\n", "'isoform' looks like words"),
        (f"ORIGIN\n1 {S}\n//\n" * 2, "several database entries"),
        ("Met Asp Glu Leu Ala Lys Arg Val", "three-letter code"),
        (f"{S}\n\n{S[:22]}\n", "blank lines separate 2 sequences"),
        (f">a\n{S}...\n", "'.' at position 31"),
        (f">a\n{S}XXXX\n", "a: 4 of 34 residues are unknown or nonstandard, from 'X' at position 31"),
        (f">protein|name=a\n{S}\n>ligand|name=b\nCCCCCCCCCCCCO\n", "ligand_name_b: .* the type 'ligand'"),
        (f">A|protein\n{S}\n>B|smiles\nCCCCCCCCCCCCO\n", "B_smiles: .* the type 'smiles'"),
        (f">a\n{S[:20]}\0\n{S[21:]}\n", "NUL byte after 'MDEL"),
        (f">a\n{S[:20]}\0\0\0\0", "NUL byte after 'MDEL"),
        (f">a\n{S[:20]}\0\0\0{S[23:]}\n", "NUL byte after 'MDEL"),
        ("atggccattgtaatgggccrcnntga", "DNA or RNA"),
        (f">a\n{S[:7]}\n", "7 residues is outside the limits of 8 to 2,000"),
        (f">a\n{(S * 70)[:2001]}\n", "2,001 residues"),
        (">a\n" + "ATGGCCATTGTAATGGGCCGC", "DNA or RNA"),
        (">a\n" + "AUGGCCAUUGUAAUGGGCCGC", "DNA or RNA"),
        (f"My proteins\n>a\n{S}\n", "before the first"),
        (gzip.compress(S.encode())[:-9], "ended before"),
    ],
)
def test_read_targets_rejects_invalid_input(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_length_limits_are_inclusive_and_repeats_are_accepted(read_content):
    sequences = [S[:8], (S * 70)[:2000], "GA" * 10]
    assert [
        sequence for _, sequence in read_content("".join(f">\n{sequence}\n" for sequence in sequences))
    ] == sequences


def test_names_are_distinct_ignoring_case(read_content):
    targets = read_content("".join(f">{name}\n{S}\n" for name in ("a", "A", "a_2", "sp|P1|x", "sp/P1/x")))
    assert [name for name, _ in targets] == ["a", "A_3", "a_2", "sp_P1_x", "sp_P1_x_2"]


@given(st.text() | st.text("./\\-a "))
def test_safe_name_is_one_visible_directory(header):
    name = sanitize_name(header)
    assert name[0] not in ".-"
    assert not set(name) & set("/\\\0")
    assert len(name.encode()) < 250
