from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldline.accuracy.faults import FaultDetector
from foldline.core.diagnostics import Violation
from foldline.structure.backbone import CA
from foldline.structure.knots import is_knotted
from tests.helpers import build_ca_backbone, build_trefoil, sample_ca_trace

MIRRORED_BACKBONE = Violation("mirrored_backbone", "the backbone has the wrong hand")


def build_figure_eight_knot():
    t = np.linspace(0.1, 2 * np.pi - 0.1, 5000)
    return sample_ca_trace(
        9 * np.stack([(2 + np.cos(2 * t)) * np.cos(3 * t), (2 + np.cos(2 * t)) * np.sin(3 * t), np.sin(4 * t)], 1)
    )


@pytest.fixture(scope="module")
def detector(ubiquitin):
    return FaultDetector(ubiquitin.geometry)


@given(st.integers(0, 2**31))
def test_knot_detection_is_independent_of_pose_and_direction(ubiquitin, seed):
    def transform_trace(ca):
        return Rotation.random(rng=seed).apply(ca[:: 1 if seed % 2 else -1]) + seed % 1000

    assert is_knotted(transform_trace(build_trefoil()))
    assert is_knotted(transform_trace(build_figure_eight_knot()))
    assert not is_knotted(transform_trace(build_trefoil()[:30]))
    assert not is_knotted(transform_trace(ubiquitin.backbone[:, CA]))


def test_straight_chain_is_not_knotted():
    assert not is_knotted(np.arange(40)[:, None] * [3.8, 0, 0])


def test_valid_model_has_no_faults(detector, ubiquitin_atoms):
    assert detector.find_violations(ubiquitin_atoms) == detector.warnings == []
    assert detector.find_violations(ubiquitin_atoms[ubiquitin_atoms.atom_name == "CA"]) == []
    assert (
        detector.find_violations(ubiquitin_atoms[(ubiquitin_atoms.res_id < 30) | (ubiquitin_atoms.res_id > 36)]) == []
    )


def test_reflected_backbone_is_flagged(detector, ubiquitin, ubiquitin_atoms):
    reflected = ubiquitin_atoms.copy()
    reflected.coord[:, 0] *= -1
    assert detector.find_violations(reflected) == [MIRRORED_BACKBONE, Violation("d_residue", "70 residues are D")]
    assert detector.find_backbone_violations(build_ca_backbone(ubiquitin.backbone[:, CA] * [-1, 1, 1])) == [
        MIRRORED_BACKBONE
    ]


def test_packing_with_inverted_omega_is_flagged(ubiquitin):
    opposite = replace(ubiquitin.geometry, omega=ubiquitin.geometry.omega[..., [0, *range(36, 0, -1)]])
    assert FaultDetector(opposite).find_backbone_violations(ubiquitin.backbone) == [
        Violation("mirrored_packing", "the packing has the wrong hand")
    ]


def test_restraints_without_orientations_raise_warning(ubiquitin):
    flat = replace(ubiquitin.geometry, omega=np.full_like(ubiquitin.geometry.omega, 1 / 37))
    assert "mirror image" in FaultDetector(flat).warnings[0]


def test_translated_segment_reports_break_and_clashes(detector, ubiquitin_atoms):
    moved = ubiquitin_atoms.copy()
    moved.coord[moved.res_id > 40] += [3, 3, 3]
    broken, clashing = detector.find_violations(moved)
    assert broken == Violation("chain_break", "the chain is broken in 1 place")
    assert clashing.kind == "clash"
