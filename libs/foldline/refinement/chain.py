"""Mapping of a backbone with gaps and breaks to the kernel's continuous chain of ideal residues."""

import numpy as np

from foldline.core.bins import AXES
from foldline.core.geometry import Geometry
from foldline.folding.kernel.minimize import minimize_energy
from foldline.folding.kernel.tether import Tether
from foldline.folding.protocol import BackboneSampler, MinimizationStage
from foldline.folding.torsions import build_backbone, load_torsion_background
from foldline.structure.atoms import superpose_backbone
from foldline.structure.backbone import CA, Floats, compute_torsions
from foldline.structure.disulfides import find_disulfides
from foldline.structure.rebuild import find_chain_breaks

_LINKER_RISE = 2.8  # Å per linker residue
_EXTRA_LINKER_LENGTH = 3
_EXTENDED_TORSIONS = np.radians([-120, 140, 180])
_ATOM_WEIGHTS = np.array([0.2, 1, 0.2, 0.1])  # relative tether weights of N, CA, C and O
_IDEALIZATION_STAGE = MinimizationStage(distance=0, angle=0, repulsion=3, hydrogen_bonds=3, iterations=400)
_FINAL_TETHER_STRENGTH = 60.0


class LinkedChain:
    """The residues that `backbone` has, or by default all residues, as one continuous chain.

    A linker without contacts or restraints spans each gap and break. The segments therefore move as freely as separate
    chains, and no bond closes a break.
    """

    def __init__(self, sequence: str, geometry: Geometry, backbone: Floats | None = None) -> None:
        self._length = len(sequence)
        backbone = np.zeros((self._length, 4, 3)) if backbone is None else backbone
        self.present_indices = present_indices = np.flatnonzero(np.isfinite(backbone).all((1, 2)))
        ca = backbone[present_indices, CA]
        ca_distances = np.linalg.norm(np.diff(ca, axis=0, prepend=ca[:1]), axis=1)
        needs_linker = find_chain_breaks(ca) | (np.diff(present_indices, prepend=present_indices[0] - 1) > 1)
        self.chain_indices = (
            np.cumsum(1 + needs_linker * (np.ceil(ca_distances / _LINKER_RISE).astype(int) + _EXTRA_LINKER_LENGTH)) - 1
        )
        self._sequence_indices = np.zeros(self.chain_indices[-1] + 1, int)
        self._sequence_indices[self.chain_indices] = present_indices
        self.is_linker = ~np.isin(np.arange(len(self._sequence_indices)), self.chain_indices)
        self.is_unbroken = not self.is_linker.any()
        self.sequence = "".join(np.where(self.is_linker, "G", np.array([*sequence])[self._sequence_indices]))
        self.geometry = self.map_geometry(geometry)
        self.backbone_sampler = BackboneSampler(self.sequence, self.geometry, is_linker=self.is_linker)

    def map_geometry(self, geometry: Geometry) -> Geometry:
        """Return `geometry` re-indexed from sequence positions to chain positions. Linkers have no contacts."""
        if len(self._sequence_indices) == len(self.present_indices) == self._length:
            return geometry
        arrays = {
            name: getattr(geometry, name)[self._sequence_indices[:, None], self._sequence_indices] for name in AXES
        }
        for probabilities in arrays.values():
            probabilities[self.is_linker] = probabilities[:, self.is_linker] = np.arange(probabilities.shape[-1]) == 0
        predicted_torsions = None
        if geometry.torsions is not None:
            predicted_torsions = np.where(
                self.is_linker[:, None, None], load_torsion_background("G"), geometry.torsions[self._sequence_indices]
            )
        return Geometry(**arrays, torsions=predicted_torsions)

    def map_values(self, values: Floats, fill_value: float = np.nan) -> Floats:
        """Return (L, ...) `values` re-indexed from sequence to chain positions, with `fill_value` at linkers."""
        mapped = values[self._sequence_indices].astype(np.float32)
        mapped[self.is_linker] = fill_value
        return mapped

    def build_tether(self, backbone: Floats, strength: float | Floats) -> Tether:
        """Return a tether to (L, 4, 3) `backbone`, in Å. `strength` is a scalar, or one per chain position."""
        return Tether.from_anchors(self.map_values(backbone), np.multiply.outer(strength, _ATOM_WEIGHTS))

    def fit_torsions(self, backbone: Floats) -> Floats:
        """Return the (chain length, 3) torsions, in radians, of the ideal, clash-free chain nearest to `backbone`."""
        anchors = self.map_values(backbone)
        measured = compute_torsions(anchors)
        angles = np.ascontiguousarray(np.where(np.isnan(measured), _EXTENDED_TORSIONS, measured), np.float32)
        disulfides = find_disulfides(self.sequence, anchors, tolerance=1.0)
        terms = self.backbone_sampler.build_terms(_IDEALIZATION_STAGE, 1, disulfides=disulfides)._replace(
            ramachandran_weight=1.0
        )
        # The first stage omits repulsion, because segments far from their anchors must pass through each other.
        initial_terms = terms._replace(
            tether=self.build_tether(backbone, 3), repulsion_weight=0.0, hydrogen_bond_weight=0.0
        )
        for stage_terms in (initial_terms, terms._replace(tether=self.build_tether(backbone, _FINAL_TETHER_STRENGTH))):
            minimize_energy(stage_terms, angles, _IDEALIZATION_STAGE.iterations, 0.002 * len(angles))
        return angles

    def build_backbone(self, angles: Floats, reference: Floats | None = None) -> Floats:
        """Return the (L, 4, 3) backbone of `angles`, in Å, superposed on `reference`. Absent residues are NaN."""
        backbone = np.full((self._length, 4, 3), np.nan, np.float32)
        backbone[self.present_indices] = build_backbone(angles)[self.chain_indices]
        return backbone if reference is None else superpose_backbone(backbone, reference)

    def idealize_backbone(self, backbone: Floats) -> Floats:
        """Return the (L, 4, 3) backbone, in Å, with ideal bonds and no clashes that is nearest to `backbone`."""
        return self.build_backbone(self.fit_torsions(backbone), backbone)
