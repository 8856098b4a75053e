"""The protocol of an all-atom engine, and loading one by name."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from foldline.allatom.schedules import DEFAULT_SCHEDULE, RelaxStage
from foldline.errors import SetupError

if TYPE_CHECKING:
    from biotite.structure import AtomArray

    from foldline.folding.protocol import BackboneSampler, FoldedBackbone
    from foldline.folding.restraints import Restraints
    from foldline.structure.backbone import Floats

DEFAULT_ENGINE = "tmol"
_ROSETTA_FUNCTIONS = {"pyrosetta": "ref2015", "pyrosetta-talaris2014": "talaris2014"}
ENGINES = (DEFAULT_ENGINE, *_ROSETTA_FUNCTIONS)


class Engine(Protocol):
    """Builds side chains, and minimises and scores all-atom models."""

    version: str
    energy_function: str  # the scale of `residue_energies`

    def load_kernels(self) -> None:
        """Compile and load now what the first relax would otherwise wait for."""

    def fold_backbone(
        self, sampler: BackboneSampler, seed: int, model_index: int, polish: bool = False
    ) -> FoldedBackbone:
        """Fold one backbone with the starts, restraints, schedule and ranking energy of `sampler`."""

    def relax_backbone(
        self,
        sequence: str,
        backbone: Floats,
        restraints: Restraints | None,
        seed: int,
        schedule: tuple[RelaxStage, ...] = DEFAULT_SCHEDULE,
    ) -> tuple[AtomArray, float]:
        """Return all heavy atoms of the (L, 4, 3) `backbone`, and their unrestrained energy on the engine's scale.

        Without restraints, residues may be absent (NaN). The others keep their positions, and breaks stay open.
        """

    def compute_residue_energies(self, sequence: str, backbone: Floats, seed: int) -> Floats:
        """Add side chains and return the (L,) residue energies. A pair's energy is split evenly."""


def is_installed(name: str) -> bool:
    """Return whether the package behind the engine `name` is installed."""
    return find_spec("pyrosetta" if name in _ROSETTA_FUNCTIONS else name) is not None


def check_engine(name: str) -> None:
    """Raise SetupError for an engine that cannot run, without the cost of loading it."""
    if name not in ENGINES:
        raise SetupError(f"there is no engine named {name!r}; choose from {', '.join(ENGINES)}")
    if is_installed(name):
        return
    if name == DEFAULT_ENGINE:
        raise SetupError("tmol is not installed; install foldline[all]")
    raise SetupError(
        "PyRosetta is not installed; with its licence, `pip install` the wheel from www.pyrosetta.org beside Foldline "
        f"(on a server, build the image with it), or choose the engine {DEFAULT_ENGINE}"
    )


def load_engine(name: str) -> Engine:
    """Import and create the engine `name`."""
    check_engine(name)
    if name in _ROSETTA_FUNCTIONS:
        from foldline.allatom.pyrosetta_engine import PyRosettaEngine

        return PyRosettaEngine(_ROSETTA_FUNCTIONS[name])
    from foldline.allatom.tmol_engine import TmolEngine

    return TmolEngine()
