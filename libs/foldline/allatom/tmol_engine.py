"""Side-chain packing and relax with tmol, under Rosetta's beta_nov2016 energy."""

import json
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import attr
import numpy as np
import torch
from biotite.structure import AtomArray
from torch import Tensor

from foldline.allatom.preconditioned import compute_preconditioner, minimize_coordinates
from foldline.allatom.restraint_term import RestraintTerm
from foldline.allatom.schedules import DEFAULT_SCHEDULE, RelaxStage
from foldline.allatom.segments import ChainSegments
from foldline.allatom.stages import HarmonicRestraints, iterate_stages, select_stage_restraints
from foldline.allatom.tmol_poses import (  # must precede tmol's imports, to suppress their output
    CPU,
    PoseBuilder,
    extract_heavy_atoms,
    get_frame_indices,
    list_intra_residue_bonds,
)
from foldline.errors import FoldlineError
from foldline.folding.protocol import BackboneSampler, FoldedBackbone
from foldline.folding.restraints import Restraints
from foldline.folding.torsions import build_backbone
from foldline.structure.backbone import Floats
from foldline.weights import ORDER_SCORE

# isort: split
from tmol.kinematics import FoldForest, MoveMap
from tmol.optimization import run_kin_min
from tmol.pack import PackerPalette, PackerTask, pack_rotamers
from tmol.pack.rotamer import FixedAAChiSampler, IncludeCurrentSampler
from tmol.pack.rotamer.dunbrack import DunbrackChiSampler, create_dunbrack_sampler_from_database
from tmol.pose import PoseStack
from tmol.score import ScoreFunction, ScoreType, beta2016_score_function

# The anisotropic solvation terms dominate the packing time and rarely change the selected rotamers.
_TERMS_OMITTED_IN_PACKING = (ScoreType.lk_ball_iso, ScoreType.lk_ball, ScoreType.lk_bridge, ScoreType.lk_bridge_uncpl)
_SOFT_REPULSION, _COVERAGE_FOR_SCORING = 0.1, 0.6
_RESTRAINT_STIFFNESS = 10  # kcal/mol/Å² on a CB, from distance restraints of weight 1


class _CommonRotamers(DunbrackChiSampler):
    """A sampler with adjustable coverage. tmol fixes it at 98%, and packing time is quadratic in the rotamer count."""

    coverage: float

    def launch_rotamer_building(self, *arguments: Tensor, **options: int) -> Any:
        """Call tmol's method with its coverage argument set to `self.coverage`."""
        *leading_arguments, coverage, chi_counts = arguments
        return super().launch_rotamer_building(*leading_arguments, coverage.fill_(self.coverage), chi_counts, **options)


def minimize_torsions(pose: PoseStack, score_function: ScoreFunction, **options: float) -> PoseStack:
    """Return `pose` minimised over all named torsions. `options` are passed to tmol's optimiser."""
    move_map = MoveMap.from_pose_stack(pose)
    move_map.move_all_named_torsions = True
    return run_kin_min(
        pose, score_function, FoldForest.reasonable_fold_forest(pose), move_map, optimizer_kwargs=options
    )


