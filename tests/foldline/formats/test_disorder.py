from pathlib import Path

import numpy as np
import pytest
from biotite.structure import stack

from foldline.core.target import Target
from foldline.disorder.calls import Calls
from foldline.errors import InputError
from foldline.formats.disorder import FORMATS
from foldline.formats.ensembles import parse_ensemble, read_structures
from tests.helpers import format_pdb

CALLS = Calls(np.array([-0.8523471, -1.5]), np.array([True, False]), np.array([0.75, 0.25]), np.array([0.555865, -2]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tsv", "target\tposition\tresidue\tscore\tdisordered\n'=a\t1\tM\t-0.852\t1\n'=a\t2\tX\t-1.500\t0\n"),
        ("caid", ">=a\n1\tM\t0.750\t1\n2\tX\t0.250\t0\n"),
        ("casp", "PFRMAT DR\nTARGET =a\nAUTHOR Foldline\nMETHOD Foldline\nMODEL 1\nM D 0.75\nX O 0.25\nEND\n"),
        (
            "rosetta",
            "Residue_number\tResidue_type\tPrediction\tOrder_score\tAverage_raw_score\n"
            "1\t\tM\t\tD\t\t-0.852347\t0.555865\n2\t\tX\t\tO\t\t-1.5\t-2\n",
        ),
    ],
)
def test_each_format_matches_expected_text(name, text):
    assert FORMATS[name].format_records([(Target("=a", "MX"), CALLS)]).decode() == text


def test_rows_keep_target_numbering():
    table = FORMATS["caid"].format_records([(Target("a", "MX", first_residue_number=19), CALLS)]).decode()
    assert [line.split()[0] for line in table.splitlines()] == [">a", "19", "20"]


def read_ensemble(*paths, chain=None, limit=10):
    return parse_ensemble(((path.name, text) for path, text in read_structures(map(Path, paths))), chain, limit)


def test_structures_are_read_from_files_models_and_lists(ubiquitin_atoms, home):
    Path("set").mkdir()
    Path("set/two.pdb").write_text(format_pdb(stack([ubiquitin_atoms] * 2)))
    Path("one.pdb").write_text(format_pdb(ubiquitin_atoms))
    Path("set/list.txt").write_bytes(b"\xef\xbb\xbfone.pdb\r\n\r\n# beside the list\r\ntwo.pdb \r\n")
    assert read_ensemble("set/list.txt", "one.pdb").names == ["one.pdb", "two.pdb:1", "two.pdb:2", "one.pdb"]
    with pytest.raises(InputError, match="limit of 2 models"):
        read_ensemble("set/list.txt", limit=2)
    Path("list").write_text("one.pdb\nabsent.pdb\n")
    with pytest.raises(InputError, match=r"list, read as a list .* absent\.pdb: no such file"):
        read_ensemble("list")


def test_different_sequence_and_unselected_chain_are_rejected(ubiquitin_atoms, home):
    other = ubiquitin_atoms[(ubiquitin_atoms.res_id < 30) | (ubiquitin_atoms.res_id > 35)]
    other.chain_id[:] = "B"
    for name, atoms in {"a": ubiquitin_atoms, "gapped": other, "both": ubiquitin_atoms + other}.items():
        Path(name).write_text(format_pdb(atoms))
    with pytest.raises(InputError, match="gapped: the sequence differs from that of a, first at position 31"):
        read_ensemble("a", "gapped")
    with pytest.raises(InputError, match="both: has the chains A, B"):
        read_ensemble("a", "both")
    assert "breaks before residue 36" in read_ensemble("gapped", "both", chain="B").warnings[0]
