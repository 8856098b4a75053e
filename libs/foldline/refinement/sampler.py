"""Sampling of offspring backbones. Each sample is a small task that depends only on its arguments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label
from scipy.spatial.transform import Rotation

from foldline.accuracy.estogram import ESTOGRAM_BIN_COUNT, AccuracyEstimate
from foldline.core.geometry import Geometry
from foldline.errors import InputError
from foldline.folding.fragments import FRAGMENT_LENGTHS, FRAGMENTS_PER_POSITION, pick_fragments
from foldline.folding.kernel.minimize import minimize_energy
from foldline.folding.protocol import MinimizationStage
from foldline.folding.restraints import Restraints
from foldline.refinement.chain import LinkedChain
from foldline.refinement.regions import select_graft_residues, select_unreliable_residues
from foldline.refinement.restraints import apply_estogram
from foldline.structure.atoms import superpose_backbone
from foldline.structure.backbone import Floats
from foldline.structure.disulfides import find_disulfides

# Each minimisation stage, with its tether strength on the residues that are not rebuilt.
_STAGES = (
    (MinimizationStage(distance=1, angle=0.3, repulsion=0.3, hydrogen_bonds=2, iterations=80), 5.0),
    (MinimizationStage(distance=1, angle=0.15, repulsion=5, hydrogen_bonds=8, iterations=150), 0.5),
)
_PROBABILITY_CUTOFF = 0.45
_CLOSURE_STAGE = MinimizationStage(distance=0, angle=0, repulsion=3, hydrogen_bonds=3, iterations=40)
_RIGID_SEGMENT_LENGTHS = range(6, 30)
_ROTATION_SIGMA, _TRANSLATION_SIGMA = np.radians(4), 0.4  # radians and Å


@dataclass(frozen=True)
class ParentModel:
    """A backbone with its accuracy estimate, which must include the estogram."""

    backbone: Floats  # (L, 4, 3) in Å, by sequence position
    estimate: AccuracyEstimate


class OffspringSampler:
    """A thread-safe sampler of backbones with the same residues as `start`."""

    def __init__(self, sequence: str, start: Floats, geometry: Geometry) -> None:
        self.chain, self._geometry = LinkedChain(sequence, geometry, start), geometry

    @cached_property
    def _fragments(self) -> dict[int, Floats]:
        return pick_fragments(self.chain.sequence, self.chain.geometry.torsions)

    def _map_mask_to_chain(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return `mask`, which covers the present residues, re-indexed to chain positions."""
        return np.isin(np.arange(len(self.chain.sequence)), self.chain.chain_indices[mask])

    def _insert_fragments(self, angles: Floats, start: int, stop: int, rng: np.random.Generator) -> None:
        """Overwrite `angles[start:stop]` with random fragments."""
        while start < stop:
            fragment_length = (
                max(FRAGMENT_LENGTHS)
                if stop - start >= max(FRAGMENT_LENGTHS) and rng.random() < 0.5
                else min(FRAGMENT_LENGTHS)
            )
            position = min(start, len(angles) - fragment_length)
            angles[position : position + fragment_length] = self._fragments[fragment_length][
                position, rng.integers(FRAGMENTS_PER_POSITION)
            ]
            start += fragment_length

    def sample_offspring(
        self, parent: ParentModel, partner: ParentModel | None, aggressive: bool, rng: np.random.Generator
    ) -> Floats:
        """Return a (L, 4, 3) backbone, in Å: `parent` recombined with `partner`, or rebuilt if there is none."""
        residue_count = len(self.chain.present_indices)
        for model in filter(None, (parent, partner)):
            if not np.array_equal(np.flatnonzero(np.isfinite(model.backbone).all((1, 2))), self.chain.present_indices):
                raise InputError("proposal: the parent and partner must have the same residues as the start")
            if np.shape(model.estimate.estogram) != (residue_count, residue_count, ESTOGRAM_BIN_COUNT):  # type: ignore[arg-type]
                raise InputError(f"proposal: expected an estogram of {residue_count} residues for each model")
        return self._recombine_models(parent, partner) if partner else self._rebuild_segments(parent, aggressive, rng)

    def _rebuild_segments(self, parent: ParentModel, aggressive: bool, rng: np.random.Generator) -> Floats:
        """Return `parent`'s backbone with its unreliable segments rebuilt from fragments."""
        angles = self.chain.fit_torsions(parent.backbone)
        is_rebuilt = self._map_mask_to_chain(select_unreliable_residues(parent.estimate.lddt, aggressive, rng))
        for (segment,) in find_objects(label(is_rebuilt)[0]):
            self._insert_fragments(angles, segment.start, segment.stop, rng)
        return self._minimize_offspring(angles, parent, parent.backbone, is_rebuilt)

    def _recombine_models(self, parent: ParentModel, partner: ParentModel) -> Floats:
        """Return `parent`'s backbone with the segments that score higher in `partner`."""
        present_indices, is_grafted = (
            self.chain.present_indices,
            select_graft_residues(parent.estimate.lddt, partner.estimate.lddt),
        )
        partner_backbone = superpose_backbone(partner.backbone, parent.backbone)
        anchors = np.where(
            np.isin(np.arange(len(partner_backbone)), present_indices[is_grafted])[:, None, None],
            partner_backbone,
            parent.backbone,
        )
        is_grafted = self._map_mask_to_chain(is_grafted)
        angles = np.where(
            is_grafted[:, None], *(self.chain.fit_torsions(model.backbone) for model in (partner, parent))
        )
        return self._minimize_offspring(angles, parent, anchors, np.zeros_like(is_grafted))

    def _minimize_offspring(
        self, angles: Floats, parent: ParentModel, anchors: Floats, is_rebuilt: NDArray[np.bool_]
    ) -> Floats:
        assert parent.estimate.estogram is not None
        chain = self.chain
        restraints = Restraints(
            chain.map_geometry(apply_estogram(self._geometry, parent.backbone, parent.estimate.estogram))
        )
        disulfides = find_disulfides(chain.sequence, chain.map_values(anchors), tolerance=1.5)
        for stage, strength in _STAGES:
            terms = chain.backbone_sampler.build_terms(
                stage, _PROBABILITY_CUTOFF, disulfides=disulfides, restraints=restraints
            )
            tether = chain.build_tether(anchors, strength * ~is_rebuilt)
            minimize_energy(terms._replace(tether=tether), angles, stage.iterations, 0.005 * len(angles))
        return chain.build_backbone(angles, parent.backbone)

    def propose_move(self, angles: Floats, lddt: Floats, rng: np.random.Generator) -> Floats:
        """Return the (chain length, 3) `angles`, in radians, after one Monte Carlo move.

        The move is a fragment insertion or a rigid motion of a segment, more probably where `lddt` is low. A tethered
        minimisation then restores the rest of the chain.
        """
        chain, anchors, angles = self.chain, self.chain.build_backbone(angles), angles.copy()
        weights = (1.001 - lddt) ** 2
        centre, strength = rng.choice(len(lddt), p=weights / weights.sum()), np.full(len(angles), 5.0)
        if rng.random() < 0.5:
            position = max(chain.chain_indices[centre] - 1, 0)
            self._insert_fragments(angles, position, position + min(FRAGMENT_LENGTHS), rng)
            strength[max(position - 2, 0) : position + 5] = 0
        else:
            half_length = rng.choice(_RIGID_SEGMENT_LENGTHS) // 2
            rows = chain.present_indices[max(centre - half_length, 0) : centre + half_length]
            centroid, rotation = (
                anchors[rows].mean((0, 1)),
                Rotation.from_rotvec(rng.normal(0, _ROTATION_SIGMA, 3)).as_matrix(),
            )
            anchors[rows] = (anchors[rows] - centroid) @ rotation + centroid + rng.normal(0, _TRANSLATION_SIGMA, 3)
        terms = chain.backbone_sampler.build_terms(_CLOSURE_STAGE, 1)._replace(
            tether=chain.build_tether(anchors, strength)
        )
        minimize_energy(terms, angles, _CLOSURE_STAGE.iterations, 0.005 * len(angles))
        return angles
