"""Backbone folding by fragment assembly, in stages modelled on Rosetta's ab initio protocol."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldline.core.sequence import MIN_AB_INITIO_LENGTH, check_ab_initio_sequence, encode_sequence
from foldline.folding.fragments import FRAGMENTS_PER_POSITION, load_fragment_library, pick_fragments
from foldline.folding.kernel.monte_carlo import CONTACT_SEPARATION, CentroidTerms, anneal_fragments
from foldline.folding.protocol import FoldedBackbone, build_atom_mask
from foldline.folding.torsions import build_backbone
from foldline.structure.backbone import Floats
from foldline.weights import FRAGMENTS


@dataclass(frozen=True, kw_only=True)
class AssemblyStage:
    """The fragment length, move count, energy weights and temperature of one Monte Carlo stage."""

    fragment_length: int
    moves_per_residue: int
    repulsion: float
    hydrogen_bonds: float = 0
    burial: float = 0
    pairs: float = 0
    radius: float = 0  # weight of the radius of gyration
    temperature: float = 2


ASSEMBLY_STAGES = (
    AssemblyStage(fragment_length=9, moves_per_residue=3, repulsion=0.1),
    AssemblyStage(
        fragment_length=9, moves_per_residue=35, repulsion=0.1, hydrogen_bonds=0.3, burial=1, pairs=1, radius=1.5
    ),
    AssemblyStage(
        fragment_length=3,
        moves_per_residue=35,
        repulsion=0.5,
        hydrogen_bonds=0.6,
        burial=1,
        pairs=1,
        radius=1.5,
        temperature=1,
    ),
)


class FragmentAssembler:
    """A fragment-assembly sampler for one target. It is thread-safe: a model depends only on its seed and index."""

    def __init__(self, sequence: str, torsions: Floats | None = None, library_path: Path = FRAGMENTS) -> None:
        check_ab_initio_sequence(sequence)
        self.fragments_by_length = pick_fragments(sequence, torsions, library_path)
        codes, indices = np.array(encode_sequence(sequence)), np.arange(len(sequence))
        is_separated = np.abs(indices - indices[:, None]) >= CONTACT_SEPARATION
        pair_energies = load_fragment_library(library_path)["pairs"][codes[:, None], codes] * is_separated
        self._tables = (build_atom_mask(sequence), load_fragment_library(library_path)["burial"][codes], pair_energies)

    def fold_backbone(
        self, seed: int, model_index: int, stages: tuple[AssemblyStage, ...] = ASSEMBLY_STAGES
    ) -> FoldedBackbone:
        """Return the centred (L, 4, 3) backbone with index `model_index`, in Å, and its energy in the last stage."""
        rng, length = np.random.default_rng([seed, model_index]), len(self._tables[1])
        torsions = np.tile(np.radians([-150, 150, 180], dtype=np.float32), (length, 1))
        # Replace every extended torsion first, because no energy term penalises the extended conformation.
        for start in (*range(0, length - 3, 3), length - 3):
            torsions[start : start + 3] = self.fragments_by_length[3][start, rng.integers(FRAGMENTS_PER_POSITION)]
        for stage in stages:
            weights = (stage.repulsion, stage.hydrogen_bonds, stage.burial, stage.pairs, stage.radius)
            fragments, move_count = self.fragments_by_length[stage.fragment_length], stage.moves_per_residue * length
            moves = rng.integers(fragments.shape[:2], size=(move_count, 2))
            terms = CentroidTerms(*self._tables, *map(float, weights))
            energy = anneal_fragments(
                terms, torsions, fragments, moves, rng.random(move_count), float(stage.temperature)
            )
        backbone = build_backbone(torsions)
        return FoldedBackbone(backbone - backbone.mean((0, 1)), energy)


def compile_fragment_assembler() -> None:
    """Compile the Monte Carlo kernel into Numba's on-disk cache."""
    FragmentAssembler("A" * MIN_AB_INITIO_LENGTH).fold_backbone(0, 0)
