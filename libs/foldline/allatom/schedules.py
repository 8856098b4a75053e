"""The relax schedules that every all-atom engine follows."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class RelaxStage:
    """One stage of a relax: an optional side-chain repacking, then a minimisation."""

    space: Literal["torsion", "cartesian"]  # used by Rosetta; the preconditioned minimiser covers both
    packing: float | None = None  # repulsion while packing; None keeps the rotamers
    coverage: float = 0.9  # fraction of each residue's rotamer probability that tmol samples
    repulsion: float  # as a fraction of the full weight
    iterations: int  # of a preconditioned minimiser
    cutoff: float = 1.0  # of the restraints, as in folding
    distance: float = 0.0
    angle: float = 0.0
    tether: float = 0.0  # kcal/mol/Å² on each CA, toward its initial position
    clash: float = 0.0  # kcal/mol/Å² on pairs that count as clashes, which Rosetta's energy tolerates under strain


# Step 1 packs side chains under the restraints. It uses common rotamers only, which reach lower energies on a
# predicted backbone. Step 2 replaces the restraints with a weak tether.
DEFAULT_SCHEDULE = (
    RelaxStage(
        space="torsion", packing=0.05, coverage=0.6, repulsion=0.3, iterations=12, cutoff=0.15, distance=1, angle=0.3
    ),
    RelaxStage(space="cartesian", packing=0.4, repulsion=0.8, iterations=25, tether=0.2),
    RelaxStage(space="cartesian", repulsion=1, iterations=50, tether=0.1, clash=50),
)
# Uses the restraints of the polishing stage, so that the relax preserves its result.
POLISHED_SCHEDULE = (replace(DEFAULT_SCHEDULE[0], cutoff=0.6, angle=0), *DEFAULT_SCHEDULE[1:])
# For a backbone that must not move. Only Cartesian stages can repair its bonds and angles.
TETHERED_SCHEDULE = (
    RelaxStage(space="cartesian", packing=0.05, repulsion=0.3, iterations=12, tether=3),
    RelaxStage(space="cartesian", packing=0.4, repulsion=0.8, iterations=12, tether=3),
    RelaxStage(space="cartesian", repulsion=1, iterations=20, tether=3, clash=50),
)
