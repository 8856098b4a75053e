import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.sequence import parse_residue_range
from foldline.core.target import ReplacedResidue, Target
from foldline.errors import InputError
from foldline.formats.fasta_syntax import iter_chunks, iter_fasta_records
from foldline.formats.models import write_modelcif, write_pdb
from foldline.formats.targets import iter_disorder_targets, parse_disorder_targets, parse_target_set, read_target_set
from foldline.formats.text import decode_text
from tests.helpers import UBIQUITIN, S, format_pdb

pytestmark = pytest.mark.usefixtures("home")

FASTA = f">TAU first\n{S}\n>FUS\n{UBIQUITIN}\n"
A3M = f">101\n{S}\n>h\n--{S[2:10]}gg{S[10:]}\n"


def write_file(name, content):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def get_entries(targets):
    return [(target.name, target.sequence) for target in targets]


@pytest.mark.parametrize("use_standard_input", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.fasta", FASTA),
        ("a.fasta.gz", gzip.compress(FASTA.encode("utf-16"))),
        ("a.tsv", f"TAU\t{S}\nFUS\t{UBIQUITIN}\n"),
        ("a.txt", f"name\tsequence\r\nTAU\t{S}\r\nFUS\t{UBIQUITIN}\r\n".encode("utf-16")),
        ("a.csv", f"name;sequence;note\nTAU;{S};5 µM\nFUS;{UBIQUITIN};37 °C\n".encode("cp1252")),
    ],
    ids=lambda value: value if value[:2] == "a." else "",
)
def test_prediction_and_disorder_read_same_targets(name, content, use_standard_input, monkeypatch):
    path = write_file(name, content)
    for read in (lambda sources: read_target_set(sources).targets, iter_disorder_targets):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
        assert get_entries(read([Path("-") if use_standard_input else path])) == [("TAU", S), ("FUS", UBIQUITIN)]


