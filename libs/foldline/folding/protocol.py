"""The restrained folding protocol: the order in which restraints are added, and the ramp of their weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.core.bins import AXES
from foldline.core.geometry import Geometry
from foldline.core.sequence import MAX_LENGTH, MIN_LENGTH
from foldline.folding.kernel.chain import CB, H, allocate_coordinates
from foldline.folding.kernel.energy import EnergyTerms
from foldline.folding.kernel.minimize import minimize_energy
from foldline.folding.restraints import PROBABILITY_CUTOFFS, Restraints, RestraintSelection
from foldline.folding.torsions import TorsionModel, build_backbone, load_torsion_background
from foldline.structure.backbone import Floats
from foldline.structure.disulfides import find_disulfides

# Each schedule lists the maximum sequence separation that is restrained at each stage.
SEPARATION_SCHEDULES = ((11, 23, MAX_LENGTH), (23, MAX_LENGTH), (MAX_LENGTH,))
COMBINATION_COUNT = len(SEPARATION_SCHEDULES) * len(PROBABILITY_CUTOFFS)
_NO_DISULFIDES = np.empty((0, 2), np.int32)


@dataclass(frozen=True, kw_only=True)
class MinimizationStage:
    """The energy weights and the iteration limit of one minimisation."""

    distance: float
    angle: float
    repulsion: float
    hydrogen_bonds: float
    attraction: float = 0.0  # weight of the attraction between probable contacts beyond 20 Å
    iterations: int


@dataclass(frozen=True, kw_only=True)
class FoldingProtocol:
    """The minimisation stages of folding, and the weights that are the same in all of them."""

    ramp: tuple[MinimizationStage, ...] = (
        MinimizationStage(distance=3, angle=1, repulsion=0.3, hydrogen_bonds=2, attraction=0.3, iterations=200),
        MinimizationStage(distance=2, angle=1, repulsion=3, hydrogen_bonds=5, attraction=0.1, iterations=200),
        MinimizationStage(distance=1, angle=0.5, repulsion=5, hydrogen_bonds=5, iterations=300),
    )
    # Angle restraints help to find the fold, but their errors are correlated and distort the final distances.
    polish: MinimizationStage = MinimizationStage(distance=1, angle=0, repulsion=5, hydrogen_bonds=10, iterations=200)
    polish_cutoff: float = 0.6
    early_iterations: int = 60
    ramachandran: float = 6.0
    omega: float = 60.0
    disulfide: float = 10.0
    # Radians; the maximum perturbation of phi and psi after the first stage.
    noise: float = np.radians(10)
    tolerance: float = 0.005  # energy per residue


@dataclass(frozen=True)
class FoldedBackbone:
    """A folded backbone and its energy."""

    coordinates: Floats  # (L, 4, 3) in Å
    energy: float  # comparable among all models of a target


def build_atom_mask(sequence: str) -> Floats:
    """Return the (6, padded L) mask of N, CA, C, O, CB and H that `compute_contact_energy` takes."""
    atom_mask = np.zeros((H + 1, allocate_coordinates(len(sequence)).shape[-1]), np.float32)
    atom_mask[:, : len(sequence)] = 1
    atom_mask[CB, : len(sequence)] = [letter != "G" for letter in sequence]
    atom_mask[H, : len(sequence)] = [letter != "P" for letter in sequence]
    return atom_mask


class BackboneSampler:
    """A restrained-folding sampler for one target. It is thread-safe: a model depends only on its seed and index."""

    def __init__(
        self,
        sequence: str,
        geometry: Geometry,
        protocol: FoldingProtocol = FoldingProtocol(),
        is_linker: NDArray[np.bool_] | None = None,
    ) -> None:
        """Build the restraints. Residues flagged in (L,) `is_linker` connect their neighbours and have no contacts."""
        self.sequence, self.protocol = sequence, protocol
        self.restraints = Restraints(geometry)
        self.torsion_model = TorsionModel(sequence, geometry)
        self.atom_mask = build_atom_mask(sequence)
        if is_linker is not None:
            self.atom_mask[:, np.flatnonzero(is_linker)] = 0

    def build_terms(
        self,
        stage: MinimizationStage,
        cutoff: float,
        max_separation: int = MAX_LENGTH,
        disulfides: NDArray[np.int32] = _NO_DISULFIDES,
        restraints: Restraints | None = None,
    ) -> EnergyTerms:
        """Return the energy terms of `stage`, with the pairs whose contact probability is at least `cutoff`."""
        selection = RestraintSelection(
            cutoff=cutoff,
            distance=stage.distance,
            angle=stage.angle,
            attraction=stage.attraction,
            max_separation=max_separation,
        )
        distances, orientations = (restraints or self.restraints).select_tiles(selection)
        return EnergyTerms(
            distances,
            orientations,
            self.atom_mask,
            self.torsion_model.ramachandran,
            disulfides,
            float(stage.repulsion),
            float(stage.hydrogen_bonds),
            float(self.protocol.ramachandran),
            float(self.protocol.omega),
            float(self.protocol.disulfide),
        )

    def fold_backbone(
        self,
        seed: int,
        model_index: int,
        minimizer: Callable[[EnergyTerms, Floats, int, float], float] = minimize_energy,
        polish: bool = False,
    ) -> FoldedBackbone:
        """Return the centred (L, 4, 3) backbone with index `model_index`, in Å, and its energy.

        Indices cycle through three separation schedules and five cutoffs, so any COMBINATION_COUNT consecutive indices
        cover every combination. `polish` adds a final minimisation without angle restraints.
        """
        protocol, rng = self.protocol, np.random.default_rng([seed, model_index])
        separations, cutoff = (
            SEPARATION_SCHEDULES[model_index % len(SEPARATION_SCHEDULES)],
            PROBABILITY_CUTOFFS[model_index % len(PROBABILITY_CUTOFFS)],
        )
        tolerance = protocol.tolerance * len(self.sequence)
        torsions = self.torsion_model.sample_torsions(rng)
        for max_separation in separations[:-1]:
            minimizer(
                self.build_terms(protocol.ramp[0], cutoff, max_separation),
                torsions,
                protocol.early_iterations,
                tolerance,
            )

        disulfides = _NO_DISULFIDES
        for stage_index, stage in enumerate(protocol.ramp):
            if stage_index == 1:
                self.torsion_model.flip_peptides(torsions)
                torsions[:, :2] += rng.uniform(-protocol.noise, protocol.noise, (len(torsions), 2))
            minimizer(self.build_terms(stage, cutoff, disulfides=disulfides), torsions, stage.iterations, tolerance)
            disulfides = find_disulfides(self.sequence, build_backbone(torsions), tolerance=2.0)

        energy = minimizer(
            self.build_terms(protocol.ramp[-1], PROBABILITY_CUTOFFS[0], disulfides=disulfides), torsions, 0, tolerance
        )
        if polish:
            terms = self.build_terms(protocol.polish, protocol.polish_cutoff, disulfides=disulfides)
            minimizer(terms, torsions, protocol.polish.iterations, tolerance)
        backbone = build_backbone(torsions)
        return FoldedBackbone(backbone - backbone.mean((0, 1)), energy)


def compile_kernel() -> None:
    """Compile the kernel, or load it from Numba's cache on disk, by folding a chain without restraints."""
    length = MIN_LENGTH
    no_contacts = {name: np.zeros((length, length, axis.count + 1), np.float32) for name, axis in AXES.items()}
    BackboneSampler(
        "A" * length, Geometry(**no_contacts, torsions=load_torsion_background("A" * length))
    ).fold_backbone(0, 0)
