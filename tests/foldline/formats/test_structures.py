import io

import gemmi
import modelcif.reader
import numpy as np
import pytest
from biotite.structure.io import pdbx
from biotite.structure.io.pdb import PDBFile

from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.models import write_modelcif, write_pdb
from foldline.formats.traces import read_trace
from tests.helpers import UBIQUITIN

LDDT = np.linspace(0.2, 0.95, 76)


@pytest.fixture
def write_and_read_trace(tmp_path):
    def write_and_read_trace(atoms, chain=None, edit=lambda text: text):
        file = PDBFile()
        file.set_structure(atoms)
        (tmp_path / "x.pdb").write_text(edit("\n".join(file.lines) + "\n"))
        return read_trace(tmp_path / "x.pdb", chain)

    return write_and_read_trace


def test_pdb_and_modelcif_agree_in_every_reader(ubiquitin_atoms):
    expected = np.round(100 * LDDT, 2)
    pdb = write_pdb(ubiquitin_atoms, LDDT).decode()
    cif = write_modelcif(Target("it's #1; β", UBIQUITIN), ubiquitin_atoms, LDDT).decode()
    for atoms in (
        PDBFile.read(io.StringIO(pdb)).get_structure(1, extra_fields=["b_factor"]),
        pdbx.get_structure(pdbx.CIFFile.read(io.StringIO(cif)), 1, extra_fields=["b_factor"]),
    ):
        np.testing.assert_allclose(atoms.coord, ubiquitin_atoms.coord, atol=1e-3)
        np.testing.assert_allclose(atoms.b_factor, expected[atoms.res_id - 1], atol=1e-4)
        assert list(atoms.atom_name) == list(ubiquitin_atoms.atom_name)
    assert gemmi.make_structure_from_block(gemmi.cif.read_string(cif)[0])[0].count_atom_sites() == len(ubiquitin_atoms)
    global_metric, *local_metrics = modelcif.reader.read(io.StringIO(cif))[0].model_groups[0][0].qa_metrics
    assert [metric.value for metric in local_metrics] == pytest.approx(expected)
    assert global_metric.value == pytest.approx(expected.mean(), abs=0.01)


def test_mmcif_and_pdb_give_same_trace(ubiquitin_atoms, write_and_read_trace, tmp_path):
    (tmp_path / "x.cif").write_bytes(write_modelcif(Target("x", UBIQUITIN), ubiquitin_atoms, LDDT))
    from_cif, from_pdb = read_trace(tmp_path / "x.cif"), write_and_read_trace(ubiquitin_atoms)
    assert from_cif.sequence == from_pdb.sequence == UBIQUITIN
    np.testing.assert_allclose(from_cif.coordinates, from_pdb.coordinates, atol=1e-3)


CALCIUM = "HETATM  999 CA    CA A 101       0.000   0.000   0.000  1.00  0.00          CA  \n"


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "".join(line[:54] + "\n" for line in text.splitlines()),
        lambda text: text + CALCIUM,
        lambda text: text.replace("MET", "MSE").replace("HIS", "HIE"),
        lambda text: f"MODEL        1\n{text}ENDMDL\nMODEL        2\n{text.replace('1.', '2.')}ENDMDL\n",
    ],
)
def test_formatting_variants_give_same_coordinates(ubiquitin_atoms, write_and_read_trace, edit):
    np.testing.assert_array_equal(
        write_and_read_trace(ubiquitin_atoms, edit=edit).coordinates, write_and_read_trace(ubiquitin_atoms).coordinates
    )


def test_multiple_chains_require_selection(ubiquitin_atoms, write_and_read_trace):
    atoms = ubiquitin_atoms.copy()
    atoms.chain_id[atoms.res_id > 40] = "B"
    with pytest.raises(InputError, match="chains A, B; choose"):
        write_and_read_trace(atoms)
    assert write_and_read_trace(atoms, "B").sequence == UBIQUITIN[40:]
