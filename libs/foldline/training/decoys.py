"""A cache of models of known accuracy and the predictions that they were folded from, with one file per chain."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from biotite.structure import AtomArray
from safetensors.numpy import load_file, save

from foldline.core.files import write_atomically
from foldline.core.geometry import Geometry
from foldline.structure.atoms import make_atoms
from foldline.structure.backbone import Floats
from foldline.training.corpus import CorpusChain


@dataclass(frozen=True)
class FoldingRound:
    """The predictions and the backbones of a first round of folding."""

    predictions: list[Geometry]  # without templates, then with them if there are any
    backbones: Floats  # (models, L, 4, 3), lowest energy first


@dataclass(frozen=True)
class Decoys:
    """The folding rounds and the other models of one chain."""

    rounds: list[FoldingRound]
    others: dict[str, Floats]  # backbones by how they were made; NaN where a residue is absent


class DecoyCache:
    """A directory of decoys, keyed by chain id."""

    def __init__(self, directory: Path) -> None:
        self._backbone_directory, self._relaxed_directory = directory / "decoys", directory / "relaxed"

    def __contains__(self, chain: CorpusChain) -> bool:
        return (self._backbone_directory / chain.id).exists()

    def list_cached_chains(self, chains: list[CorpusChain], split: str, relaxed: bool = False) -> list[CorpusChain]:
        """Return the `chains` of `split` that currently have decoys, or a `relaxed` one."""
        directory = self._relaxed_directory if relaxed else self._backbone_directory
        names = {path.name for path in directory.glob("*")}
        return [chain for chain in chains if chain.id in names and chain.split == split]

    def write_decoys(self, chain: CorpusChain, decoys: Decoys) -> None:
        """Store the `decoys` of `chain` atomically."""
        arrays = {f"other/{kind}": backbone for kind, backbone in decoys.others.items()}
        for round_index, folding_round in enumerate(decoys.rounds):
            arrays[f"backbones/{round_index}"] = folding_round.backbones
            for branch, geometry in enumerate(folding_round.predictions):
                arrays |= {
                    f"geometry/{round_index}/{branch}/{name}": array for name, array in geometry.get_arrays().items()
                }
        write_atomically(
            self._backbone_directory / chain.id, save({key: np.ascontiguousarray(arrays[key]) for key in arrays})
        )

    def read_decoys(self, chain: CorpusChain) -> Decoys:
        """Return the stored decoys of `chain`."""
        arrays, others = load_file(self._backbone_directory / chain.id), {}
        predictions: dict[str, dict[str, dict[str, Floats]]] = defaultdict(lambda: defaultdict(dict))
        for key in sorted(arrays):
            match key.split("/"):
                case ["other", kind]:
                    others[kind] = arrays[key]
                case ["geometry", round_index, branch, name]:
                    predictions[round_index][branch][name] = arrays[key]
        rounds = [
            FoldingRound([Geometry(**branch) for branch in branches.values()], arrays[f"backbones/{round_index}"])
            for round_index, branches in predictions.items()
        ]
        return Decoys(rounds, others)

    def write_relaxed_model(self, chain: CorpusChain, atoms: AtomArray) -> None:
        """Store the all-atom model `atoms` of `chain` atomically."""
        names = atoms.atom_name.astype("S4").view(np.uint32)
        write_atomically(
            self._relaxed_directory / chain.id, save({"residues": atoms.res_id - 1, "names": names, "xyz": atoms.coord})
        )

    def read_relaxed_model(self, chain: CorpusChain) -> AtomArray:
        """Return the stored all-atom model of `chain`."""
        arrays = load_file(self._relaxed_directory / chain.id)
        return make_atoms(chain.sequence, arrays["residues"], arrays["names"].view("S4").astype(str), arrays["xyz"])
