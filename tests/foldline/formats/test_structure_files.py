"""PDB and mmCIF files as other programs and editors write them."""

import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import InputError
from foldline.formats.traces import describe_omitted_content, parse_models, parse_trace, parse_traces
from foldline.structure.backbone import BACKBONE_ATOMS
from tests.fuzz.readers import as_mmcif
from tests.helpers import DATA, UBIQUITIN

LINES = [line for line in (DATA / "ubiquitin_model.pdb").read_text().splitlines(keepends=True) if line[:4] == "ATOM"]
PDB, LINE = "".join(LINES), LINES[200]
CLEAN = parse_trace(PDB)


def map_lines(edit, numbers=range(1, 77)):
    return "".join(edit(line) for line in LINES if int(line[22:26]) in numbers)


def edit_residue(number, edit):
    return PDB.replace(map_lines(str, [number]), map_lines(edit, [number]))


def renumber_residues(label):
    return map_lines(lambda line: f"{line[:22]}{label(int(line[22:26])):>5}{line[27:]}")


def displace_atom(line):
    return f"{line[:30]}{float(line[30:38]) + 60:8.3f}{line[38:]}"


def convert_to_selenomethionine(line):
    return "HETATM" + line[6:].replace("MET", "MSE").replace(" SD ", "SE  ")


def create_ligand(name, number=201):
    return map_lines(lambda line: displace_atom(f"HETATM{line[6:17]}{name} A{number:4}{line[26:]}"), [number - 185])


def create_atom_line(atom, name, number, chain="A"):
    return f"HETATM  999 {atom:4} {name:>3} {chain}{number:4}       0.000   0.000   0.000\n"


def remove_mmcif_columns(*columns):
    block = gemmi.cif.read_string(as_mmcif(PDB))[0]
    table = block.get_mmcif_category("_atom_site.", raw=True)
    block.set_mmcif_category("_atom_site.", {name: table[name] for name in table if name not in columns}, raw=True)
    return block.as_string()