@given(
    st.text(st.characters(codec="utf-8", exclude_categories=["C"]), max_size=20),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_text_is_never_decoded_as_code_page(name, encoding):
    assert decode_text(f">{name}\n{S}\n".encode(encoding)) == f">{name}\n{S}\n"


def test_targets_keep_header_and_source_file_under_distinct_names():
    headers = ["T=0.1, sample=1", "T=0.1, sample=2"]
    paths = [write_file(f"in/{index}.fa", f">{header}\n{S}\n") for index, header in enumerate(headers)]
    write_file("in/0.a3m", A3M)
    target_set = read_target_set([Path("in"), paths[0]])
    assert [(target.name, target.header, target.source_file) for target in target_set.targets] == [
        ("T_0.1_", headers[0], "in/0.fa"),
        ("T_0.1__2", headers[1], "in/1.fa"),
    ]
    assert target_set.warnings == ["in: only FASTA files are read for targets, and not 0.a3m"]
    assert [target.name for target in iter_disorder_targets([Path("in")])] == ["T=0.1,", "T=0.1,_2"]


def test_all_invalid_records_are_named_and_valid_ones_are_kept():
    paths = [
        write_file("a.fa", f">good\n{S}\n" + "".join(f">bad{index} x\nMD\n" for index in range(8))),
        write_file("b.csv", f"id,sequence\ngood,\nfine,{S[:8]}\n"),
        Path("absent.fa"),
    ]
    target_set = read_target_set(paths, reserved_names=["fine"])
    assert get_entries(target_set.targets) == [("good", S), ("fine_2", S[:8])]
    assert [record.name for record in target_set.invalid_records] == [
        *(f"bad{n}" for n in range(8)),
        "good_2",
        "absent",
    ]
    assert (target_set.invalid_records[0].header, target_set.invalid_records[0].sequence) == ("bad0 x", "MD")
    with pytest.raises(InputError, match="10 records are invalid") as error_info:
        target_set.raise_if_invalid()
    assert str(error_info.value).splitlines()[-3:] == [
        "a.fa: bad7: 2 residues is outside the limits of 8 to 2,000",
        "b.csv: row 2: good: the sequence cell is empty",
        "absent.fa: No such file or directory",
    ]


def test_residue_range_applies_before_length_limit_and_keeps_numbering():
    text = f">a\nX{S}U{S * 100}\n>short\n{S}\n"
    target_set = parse_target_set(text, residue_range=parse_residue_range("19-47"))
    (target,) = target_set.targets
    assert (target.sequence, target.first_residue_number) == (f"{S[17:]}C{S[:15]}", 19)
    assert target.replaced_residues == (ReplacedResidue(32, "U", "C"),)
    assert "19-47 is not a range within 1-30" in target_set.invalid_records[0].message


@pytest.mark.parametrize("text", ["19", "0-10", "20-10", "a-b", "1-2-3"])
def test_parse_residue_range_rejects_invalid_input(text):
    with pytest.raises(InputError, match="expected FIRST-LAST"):
        parse_residue_range(text)


@pytest.mark.parametrize(("name", "content"), [("p53.a3m", A3M), ("p53.txt", A3M), ("p53.fasta", f"#30\t1\n{A3M}")])
def test_alignment_is_one_target_with_its_msa(name, content):
    target_set = read_target_set([write_file(f"in/{name}", content)])
    assert get_entries(target_set.targets) == [("p53", S)]
    assert target_set.load_alignment(target_set.targets[0]).alignment.to_a3m() == A3M


def test_directory_of_alignments_gives_one_target_per_query():
    write_file("in/a.a3m", f"{A3M}\0>102\n{UBIQUITIN}\n\0")
    write_file("in/b.a3m", f"#30\t2\n{A3M}")
    target_set = read_target_set([Path("in")], residue_range=(11, 30))
    assert get_entries(target_set.targets) == [("a_101", S[10:]), ("a_102", UBIQUITIN[10:30])]
    assert target_set.load_alignment(target_set.targets[0]).alignment.rows == [S[10:]]
    assert "complex of 2 chains" in target_set.invalid_records[0].message


@pytest.mark.parametrize("suffix", ["pdb", "cif"])
def test_structure_gives_its_declared_sequence(ubiquitin_atoms, suffix):
    lddt = np.ones(76)
    content = (
        write_pdb(ubiquitin_atoms, lddt)
        if suffix == "pdb"
        else write_modelcif(Target("a", UBIQUITIN), ubiquitin_atoms, lddt)
    )
    # Residues 57 and 58 lose their coordinates.
    lines = content.decode().splitlines(keepends=True)
    text = "".join(line for line in lines if not (line.startswith("ATOM") and {"57", "58"} & {*line.split()[2:9]}))
    target_set = read_target_set([write_file(f"1ubq.{suffix}", text)])
    (target,) = target_set.targets
    assert (target.name, target.sequence, target_set.load_alignment(target)) == ("1ubq", UBIQUITIN, None)
    assert "including 2 residues without coordinates" in target.notes[0]


def test_structure_gives_each_distinct_chain_and_rejects_unknown_residues(ubiquitin_atoms):
    numbers = ubiquitin_atoms.res_id
    chains = [
        ubiquitin_atoms[mask] for mask in (numbers > 0, numbers > 0, numbers <= 40, (numbers < 30) | (numbers > 35))
    ]
    for chain, chain_id in zip(chains, "ABCD", strict=True):
        chain.chain_id[:] = chain_id
    text = format_pdb(sum(chains[1:], chains[0]))
    target_set = parse_target_set(text, "x")
    assert get_entries(target_set.targets) == [("x_A", UBIQUITIN), ("x_C", UBIQUITIN[:40])]
    assert "lacks the residues between residues 29 and 36" in target_set.invalid_records[0].message
    assert get_entries(parse_target_set(text, "x", chain="B").targets) == [("x_B", UBIQUITIN)]


DISORDER_FASTA = ">sp|P1|A more\nmkxu\n1 BZ 3 K*\n>stop\nMK*K\n>empty\n>\nM\n>dna\nACGTACGT\n"


def test_disorder_keeps_nonstandard_residues_and_yields_invalid_records():
    results = parse_disorder_targets(DISORDER_FASTA)
    assert [(item.name, item.sequence) if isinstance(item, Target) else str(item) for item in results] == [
        ("sp|P1|A", "MKXUBZK"),
        "stop: '*' at position 3 is a stop within the sequence",
        "empty: 0 residues is outside the limits of 1 to 40,000",
        ("record_4", "M"),
        "dna: the sequence is DNA or RNA; translate it to protein first",
    ]


@given(st.integers(1, 80))
def test_records_are_independent_of_chunk_size(chunk_size):
    chunks = iter_chunks(io.StringIO(DISORDER_FASTA), chunk_size)
    assert list(iter_fasta_records(chunks, "a")) == list(iter_fasta_records([DISORDER_FASTA], "a"))


def test_disorder_streams_file_larger_than_one_chunk():
    path = write_file("a.fa", "".join(f">p{index} é\n{UBIQUITIN * 20}\n" for index in range(3000)))
    assert get_entries(iter_disorder_targets([path])) == [(f"p{index}", UBIQUITIN * 20) for index in range(3000)]
