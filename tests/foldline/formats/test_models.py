import io
import json
import subprocess

import gemmi
import modelcif.reader
import numpy as np
import pytest
from biotite.structure.io import pdbx
from hypothesis import example, given
from hypothesis import strategies as st
from pdbfixer import PDBFixer

from foldline.core.sequence import build_target
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.confidence import write_confidence
from foldline.formats.models import write_modelcif, write_pdb
from foldline.formats.traces import read_trace
from foldline.structure.atoms import make_backbone_atoms
from tests.helpers import UBIQUITIN


def relabel_atoms(atoms, chain, labels):
    atoms = atoms[atoms.res_id <= len(labels)]
    numbers, codes = (np.array(column)[atoms.res_id - 1] for column in zip(*labels, strict=True))
    atoms.chain_id[:], atoms.res_id, atoms.ins_code = chain, numbers, codes
    return atoms


def create_label_strategy(low, high):
    label = st.tuples(st.integers(low, high), st.sampled_from(["", "A", "B"]))
    return st.lists(label, min_size=1, max_size=12, unique=True)


@given(
    chain=st.sampled_from(["A", "z", "7", ""]),
    labels=create_label_strategy(-999, 9999) | create_label_strategy(0, 200_000),
)
def test_b_factors_follow_residues_for_any_labels(ubiquitin_atoms, chain, labels):
    lddt = np.linspace(0, 1, len(labels))
    (parsed_chain,) = gemmi.read_pdb_string(write_pdb(relabel_atoms(ubiquitin_atoms, chain, labels), lddt))[0]
    assert parsed_chain.name == chain
    assert [(residue.seqid.num, residue.seqid.icode.strip()) for residue in parsed_chain] == labels
    for residue, value in zip(parsed_chain, lddt, strict=True):
        assert [atom.b_iso for atom in residue] == pytest.approx([100 * value] * len(residue), abs=0.006)


@pytest.mark.parametrize(("chain", "numbers"), [("AB", [1, 2]), ("A", [-1000, 2]), ("A", [-1, 10_000])])
def test_labels_that_exceed_pdb_columns_are_rejected(ubiquitin_atoms, chain, numbers):
    with pytest.raises(InputError, match="a PDB file cannot hold"):
        write_pdb(relabel_atoms(ubiquitin_atoms, chain, [(number, "") for number in numbers]), np.ones(2))


def test_confidence_json_has_alphafold_keys_and_bands():
    record = json.loads(write_confidence(np.array([0, 0.4999, 0.499999, 0.6999, 0.7, 0.8999, 0.9, 1], np.float32)))
    assert record["residueNumber"] == [1, 2, 3, 4, 5, 6, 7, 8]
    assert record["confidenceScore"] == [0, 49.99, 50, 69.99, 70, 89.99, 90, 100]
    assert "".join(record["confidenceCategory"]) == "DDLLMMHH"


CIF_SYNTAX = ["'", '"', " ", "\n", "\r", "\t", "\0", ";", "#", "$", "_", "[", ".", "?", "data_", "loop_", "save_", "β"]


@given(name=st.lists(st.sampled_from([*CIF_SYNTAX, "stop_", "GLOBAL_", "a"]), max_size=5).map("".join))
@example(name="a\n;\nloop_")
@example(name="LOOP_")
@example(name="Data_1")
@example(name='it\'s "x" y')
@example(name="x" * 3000)
def test_any_name_gives_valid_modelcif(ubiquitin_atoms, name):
    atoms = ubiquitin_atoms[ubiquitin_atoms.res_id <= 2]
    cif = write_modelcif(Target(name, "MQ"), atoms, np.array([0.25, 0.5])).decode()
    assert gemmi.read_structure_string(cif, format=gemmi.CoorFormat.Mmcif)[0].count_atom_sites() == len(atoms)
    block = pdbx.CIFFile.read(io.StringIO(cif)).block
    assert block["entity"]["type"].as_item() == "polymer"
    assert all(block[category].row_count for category in block)
    assert len(pdbx.get_structure(block, 1)) == len(atoms)
    (system,) = modelcif.reader.read(io.StringIO(cif))
    assert [metric.value for metric in system.model_groups[0][0].qa_metrics] == [37.5, 25, 50]


WRITERS = {"pdb": lambda target, atoms, lddt: write_pdb(atoms, lddt, target), "cif": write_modelcif}


def write_model(directory, suffix, target, atoms):
    (path := directory / f"model.{suffix}").write_bytes(
        WRITERS[suffix](target, atoms, np.full(len(target.sequence), 0.5))
    )
    return path