ALTERNATES = edit_residue(10, lambda line: f"{line[:16]}A{line[17:]}" + displace_atom(f"{line[:16]}B{line[17:]}"))
EQUIVALENT_FILES = {
    "no-break spaces": PDB.replace(" ", "\u00a0"),
    "old Mac line ends": PDB.replace("\n", "\r"),
    "byte-order mark within": PDB.replace(LINE, "\ufeff" + LINE),
    "indented": PDB.replace(LINE, "  " + LINE),
    "a tab for spaces": PDB.replace("ATOM    ", "ATOM\t"),
    "padded with NUL": PDB + "\0" * 99,
    "no last line end": map_lines(lambda line: line[:54] + "\n").rstrip(),
    "line numbers": map_lines(lambda line: line[:72] + "1UBQ 123\n"),
    "charges": map_lines(lambda line: f"{line[:66]}    {int(line[6:11]) / 999:6.3f} OA\n"),
    "CASP's": f"PFRMAT TS\nTARGET T1\nMODEL  1\nPARENT N/A\n{PDB}TER\nEND\n",
    "loose records": f"REMARK Å\nANISOU 1\nCRYST1\n{PDB}",
    "no chain": map_lines(lambda line: f"{line[:21]} {line[22:]}"),
    "negative numbers": renumber_residues(lambda n: f"{n - 40} "),
    "falling numbers": renumber_residues(lambda n: f"{99 - n} "),
    "wrapping numbers": renumber_residues(lambda n: f"{(n + 9990) % 10_000} "),
    "insertion codes": renumber_residues(lambda n: f"{n // 3}{' AB'[n % 3]}"),
    "alternate locations": ALTERNATES,
    "alternates last": PDB + map_lines(lambda line: displace_atom(f"{line[:16]}B{line[17:]}"), [10]),
    "alternate residues": edit_residue(10, lambda line: f"{line[:16]}A{line[17:]}{line[:16]}BALA{line[20:]}"),
    "selenomethionine": edit_residue(1, convert_to_selenomethionine),
    "GROMACS' residues": PDB.replace("MET A", "NMETA").replace("HIS A", "HISEA").replace("LYS A", "LYSHA"),
    "CHARMM's last oxygens": edit_residue(76, lambda line: line.replace(" O   GLY", " OT1 GLY").replace("OXT", "OT2")),
    "TER within": PDB.replace(LINE, "TER\n" + LINE),
    "selenomethionine last": map_lines(str, [*range(2, 77)]) + map_lines(convert_to_selenomethionine, [1]),
    "HETATM after TER": map_lines(str, set(range(1, 77)) - {25, 26})
    + "TER\n"
    + map_lines(lambda line: "HETATM" + line[6:], [25, 26]),
    "residues in reverse order": "".join(sorted(LINES, key=lambda line: -int(line[22:26]))),
    "residues in lexical order": "".join(sorted(LINES, key=lambda line: line[22:26].strip())),
    "backbone before side chains": "".join(sorted(LINES, key=lambda line: line[12:16].strip() not in BACKBONE_ATOMS)),
    "counter in the segment columns": map_lines(lambda line: f"{line[:72]}{line[22:26]}\n"),
    "caps": create_atom_line(" CH3", "ACE", 0)
    + PDB
    + (create_atom_line(" N", "NMA", 77) + create_atom_line(" CA", "NMA", 77)).replace("HETATM", "ATOM  "),
    "AMBER's termini": PDB.replace("HIS A", "CHIDA"),
    "a bound amino acid": PDB + create_ligand("GLU"),
    "SAM, from another file": f"{PDB}TER\nEND\n{create_ligand('SAM')}",
    "mmCIF with a ligand": as_mmcif(f"{PDB}TER\n{create_ligand('GLU')}"),
    "mmCIF from a web page": "\ufeff" + as_mmcif(PDB).replace(" ", "\u00a0") + "_struct.title Ångström\n",
    "mmCIF without its first line": as_mmcif(PDB).split("\n", 1)[1],
    "mmCIF without labels": remove_mmcif_columns("label_asym_id", "label_seq_id", "label_entity_id", "label_alt_id"),
    "mmCIF with little else": remove_mmcif_columns("id", "type_symbol", "occupancy", "B_iso_or_equiv", "auth_asym_id"),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_equivalent_files_give_same_atoms(name):
    (trace,) = parse_models(EQUIVALENT_FILES[name])
    assert (trace.sequence, trace.atoms) == (UBIQUITIN, CLEAN.atoms)
    np.testing.assert_array_equal(trace.backbone, CLEAN.backbone)


@pytest.mark.parametrize(
    "frame", ["{}END\n", "{}ENDMDL\n", "MODEL\n{}", "MODEL        1\n{}ENDMDL\nEND\n"], ids=lambda frame: frame[:9]
)
def test_every_frame_is_a_model(frame):
    first, second = parse_models(frame.format(PDB) + frame.format(map_lines(displace_atom)))
    assert first.atoms == CLEAN.atoms
    np.testing.assert_allclose(second.coordinates, CLEAN.coordinates + np.array([60, 0, 0]))


def test_residue_at_placeholder_coordinates_is_omitted():
    assert parse_trace(edit_residue(1, lambda line: line[:30] + "   0.000" * 3 + "\n")).sequence == UBIQUITIN[1:]


REJECTED_FILES = {
    "overflow": (PDB.replace(LINE, f"{LINE[:30]}********{LINE[38:]}"), "line 201 does not have"),
    "shifted": (PDB.replace(LINE, f"{LINE[:28]}  {LINE[28:]}"), "line 201 does not have"),
    "decimal commas": (PDB.replace(".", ","), "line 1 does not have"),
    "single spaces": (map_lines(lambda line: " ".join(line.split()) + "\n"), "columns 31 to 54"),
    "cut short": (PDB[: PDB.index(LINE) + 50], "line 201 does not have"),
    "chains of one ID": (
        f"{PDB}TER\n{map_lines(displace_atom)}",
        r"has the chains 1 \(residues 1-76\), 2 \(residues 1-76\);",
    ),
    "prefixed record": (PDB.replace(LINE, "> " + LINE), "line 201 has text before its atom record"),
    "missing line end": (PDB.replace(LINE, LINE[:-1]), "line 201 has two atom records"),
    "zeroed tail": (PDB[: PDB.index(LINE) + 60] + "\0" * 999, "NUL byte"),
    "one number twice": (renumber_residues(lambda n: f"{n - (n > 30)} "), "numbers repeat within a chain, from 30;"),
    "joined files": (f"{PDB}END\n" + map_lines(lambda line: f"{line[:21]}B{line[22:]}"), "has the chains A, B"),
    "joined mmCIF": (as_mmcif(PDB) + as_mmcif(PDB).replace("data_", "data_b"), "several mmCIF structures"),
    "mmCIF cut short": (as_mmcif(PDB)[:-20], r"line \d+: Wrong number of values"),
}


@pytest.mark.parametrize("name", REJECTED_FILES)
def test_ambiguous_or_corrupt_file_is_rejected(name):
    text, message = REJECTED_FILES[name]
    with pytest.raises(InputError, match=message):
        parse_trace(text)


@given(st.integers(0, 80), st.integers(1, 400))
def test_nul_never_drops_atom_silently(column, count):
    start = PDB.index(LINE) + column
    with pytest.raises(InputError, match=r"NUL byte|line 201"):
        parse_trace(PDB[:start] + "\0" * count + PDB[start + count :])


@pytest.mark.parametrize("write", [str, as_mmcif])
def test_omitted_content_is_described(write):
    assert describe_omitted_content(write(PDB), None) == []
    model = (
        ALTERNATES
        + "TER\n"
        + create_ligand("SAM")
        + create_atom_line("CA", "CA", 202)
        + create_atom_line("CA", "CA", 203)
        + create_ligand("GLU", 204)
    )
    model += (
        map_lines(lambda line: f"{line[:21]}B{line[22:]}")
        + create_atom_line(" O", "HOH", 1, "W")
        + create_atom_line(" O", "HOH", 2, "W")
    )
    text = write("".join(f"MODEL        {number}\n{model}ENDMDL\n" for number in (1, 2)))
    assert describe_omitted_content(text, "A") == [
        "Left out: 2 water molecules.",
        "Left out: the ligands and ions SAM (1), CA (2).",
        "Left out: the free or incomplete amino acids GLU (1).",
        "Left out: the protein chain B.",
        "Left out: 1 further model.",
        "Left out: the alternate locations of 1 residue.",
    ]


def create_dimer(edit_first, separator, edit_second):
    """Return residues 1 to 76, and a displaced copy of residues 1 to 40."""
    return map_lines(edit_first) + separator + map_lines(lambda line: edit_second(displace_atom(line)), range(1, 41))


def set_labels(chain=" ", offset=0, segment="", has_oxt=True):
    def edit_line(line):
        relabelled = f"{line[:21]}{chain}{int(line[22:26]) + offset:4}{line[26:72]}{segment}\n"
        return relabelled if has_oxt or "OXT" not in line else ""

    return edit_line


DIMERS = {
    "TER alone": (create_dimer(set_labels(has_oxt=False), "TER\n", set_labels(offset=76)), "2"),
    "OXT alone": (create_dimer(set_labels("X"), "", set_labels("X", 76)), "2"),
    "OXT, TER and one ID": (create_dimer(set_labels("A"), "TER\n", set_labels("A", 100)), "2"),
    "numbering restarts": (create_dimer(set_labels(has_oxt=False), "", set_labels()), "2"),
    "segment IDs": (create_dimer(set_labels("P", 0, "PROA", False), "", set_labels("P", 76, "PROB")), "PROB"),
    "segment IDs, equal numbers": (create_dimer(set_labels(" ", 0, "P1"), "", set_labels(" ", 0, "P2")), "P2"),
    "segment IDs beside chain IDs": (create_dimer(set_labels("A", 0, "P1"), "", set_labels("B", 0, "P2")), "P2"),
    "position": (create_dimer(set_labels("A"), "", set_labels("B")), "2"),
    "blank ID beside a letter": (create_dimer(set_labels("A"), "", set_labels()), "2"),
    "label_asym_id": (as_mmcif(create_dimer(set_labels("H"), "", set_labels("L"))).replace("Lxp", "Q"), "Q"),
}


@pytest.mark.parametrize("name", DIMERS)
def test_chains_are_separated_and_selected_by_any_identifier(name):
    text, identifier = DIMERS[name]
    assert [trace.sequence for trace in parse_traces(text).values()] == [UBIQUITIN, UBIQUITIN[:40]]
    with pytest.raises(InputError, match="has the chains"):
        parse_trace(text)
    np.testing.assert_allclose(parse_trace(text, identifier).backbone, CLEAN.backbone[:40] + np.array([60, 0, 0]))


@pytest.mark.parametrize(("header", "chain", "offset"), [("", " ", 0), ("", "A", -6), ("PFRMAT TS\n", " ", -6)])
def test_ter_at_gap_does_not_end_chain(header, chain, offset):
    text = (
        header + map_lines(set_labels(chain), range(30)) + "TER\n" + map_lines(set_labels(chain, offset), range(36, 77))
    )
    assert parse_trace(text).sequence == UBIQUITIN[:29] + UBIQUITIN[35:]


def test_fusion_numbering_keeps_file_order():
    text = (
        map_lines(str, range(2, 20)) + map_lines(set_labels("A", 1000), range(25, 50)) + map_lines(str, range(55, 77))
    )
    expected = UBIQUITIN[:19] + UBIQUITIN[24:49] + UBIQUITIN[54:]
    assert parse_trace(text + map_lines(convert_to_selenomethionine, [1])).sequence == expected


def test_absent_chain_is_rejected():
    with pytest.raises(InputError, match="has no chain 'B'; its protein chains are A"):
        parse_trace(PDB, "B")


def test_modified_residues_and_caps_are_described():
    text = edit_residue(20, lambda line: line.replace("SER", "SEP").replace(" OG ", " P  ")).replace("MET", "MSE")
    assert parse_trace(text).sequence == UBIQUITIN
    assert describe_omitted_content(text.replace("HIS", "HIP") + create_atom_line(" N", "NME", 77), None) == [
        "Left out: the terminal caps NME (1).",
        "MSE 1 is modelled as MET, without its modification.",
        "SEP 20 is modelled as SER, without its phosphate.",
    ]


def test_letter_selects_by_position_when_no_chain_has_an_id():
    assert parse_trace(DIMERS["TER alone"][0], "B").sequence == UBIQUITIN[:40]
