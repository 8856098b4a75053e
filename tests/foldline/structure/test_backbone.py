import biotite.structure
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.core.diagnostics import Violation
from foldline.structure.backbone import CA, N, compute_pair_geometry, compute_torsions, compute_virtual_cb
from foldline.structure.disulfides import find_disulfides
from foldline.structure.stereochemistry import check_stereochemistry, count_clashes


@given(st.integers(0, 75), st.integers(1, 75))
def test_pair_geometry_matches_biotite(ubiquitin, i, offset):
    backbone, j = ubiquitin.backbone, (i + offset) % 76
    n, ca, cb = backbone[:, N], backbone[:, CA], compute_virtual_cb(backbone)
    actual = compute_pair_geometry(backbone)
    expected = {
        "omega": biotite.structure.dihedral(ca[i], cb[i], cb[j], ca[j]),
        "theta": biotite.structure.dihedral(n[i], ca[i], cb[i], cb[j]),
        "phi": biotite.structure.angle(ca[i], cb[i], cb[j]),
    }
    for name, angle in expected.items():
        assert np.cos(actual[name][i, j] - angle) == pytest.approx(1, abs=1e-5)


def test_torsions_match_biotite(ubiquitin, ubiquitin_atoms):
    expected = np.stack(biotite.structure.dihedral_backbone(ubiquitin_atoms), 1)
    np.testing.assert_allclose(np.exp(1j * compute_torsions(ubiquitin.backbone)), np.exp(1j * expected), atol=1e-3)


def test_virtual_cb_matches_real_cb(ubiquitin, ubiquitin_atoms):
    real = ubiquitin_atoms[ubiquitin_atoms.atom_name == "CB"]
    assert np.linalg.norm(compute_virtual_cb(ubiquitin.backbone)[real.res_id - 1] - real.coord, axis=1).mean() < 0.15


def test_cysteine_pairs_with_closest_partner(ubiquitin):
    backbone = ubiquitin.backbone[[0] * 16] + np.arange(16)[:, None, None] * [50.0, 0, 0]
    backbone[[5, 10]] = backbone[0] + np.array([[4.6, 0, 0], [-4.0, 0, 0]])[:, None]
    assert find_disulfides("CAAAACAAAACAAAAC", backbone, 1.0).tolist() == [[0, 10]]
    assert find_disulfides("A" * 16, backbone, 1.0).shape == (0, 2)


def test_stereochemistry_detects_each_violation(ubiquitin_atoms):
    assert check_stereochemistry(ubiquitin_atoms).list_violations() == []
    mirrored, broken, compressed = (ubiquitin_atoms.copy() for _ in range(3))
    mirrored.coord[:, 0] *= -1
    assert check_stereochemistry(mirrored).list_violations() == [Violation("d_residue", "70 residues are D")]
    broken.coord[broken.res_id == 76] += 0.5
    assert check_stereochemistry(broken).list_violations()[0].kind == "peptide_bond"
    compressed.coord *= 0.8
    assert count_clashes(compressed) > 100
