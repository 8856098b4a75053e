"""The engine-independent parts of a relax schedule: the order of stages, and the restraints that each adds."""

from collections.abc import Callable, Iterator

import numpy as np
from biotite.structure import AtomArray, superimpose

from foldline.allatom.schedules import RelaxStage
from foldline.allatom.segments import ChainSegments
from foldline.folding.kernel.pair_terms import RestraintTiles
from foldline.folding.restraints import Restraints, RestraintSelection
from foldline.structure.backbone import CA
from foldline.structure.disulfides import BOND_LENGTH
from foldline.structure.stereochemistry import PEPTIDE_BOND, check_stereochemistry, find_close_pairs

_MAX_REPAIR_COUNT = 3
_CLASH_MARGIN = 0.1
# In kcal/mol/Å². Rosetta's own terms are soft enough to let a strained model stretch these bonds.
_PEPTIDE_STIFFNESS, _DISULFIDE_STIFFNESS = 200, 30


def iterate_stages(schedule: tuple[RelaxStage, ...], get_model: Callable[[], AtomArray]) -> Iterator[RelaxStage]:
    """Yield the stages of `schedule`, then repeat the last up to three times while the model has a violation."""
    yield from schedule
    for _ in range(_MAX_REPAIR_COUNT):
        if not check_stereochemistry(get_model()).list_violations():
            return
        yield schedule[-1]


def select_stage_restraints(
    restraints: Restraints, sequence: str, stage: RelaxStage
) -> tuple[RestraintTiles, RestraintTiles]:
    """Return the distance and orientation tiles of `stage`, without pairs with glycine, which has no CB."""
    selection = RestraintSelection(cutoff=stage.cutoff, distance=stage.distance, angle=stage.angle)
    return restraints.select_tiles(selection, np.array([letter == "G" for letter in sequence]))


class HarmonicRestraints:
    """The tether, the inter-residue bonds and the pairs that must not clash, as indices into `atoms`."""

    def __init__(self, segments: ChainSegments, atoms: AtomArray) -> None:
        self.tethered_indices, carbons, nitrogens, sulfurs = (
            np.flatnonzero(atoms.atom_name == name) for name in ("CA", "C", "N", "SG")
        )
        self.anchors = superimpose(atoms.coord[self.tethered_indices], segments.backbone[:, CA].astype(np.float32))[0]
        peptides = np.stack([carbons[:-1], nitrogens[1:]], 1)[segments.has_peptide_bond]
        disulfides = sulfurs[np.searchsorted(atoms.res_id[sulfurs] - 1, segments.disulfides)]
        # Each entry has (n, 2) atom indices, the bond length in Å and the stiffness.
        self.bonds = (peptides, PEPTIDE_BOND, _PEPTIDE_STIFFNESS), (disulfides, BOND_LENGTH, _DISULFIDE_STIFFNESS)
        i, j, limits = find_close_pairs(atoms)
        self.clash_pairs, self.min_distances = np.stack([i, j], 1), limits + _CLASH_MARGIN
