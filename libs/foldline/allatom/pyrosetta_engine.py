"""Centroid folding, relax and per-residue energies with PyRosetta, which requires a licence."""

import numpy as np
import pyrosetta
from biotite.structure import AtomArray
from pyrosetta import MoveMap, Pose, ScoreFunction, create_score_function
from pyrosetta.rosetta import core, numeric, protocols, utility

from foldline.allatom.pyrosetta_poses import add_restraint_tables, add_springs, build_pose, extract_heavy_atoms
from foldline.allatom.restraint_tables import build_disulfide_tables, build_restraint_tables
from foldline.allatom.schedules import DEFAULT_SCHEDULE, RelaxStage
from foldline.allatom.segments import ChainSegments
from foldline.allatom.stages import iterate_stages, select_stage_restraints
from foldline.errors import FoldlineError
from foldline.folding.kernel.energy import EnergyTerms
from foldline.folding.kernel.minimize import minimize_energy
from foldline.folding.protocol import BackboneSampler, FoldedBackbone
from foldline.folding.restraints import Restraints
from foldline.folding.torsions import build_backbone
from foldline.structure.backbone import Floats

_FLAGS = "-mute all -ex1 -ex2aro -hb_cen_soft -detect_disulf false -pack_missing_sidechains false"
_RESTRAINT_TERMS = ("atom_pair_constraint", "angle_constraint", "dihedral_constraint", "coordinate_constraint")
_VDW_PER_REPULSION = 2  # so that folding ends at trRosetta2's weight of 10
_TOLERANCE = 1e-4  # relative to the energy
_STEPS_PER_PRECONDITIONED_STEP = 4
_FAST_RELAX_CYCLES = 5


def _set_weights(score: ScoreFunction, **weights: float) -> ScoreFunction:
    for term, weight in weights.items():
        score.set_weight(getattr(core.scoring, term), weight)
    return score


def _minimize_pose(pose: Pose, score: ScoreFunction, iterations: int, cartesian: bool = False) -> None:
    """Minimise `pose` in place under `score` and the pose's restraints, which carry their own weights."""
    move_map = MoveMap()
    for set_movable in (move_map.set_bb, move_map.set_chi, move_map.set_jump):
        set_movable(True)
    score = _set_weights(score, **dict.fromkeys(_RESTRAINT_TERMS, 1.0))
    mover = protocols.minimization_packing.MinMover(move_map, score, "lbfgs_armijo_nonmonotone", _TOLERANCE, True)
    mover.max_iter(iterations)
    mover.cartesian(cartesian)
    mover.apply(pose)


def _set_seed(seed: int) -> None:
    numeric.random.rg().set_seed(seed % 2**31)


class _CentroidMinimizer:
    """A replacement for the kernel's minimiser. The kernel's energy still ranks the models."""

    def __init__(self, sequence: str) -> None:
        # Use the kernel's bond lengths and angles, so that torsions give the same chain. Restraints need a CB on
        # glycine.
        extended = build_backbone(np.full((len(sequence), 3), np.pi))
        self._pose = build_pose(ChainSegments(sequence.replace("G", "A"), extended))
        pyrosetta.SwitchResidueTypeSetMover("centroid").apply(self._pose)

    def __call__(self, terms: EnergyTerms, torsions: Floats, iterations: int, tolerance: float) -> float:
        if iterations:
            pose = self._pose.clone()
            for residue_number, (phi, psi, omega) in enumerate(np.degrees(torsions).tolist(), 1):
                pose.set_phi(residue_number, phi)
                pose.set_psi(residue_number, psi)
                pose.set_omega(residue_number, omega)
            add_restraint_tables(pose, build_restraint_tables(terms.distances, terms.orientations))
            add_restraint_tables(pose, build_disulfide_tables(terms.disulfides, terms.disulfide_weight))
            vdw = _VDW_PER_REPULSION * terms.repulsion_weight
            score = _set_weights(ScoreFunction(), vdw=vdw, cen_hb=terms.hydrogen_bond_weight, rama=1.0, omega=0.5)
            _minimize_pose(pose, score, iterations)
            minimized_torsions = np.radians(
                [(pose.phi(n), pose.psi(n), pose.omega(n)) for n in range(1, len(torsions) + 1)]
            )
            # The first phi and the last psi and omega are undefined.
            torsions.flat[1:-2] = minimized_torsions.flat[1:-2]
        return minimize_energy(terms, torsions, 0, tolerance)