class TmolEngine:
    """The tmol engine. It is not thread-safe, because each stage changes the score functions' weights."""

    energy_function = "beta2016_weighted"

    def __init__(self) -> None:
        self.version = f"tmol {version('tmol')}"
        self.pose_builder = PoseBuilder()
        self.score_function, self._packing_score = (
            beta2016_score_function(CPU, self.pose_builder.database) for _ in range(2)
        )
        for term in _TERMS_OMITTED_IN_PACKING:
            self._packing_score.set_weight(term, 0)
        self._full_repulsion = float(self.score_function.get_weight(ScoreType.fa_ljrep))
        library = create_dunbrack_sampler_from_database(self.pose_builder.database, CPU).dun_param_resolver
        self._samplers = [_CommonRotamers(library), FixedAAChiSampler()]
        self._current_rotamer = IncludeCurrentSampler()
        self._term_weights: dict[str, float] = json.loads(ORDER_SCORE.read_text())["term_weights"]

    def load_kernels(self) -> None:
        """Relax a tripeptide, so that tmol loads its kernels and databases."""
        helix = build_backbone(np.tile([-1.0, -0.8, np.pi], (3, 1)))
        self.relax_backbone("AAA", helix, None, 0, (replace(DEFAULT_SCHEDULE[0], iterations=1),))

    def fold_backbone(
        self, sampler: BackboneSampler, seed: int, model_index: int, polish: bool = False
    ) -> FoldedBackbone:
        """Return `sampler`'s (L, 4, 3) backbone `model_index`, in Å, from Foldline's faster kernel."""
        return sampler.fold_backbone(seed, model_index, polish=polish)

    def pack_side_chains(
        self, pose: PoseStack, repulsion: float, seed: int, has_side_chains: bool, coverage: float = RelaxStage.coverage
    ) -> PoseStack:
        """Return `pose` with packed side chains.

        `repulsion` is a fraction of the full weight, and `coverage` the fraction of rotamer probability that is
        sampled.
        """
        self._samplers[0].coverage = coverage
        task = PackerTask(pose, PackerPalette())
        task.restrict_to_repacking()
        for sampler in self._samplers + [self._current_rotamer] * has_side_chains:
            task.add_conformer_sampler(sampler)
        self._packing_score.set_weight(ScoreType.fa_ljrep, repulsion * self._full_repulsion)
        return pack_rotamers(pose, self._packing_score, task, seed=seed)

    def relax_backbone(
        self,
        sequence: str,
        backbone: Floats,
        restraints: Restraints | None,
        seed: int,
        schedule: tuple[RelaxStage, ...] = DEFAULT_SCHEDULE,
    ) -> tuple[AtomArray, float]:
        """Return the heavy atoms of the relaxed (L, 4, 3) `backbone`, in Å, and their energy without restraints."""
        segments = ChainSegments(sequence, backbone)
        pose = self.pose_builder.build_pose(sequence, backbone)

        def get_model() -> AtomArray:
            return segments.renumber_atoms(extract_heavy_atoms(segments.sequence, pose)[0])

        for stage_index, stage in enumerate(iterate_stages(schedule, get_model)):
            if stage.packing is not None:
                pose = self.pack_side_chains(
                    pose, stage.packing, seed, has_side_chains=stage_index > 0, coverage=stage.coverage
                )
            restraint_term = (
                RestraintTerm(*select_stage_restraints(restraints, sequence, stage))
                if restraints and stage.distance
                else None
            )
            self.score_function.set_weight(ScoreType.fa_ljrep, stage.repulsion * self._full_repulsion)
            pose = _minimize_pose(segments, pose, self.score_function, stage, restraint_term)

        energy = self.score_function.render_whole_pose_scoring_module(pose)(pose.coords).item()
        if not np.isfinite(energy):
            raise FoldlineError(f"relax diverged: the final energy is {energy}")
        return get_model(), energy

    def compute_residue_energy_terms(self, sequence: str, backbone: Floats, seed: int) -> dict[str, Floats]:
        """Return each term's (L,) residue energies after packing side chains. Pair terms are split equally."""
        # Use the packing score function throughout, because switching functions takes longer than packing.
        score, pose = self._packing_score, self.pose_builder.build_pose(sequence, backbone)
        pose = self.pack_side_chains(pose, _SOFT_REPULSION, seed, has_side_chains=False, coverage=_COVERAGE_FOR_SCORING)
        score.set_weight(ScoreType.fa_ljrep, self._full_repulsion)
        terms = score.render_block_pair_scoring_module(pose)(pose.coords, sum_terms=False).detach()[:, 0].numpy()
        if not np.isfinite(terms).all():
            raise FoldlineError("a model's energy is not finite; some of its atoms may coincide")
        names = [score_type.name for score_type in score.all_score_types()]
        return dict(zip(names, (terms.sum(1) + terms.sum(2)) / 2, strict=True))

    def compute_residue_energies(self, sequence: str, backbone: Floats, seed: int) -> Floats:
        """Return the (L,) sum of the residue energy terms, with the weights that were fitted for the order score."""
        terms = self.compute_residue_energy_terms(sequence, backbone, seed)
        return np.sum([weight * terms[name] for name, weight in self._term_weights.items()], 0)


def _minimize_pose(
    segments: ChainSegments,
    pose: PoseStack,
    score_function: ScoreFunction,
    stage: RelaxStage,
    restraints: RestraintTerm | None,
) -> PoseStack:
    """Return `pose` minimised under tmol's energy, `restraints`, the tether, stiffened bonds and the clash penalty."""
    frame_indices, (atoms, atom_indices) = get_frame_indices(pose), extract_heavy_atoms(segments.sequence, pose)
    springs, score = HarmonicRestraints(segments, atoms), score_function.render_whole_pose_scoring_module(pose)
    anchors, min_distances = torch.from_numpy(springs.anchors), torch.from_numpy(springs.min_distances).float()
    clash_pairs, bonds = (
        atom_indices[springs.clash_pairs],
        [(atom_indices[pairs], length, stiffness) for pairs, length, stiffness in springs.bonds],
    )

    def compute_energy(coordinates: Tensor) -> Tensor:
        def measure_distances(pairs: Tensor) -> Tensor:
            return (coordinates[pairs[:, 0]] - coordinates[pairs[:, 1]]).norm(dim=1)

        n, ca, cb = coordinates[frame_indices]
        total = score(coordinates[None])[0] + (restraints(n, ca, cb) if restraints else 0)
        for pairs, length, stiffness in bonds:
            total = total + stiffness * (measure_distances(pairs) - length).square().sum()
        total = total + stage.tether * (ca - anchors).square().sum()
        return total + stage.clash * (min_distances - measure_distances(clash_pairs)).relu().square().sum()

    coordinates, peptides = pose.coords[0].detach(), bonds[0][0].numpy()
    extra_stiffness = np.zeros(len(coordinates))
    extra_stiffness[frame_indices[1]] = 2 * stage.tether
    extra_stiffness[frame_indices[2]] += _RESTRAINT_STIFFNESS * stage.distance
    factor = compute_preconditioner(
        coordinates, np.concatenate([list_intra_residue_bonds(pose), peptides]), extra_stiffness
    )
    return attr.evolve(pose, coords=minimize_coordinates(compute_energy, coordinates, factor, stage.iterations)[None])