def read_declared_states(path, length):
    """Return H, G, I, E or a space for each residue, from the file's helix and sheet records."""
    structure, states = gemmi.read_structure(str(path)), [" "] * length
    first_number = structure[0][0][0].seqid.num
    elements = [
        (helix, {"RAlpha": "H", "R310": "G", "RPi": "I"}[helix.pdb_helix_class.name]) for helix in structure.helices
    ]
    for element, state in elements + [(strand, "E") for sheet in structure.sheets for strand in sheet.strands]:
        for number in range(element.start.res_id.seqid.num, element.end.res_id.seqid.num + 1):
            states[number - first_number] = state
    return "".join(states)


def run_mkdssp(mkdssp, path, length):
    """Return H, G, I, E or a space for each residue, as mkdssp assigns them."""
    result = subprocess.run([mkdssp, "--output-format", "dssp", path], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    rows = result.stdout.partition("  #  RESIDUE")[2].splitlines()[1:]
    states = {int(row[5:10]): row[16] for row in rows if row[16] in "HGIE"}
    return "".join(states.get(number, " ") for number in range(1, length + 1))


@pytest.mark.parametrize("suffix", WRITERS)
def test_secondary_structure_records_agree_with_mkdssp(ubiquitin_atoms, program, suffix, tmp_path):
    path = write_model(tmp_path, suffix, Target("ubiquitin", UBIQUITIN), ubiquitin_atoms)
    states = read_declared_states(path, 76)
    assert states == run_mkdssp(program("mkdssp"), path, 76)
    assert min(states.count("H"), states.count("E")) > 10


def test_secondary_structure_of_casp_natives_agrees_with_mkdssp(shared, program, tmp_path):
    agreements = []
    for native_path in sorted(shared.glob("data/casp/casp14/*/native.pdb.gz"))[::8]:
        trace = read_trace(native_path)
        atoms = make_backbone_atoms(trace.sequence, trace.backbone)
        path = write_model(tmp_path, "pdb", Target("native", trace.sequence), atoms[np.isfinite(atoms.coord).all(1)])
        expected = run_mkdssp(program("mkdssp"), path, len(trace.sequence))
        agreements += [a == b for a, b in zip(read_declared_states(path, len(expected)), expected, strict=True)]
    assert len(agreements) > 500
    assert np.mean(agreements) > 0.99


@pytest.mark.parametrize("suffix", WRITERS)
def test_pdbfixer_reads_disulfide_sequence_and_numbering(ubiquitin_atoms, suffix, tmp_path):
    # Residues 23 and 54 become cysteines, with their SG atoms 2.04 Å apart.
    atoms = ubiquitin_atoms[
        ~np.isin(ubiquitin_atoms.res_id, [23, 54])
        | np.isin(ubiquitin_atoms.atom_name, ["N", "CA", "C", "O", "CB", "CG", "CG1"])
    ]
    is_cysteine = np.isin(atoms.res_id, [23, 54])
    first, second = np.flatnonzero(is_cysteine & np.isin(atoms.atom_name, ["CG", "CG1"]))
    atoms.res_name[is_cysteine], atoms.atom_name[[first, second]], atoms.element[[first, second]] = "CYS", "SG", "S"
    direction = atoms.coord[second] - atoms.coord[first]
    atoms.coord[second] = atoms.coord[first] + 2.04 * direction / np.linalg.norm(direction)
    atoms.res_id += 18
    sequence = f"{UBIQUITIN[:22]}U{UBIQUITIN[23:53]}C{UBIQUITIN[54:]}"
    path = write_model(tmp_path, suffix, build_target("a", "A" * 18 + sequence, (19, 94)), atoms)

    fixer = PDBFixer(str(path))
    bonds = [
        {first.residue.id, second.residue.id}
        for first, second in fixer.topology.bonds()
        if first.name == second.name == "SG"
    ]
    assert bonds == [{"41", "72"}]
    assert [len(entry.residues) for entry in fixer.sequences] == [76]
    fixer.findMissingResidues()
    assert fixer.missingResidues == {}
    (connection,) = gemmi.read_structure(str(path)).connections
    assert (connection.type.name, connection.partner1.res_id.seqid.num) == ("Disulf", 41)
    assert read_trace(path).labels == [(number, " ") for number in range(19, 95)]
    assert "U (selenocysteine) at position 41 is modelled as C." in path.read_text()


def test_chain_with_missing_residues_has_no_seqres(ubiquitin_atoms):
    atoms = ubiquitin_atoms[(ubiquitin_atoms.res_id < 30) | (ubiquitin_atoms.res_id > 35)]
    assert b"SEQRES" not in write_pdb(atoms, np.ones(70))


def test_confidence_json_keeps_first_residue_number():
    assert json.loads(write_confidence(np.ones(2), 19))["residueNumber"] == [19, 20]
