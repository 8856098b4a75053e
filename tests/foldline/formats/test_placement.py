import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import InputError
from foldline.formats.placement import infer_sequence, map_to_sequence
from foldline.formats.traces import parse_trace
from foldline.structure.atoms import make_residue_atoms
from tests.helpers import DATA, UBIQUITIN, format_pdb

MODEL = (DATA / "ubiquitin_model.pdb").read_text()


@given(st.integers(-50, 900), st.integers(5, 60), st.integers(2, 10))
def test_gap_position_is_independent_of_first_number(ubiquitin_atoms, offset, start, size):
    indices = [*range(start), *range(start + size, 76)]
    atoms = ubiquitin_atoms[np.isin(ubiquitin_atoms.res_id - 1, indices)]
    atoms.res_id += offset
    trace = parse_trace(format_pdb(atoms))
    if np.linalg.norm(trace.coordinates[start] - trace.coordinates[start - 1]) > 4.5:
        assert infer_sequence(trace) == UBIQUITIN[:start] + "X" * size + UBIQUITIN[start + size :]
        assert map_to_sequence(trace, infer_sequence(trace)) == indices
    assert map_to_sequence(trace, "GSH" + UBIQUITIN) == [index + 3 for index in indices]


def test_numbering_that_hides_or_invents_gap_is_ignored(ubiquitin_atoms):
    with_number_jump = ubiquitin_atoms.copy()
    with_number_jump.res_id[with_number_jump.res_id > 40] += 100
    assert infer_sequence(parse_trace(format_pdb(with_number_jump))) == UBIQUITIN
    with_hidden_gap = ubiquitin_atoms[(ubiquitin_atoms.res_id <= 20) | (ubiquitin_atoms.res_id > 30)]
    with_hidden_gap.res_id[with_hidden_gap.res_id > 20] -= 10
    assert map_to_sequence(parse_trace(format_pdb(with_hidden_gap)), UBIQUITIN) == [*range(20), *range(30, 76)]


def test_different_sequence_is_rejected_at_first_difference():
    with pytest.raises(InputError, match="residue I30 does not fit"):
        map_to_sequence(parse_trace(MODEL), UBIQUITIN[:29] + "W" + UBIQUITIN[30:])


def test_force_field_names_and_hydrogens_give_same_atoms(ubiquitin_atoms):
    hydrogen = "ATOM    999  HB2 MET A   1       0.000   0.000   0.000  1.00  0.00           H\n"
    first = MODEL.index("ATOM")
    text = (MODEL[:first] + hydrogen + MODEL[first:]).replace("HIS", "HSD").replace("CD1 ILE", "CD  ILE")
    clean, renamed = (make_residue_atoms(UBIQUITIN, range(76), parse_trace(pdb).atoms) for pdb in (MODEL, text))
    assert renamed == clean
    assert len(clean) == len(ubiquitin_atoms)


@pytest.mark.parametrize(("atom", "x"), [("CB", "nan"), ("CA", "nan"), ("N", "inf"), ("CA", 10**7), ("CB", -200000)])
def test_parse_trace_rejects_invalid_coordinates(atom, x):
    line = next(line for line in MODEL.splitlines() if f" {atom} " in line and line.startswith("ATOM"))
    with pytest.raises(InputError, match="not finite, or beyond 100,000 Å"):
        parse_trace(MODEL.replace(line, f"{line[:30]}{x:>8}{line[38:]}"))
