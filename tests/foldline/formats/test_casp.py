import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import InputError
from foldline.formats import casp
from foldline.formats.confidence_scales import ConfidenceScale
from foldline.formats.restraints import write_restraints
from foldline.structure.backbone import compute_pair_geometry
from foldline_services.cli.export import export_qa, export_rr, export_ts
from tests.casp_files import read_ts
from tests.helpers import DATA, UBIQUITIN, run_foldline_checked

MODEL = (DATA / "ubiquitin_model.pdb").read_text()
HEADER = casp.CaspHeader(target="T1", author="1234-5678-9012")


@pytest.mark.parametrize(("scale", "first"), [("plddt", 65.6), ("fraction", 0.66), ("error", 1.79)])
def test_ts_has_five_models_on_requested_scale(scale, first, ubiquitin_atoms):
    header, models = read_ts(casp.write_ts(HEADER, [MODEL] * 6, ConfidenceScale(scale)), UBIQUITIN)
    assert (header["TARGET"], header["AUTHOR"], len(models)) == ("T1", "1234-5678-9012", 5)
    assert np.array_equal(models[4].coord, ubiquitin_atoms.coord)
    assert models[0].b_factor[0] == pytest.approx(first)


def test_error_scale_matches_trrosetta2():
    assert [round(ConfidenceScale.error.convert_lddt(lddt), 2) for lddt in (0.5, 0.7)] == [3.34, 1.5]


@given(st.text(), st.text(min_size=1), st.lists(st.text() | st.just("x\nEND\nMODEL 2"), max_size=2))
def test_header_text_cannot_inject_records(target, author, remarks):
    lines = casp.CaspHeader(target=target, author=author, remarks=remarks).format_lines("TS", "m")
    assert "\n".join(lines).isascii()
    assert all(line.isprintable() for line in lines)
    assert [len(line.split()) for line in lines[:3]] == [2, 2, 2]
    assert all(line.startswith("REMARK ") and len(line) <= 80 for line in lines[3:-1])


def test_parents_are_pdb_entries_by_weight():
    regions = [
        {"first": 1, "last": 10, "shares": {"2xyz": 0.9, "my_model": 0.1}},
        {"first": 11, "last": 70, "shares": {"1UBQ_A": 0.6}},
    ]
    assert casp.list_parent_entries({"template_regions": regions}) == ["1ubq_A", "2xyz"]
    assert "\nPARENT 1ubq_A 2xyz\n" in casp.write_ts(HEADER, [MODEL], parents=["1ubq_A", "2xyz"])


def test_rr_matches_contacts_and_distances(ubiquitin):
    true_distances = compute_pair_geometry(ubiquitin.backbone)["dist"]
    lines = casp.write_rr(HEADER, UBIQUITIN, ubiquitin.geometry.dist, distances=True).splitlines()
    assert (lines[0], lines[4:6], lines[-1]) == ("PFRMAT RR", ["RMODE 2", "MODEL 1"], "END")
    rows = np.loadtxt(lines[6:-1])
    i, j = rows[:, :2].T.astype(int) - 1
    assert rows.shape == (70 * 71 // 2, 13)
    assert (j - i).min() == 6
    assert rows.min() >= 0
    assert np.allclose(rows[:, 3:].sum(1), 1)
    assert np.allclose(rows[:, 3:6].sum(1), rows[:, 2])
    assert (rows[:, 3:].argmax(1) == np.digitize(true_distances[i, j], range(4, 21, 2))).mean() > 0.95

    lines = casp.write_rr(HEADER, UBIQUITIN, ubiquitin.geometry.dist).splitlines()
    assert lines[5:7] == [UBIQUITIN[:50], UBIQUITIN[50:]]
    assert np.array_equal(np.loadtxt(lines[7:-1]), np.insert(rows[:, :3], 2, [[0], [8]], axis=1))
    lines = casp.write_rr(HEADER, UBIQUITIN, ubiquitin.geometry.dist, first_residue_number=19).splitlines()
    assert np.array_equal(np.loadtxt(lines[7:-1])[:, :2], rows[:, :2] + 18)


def test_export_reads_output_directory(ubiquitin, tmp_path):
    with pytest.raises(InputError, match=r"has no result\.json"):
        export_ts(tmp_path, None, "a", ConfidenceScale.plddt)
    result = {"target": {"name": "ubq", "sequence": UBIQUITIN}, "warnings": ["Low."], "models": [{"file": "m.pdb"}]}
    (tmp_path / "result.json").write_text(json.dumps(result))
    with pytest.raises(InputError, match=r"m\.pdb: No such file"):
        export_ts(tmp_path, None, "a", ConfidenceScale.plddt)
    (tmp_path / "m.pdb").write_text(MODEL, newline="\r\n")
    (tmp_path / "restraints.npz").write_bytes(write_restraints(ubiquitin.geometry))
    header, (model,) = read_ts(run_foldline_checked("export", "ts", tmp_path, "--scale", "error").stdout, UBIQUITIN)
    assert (header["TARGET"], header["REMARK"], model.b_factor.max() < 25) == ("ubq", "Low.", True)
    rr = export_rr(tmp_path, "T1", HEADER.author, False)
    assert rr == casp.write_rr(HEADER, UBIQUITIN, ubiquitin.geometry.dist)


def write_scores(path, *changes):
    row = {"model": "in/my model.pdb", "lddt": 0.6, "per_residue": [0.5, 0.7], "residues": ["A:2", "A:4"]}
    path.write_text(json.dumps([row | change for change in changes]))
    return path


def test_qa_marks_missing_residues(tmp_path):
    path = write_scores(tmp_path / "scores.json", {}, {"model": "C:\\b", "residues": ["1", "40"]})
    assert export_qa(path, "T1", "a", None, 2).endswith("MODEL 2\nQMODE 1\nmy_model.pdb 0.6000\nb 0.6000\nEND\n")
    text = export_qa(path, "T1", "a", 40, 1)
    expected = f"2 my_model.pdb 0.6000 X 3.34 X 1.50 {'X ' * 36} b 0.6000 3.34 {'X ' * 38} 1.50 END"
    assert text.partition("QMODE")[2].split() == expected.split()
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([], "holds no scores"),
        ([{}, {}], "two models are named my_model.pdb"),
        ([{"residues": ["A:2", "A:2B"]}], "insertion codes"),
        ([{"residues": ["A:2", "A:41"]}], "a residue 41"),
        ([{"lddt": 60}], "not from 0 to 1"),
        ([{"lddt": "high"}], "expected what `foldline accuracy --json` prints"),
    ],
)
def test_qa_rejects_invalid_scores(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_qa(write_scores(tmp_path / "scores.json", *changes), "T1", "a", 40, 1)
