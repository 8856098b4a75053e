"""Detection of faults that are independent of a model's score: breaks, knots, inverted chirality and clashes."""

import numpy as np
from biotite.structure import AtomArray

from foldline.core.bins import CONTACT_BINS, BinAxis
from foldline.core.diagnostics import Violation
from foldline.core.geometry import Geometry
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import CA, Floats, compute_dihedral, compute_torsions, compute_virtual_cb
from foldline.structure.knots import is_knotted
from foldline.structure.rebuild import complete_backbone, find_chain_breaks
from foldline.structure.stereochemistry import check_stereochemistry

_MIN_SEPARATION = 9  # residues; closer pairs reflect secondary structure, not packing
_MIRROR_THRESHOLD = -0.3  # mean log odds


class FaultDetector:
    """A fault detector. It keeps the predicted omega angles, because distances cannot distinguish mirror images."""

    def __init__(self, geometry: Geometry) -> None:
        is_probable_contact = geometry.dist[..., CONTACT_BINS].sum(-1, dtype=np.float32) > 0.3
        self._i, self._j = np.nonzero(np.triu(is_probable_contact, _MIN_SEPARATION))
        log_p = np.log(geometry.omega[self._i, self._j, 1:].astype(np.float32) + 1e-3)
        self._log_odds = log_p - log_p[:, ::-1]
        self._length = len(geometry)

    @property
    def warnings(self) -> list[str]:
        """Return a warning if the prediction has no orientations to determine the chirality of the packing."""
        if len(self._i) and np.abs(self._log_odds).mean() < 0.01:
            return ["The restraints hold no orientations, so a model may be packed as the mirror image of the fold."]
        return []

    def find_backbone_violations(self, backbone: Floats) -> list[Violation]:
        """Return the violations of (L, 4, 3) `backbone`, in Å. Absent atoms are NaN, and a gap is not a break."""
        ca = backbone[:, CA]
        is_break, is_absent = find_chain_breaks(ca), np.isnan(ca[:, 0])
        break_count, segments = (
            int(is_break.sum()),
            np.split(ca, np.flatnonzero((is_break | is_absent)[1:] | is_absent[:-1]) + 1),
        )
        is_reflected = _is_backbone_reflected(backbone)
        has_mirrored_packing = not is_reflected and self._compute_chirality_log_odds(backbone) < _MIRROR_THRESHOLD
        checks = {
            Violation(
                "chain_break", f"the chain is broken in {break_count} place{'s' * (break_count != 1)}"
            ): break_count > 0,
            Violation("knot", "the chain is knotted"): any(map(is_knotted, segments)),
            Violation("mirrored_backbone", "the backbone has the wrong hand"): is_reflected,
            Violation("mirrored_packing", "the packing has the wrong hand"): has_mirrored_packing,
        }
        return [violation for violation, is_present in checks.items() if is_present]

    def find_violations(self, atoms: AtomArray) -> list[Violation]:
        """Return the backbone and stereochemistry violations of `atoms`, which are numbered by sequence position."""
        backbone_violations = self.find_backbone_violations(extract_backbone(atoms, self._length))
        return backbone_violations + check_stereochemistry(atoms).list_violations()

    def _compute_chirality_log_odds(self, backbone: Floats) -> float:
        """Return the mean predicted log odds of the contacts' omega angles against their negatives."""
        backbone = complete_backbone(backbone)
        ca, cb, i, j = backbone[:, CA], compute_virtual_cb(backbone), self._i, self._j
        formed_contacts = np.flatnonzero(np.linalg.norm(cb[i] - cb[j], axis=1) < 12)
        omega = compute_dihedral(ca[i], cb[i], cb[j], ca[j])[formed_contacts]
        bins = BinAxis(-np.pi, np.pi, self._log_odds.shape[1]).find_bins(omega)
        return float(self._log_odds[formed_contacts, bins].sum() / (len(formed_contacts) + 10))


def _is_backbone_reflected(backbone: Floats) -> bool:
    """Return whether left-handed helices outnumber right-handed ones, or most residues have a positive phi."""
    ca = backbone[:, CA]
    ca_dihedrals = compute_dihedral(ca[:-3], ca[1:-2], ca[2:-1], ca[3:])
    helix_signs = np.sign(ca_dihedrals) * (np.abs(np.abs(ca_dihedrals) - np.radians(50)) < np.radians(20))
    window_sums = np.convolve(helix_signs, np.ones(3))
    phi = compute_torsions(backbone)[:, 0]
    return bool(np.sum(window_sums == -3) > max(np.sum(window_sums == 3), 2) or np.sum(phi > 0) > 2 * np.sum(phi < 0))
