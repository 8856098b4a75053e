"""tmol's torsion-space minimiser in the place of Foldline's, for the same folding protocol.

It is given every advantage: a chain of alanines, only the terms that Foldline's kernel also has, the kernel's own fast
code for the restraints, and no charge for building its poses.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from foldline.allatom.restraint_term import RestraintTerm
from foldline.allatom.tmol_engine import PoseStack, ScoreFunction, ScoreType, TmolEngine, minimize_torsions
from foldline.allatom.tmol_poses import CPU, extract_heavy_atoms, get_frame_indices
from foldline.folding.kernel.energy import EnergyTerms
from foldline.folding.kernel.minimize import minimize_energy
from foldline.folding.torsions import build_backbone
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import Floats, compute_torsions


class WithTerm:
    """A score function, as tmol's minimisers use one, plus a term on the (atoms, 3) coordinates."""

    def __init__(self, score_function: ScoreFunction, term: Callable[[Tensor], Tensor]) -> None:
        self._score_function, self._term = score_function, term

    def __getattr__(self, name: str) -> Any:
        return getattr(self._score_function, name)

    def render_whole_pose_scoring_module(self, pose: PoseStack, **options: Any) -> Callable[[Tensor], Tensor]:
        score = self._score_function.render_whole_pose_scoring_module(pose, **options)
        return lambda coordinates: score(coordinates) + self._term(coordinates[0])


class TmolMinimizer:
    def __init__(self, sequence: str) -> None:
        self.seconds = 0.0
        self._sequence = "".join(letter if letter == "G" else "A" for letter in sequence)
        self._engine = TmolEngine()
        helix = build_backbone(np.tile([-1.0, -0.8, np.pi], (3, 1)))
        pose = self._engine.pack_side_chains(
            self._engine.pose_builder.build_pose("AAA", helix), 1, 0, has_side_chains=False
        )
        minimize_torsions(pose, self._engine.score_function, max_iter=1)  # compiles, outside the timing
        self._score = ScoreFunction(self._engine.pose_builder.database, CPU)

    def __call__(self, terms: EnergyTerms, angles: Floats, iterations: int, tolerance: float) -> float:
        if iterations:
            pose = self._engine.pose_builder.build_pose(self._sequence, build_backbone(angles))
            pose = self._engine.pack_side_chains(pose, 1, 0, has_side_chains=False)
            # Lennard-Jones repulsion is far steeper than the kernel's.
            weights = {
                ScoreType.fa_ljrep: terms.repulsion_weight / 20,
                ScoreType.hbond: terms.hydrogen_bond_weight,
                ScoreType.rama: terms.ramachandran_weight,
                ScoreType.omega: 1.0,
            }
            for term, weight in weights.items():
                self._score.set_weight(term, weight)
            rows, restraints = get_frame_indices(pose), RestraintTerm(terms.distances, terms.orientations)
            score = WithTerm(self._score, lambda coordinates: restraints(*coordinates[rows]))

            start = time.process_time()
            pose = minimize_torsions(pose, score, max_iter=iterations, atol=tolerance / 10)
            self.seconds += time.process_time() - start
            minimized = compute_torsions(extract_backbone(extract_heavy_atoms(self._sequence, pose)[0]))
            angles[:] = np.where(np.isnan(minimized), angles, minimized)
        return minimize_energy(terms, angles, 0, tolerance)