class PyRosettaEngine:
    """The PyRosetta engine. A process can hold only one, because the energy function sets Rosetta's global options."""

    def __init__(self, energy_function: str) -> None:
        pyrosetta.init(_FLAGS + " -restore_talaris_behavior" * (energy_function == "talaris2014"), silent=True)
        self.energy_function = energy_function
        self.version = f"pyrosetta {utility.Version.version()} {energy_function}"

    def _create_score_function(self, cartesian: bool = False, repulsion: float = 1.0) -> ScoreFunction:
        score = create_score_function(self.energy_function + "_cart" * cartesian)
        return _set_weights(score, fa_rep=repulsion * score.get_weight(core.scoring.fa_rep))

    def load_kernels(self) -> None:
        """Load the Cartesian score function's database."""
        self._create_score_function(cartesian=True)

    def fold_backbone(
        self, sampler: BackboneSampler, seed: int, model_index: int, polish: bool = False
    ) -> FoldedBackbone:
        """Return `sampler`'s (L, 4, 3) backbone `model_index`, in Å, minimised under Rosetta's centroid energy."""
        return sampler.fold_backbone(seed, model_index, _CentroidMinimizer(sampler.sequence), polish)

    def relax_backbone(
        self,
        sequence: str,
        backbone: Floats,
        restraints: Restraints | None,
        seed: int,
        schedule: tuple[RelaxStage, ...] = DEFAULT_SCHEDULE,
    ) -> tuple[AtomArray, float]:
        """Return the heavy atoms of the relaxed (L, 4, 3) `backbone`, in Å, and their energy without restraints."""
        _set_seed(seed)
        segments = ChainSegments(sequence, backbone)
        pose = build_pose(segments)
        core.pose.addVirtualResAsRoot(pose)

        def get_model() -> AtomArray:
            atoms = segments.renumber_atoms(extract_heavy_atoms(segments, pose))
            atoms.coord += segments.origin
            return atoms

        for stage in iterate_stages(schedule, get_model):
            if stage.packing is not None:
                task = pyrosetta.standard_packer_task(pose)
                task.restrict_to_repacking()
                task.or_include_current(True)
                protocols.minimization_packing.PackRotamersMover(
                    self._create_score_function(repulsion=stage.packing), task
                ).apply(pose)
            add_springs(pose, segments, stage)
            if restraints and stage.distance:
                add_restraint_tables(
                    pose, build_restraint_tables(*select_stage_restraints(restraints, sequence, stage))
                )
            cartesian = stage.space == "cartesian"
            _minimize_pose(
                pose,
                self._create_score_function(cartesian, stage.repulsion),
                _STEPS_PER_PRECONDITIONED_STEP * stage.iterations,
                cartesian,
            )
            pose.remove_constraints()

        energy = self._create_score_function(cartesian=True)(pose)
        if not np.isfinite(energy):
            raise FoldlineError(f"relax diverged: the final energy is {energy}")
        return get_model(), energy

    def compute_residue_energies(self, sequence: str, backbone: Floats, seed: int) -> Floats:
        """Return (L,) residue energies after an unrestrained FastRelax, as ResidueDisorder's constants require."""
        _set_seed(seed)
        pose, score = build_pose(ChainSegments(sequence, backbone)), self._create_score_function()
        protocols.relax.FastRelax(score, _FAST_RELAX_CYCLES).apply(pose)
        score(pose)
        return np.array([pose.energies().residue_total_energy(n) for n in range(1, len(sequence) + 1)])
