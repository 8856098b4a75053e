"""The structures that the networks learn from. docs/training.md gives the directory's format."""

import csv
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.core.alignment import Alignment
from foldline.core.sequence import AMINO_ACIDS
from foldline.errors import InputError
from foldline.formats.a3m import parse_a3m
from foldline.formats.text import prefix_errors, read_text
from foldline.formats.traces import read_trace
from foldline.structure.backbone import Floats

_MISSING = -32768
_ANGSTROMS_PER_UNIT = 0.02
_PROFILE_COLUMNS = [sorted(AMINO_ACIDS).index(letter) for letter in AMINO_ACIDS]


@dataclass(frozen=True, kw_only=True)
class CorpusChain:
    """A training structure: one chain, or the two concatenated chains of a dimer."""

    id: str
    split: str
    cluster: str  # 30% identity
    family: str  # clusters joined by any hit
    contacts_per_residue: float  # NaN if not recorded
    sequence: str
    backbone: Floats  # (L, 4, 3) in Å, NaN where unresolved
    profile: NDArray[np.uint8] | None = None  # (L, 20), in proportion to the square roots of frequencies
    plddt: NDArray[np.uint8] | None = None  # (L,) from 0 to 100, of a predicted structure
    positions: NDArray[np.int64] | None = None  # (L,) in the full sequence, if the rows skip unresolved residues
    first_chain_length: int = 0  # of a dimer

    def create_rng(self) -> np.random.Generator:
        """Return a generator seeded by the id, so that results do not depend on the order of work."""
        return np.random.default_rng(zlib.crc32(self.id.encode()))

    def split_sequence(self) -> list[str]:
        """Return the sequence of each chain."""
        return [
            part
            for part in (self.sequence[: self.first_chain_length], self.sequence[self.first_chain_length :])
            if part
        ]

    @property
    def is_reserved(self) -> bool:
        """Whether the second geometry network skips this cluster, so that decoys can be made from it."""
        is_eligible = self.split == "train" and self.plddt is None and not self.first_chain_length
        return is_eligible and self.family == self.cluster and zlib.crc32(self.family.encode()) % 18 == 0


def read_corpus(directory: Path, unbroken: bool = True) -> list[CorpusChain]:
    """Read a corpus of chains or dimers.

    `unbroken` skips single chains whose rows hide a chain break, where row distance is not sequence separation.
    """
    if not (directory / "index.tsv").is_file():
        raise InputError(f"{directory} is not a structure corpus: it has no index.tsv")
    with (directory / "index.tsv").open() as lines:
        rows = {row["id"]: row for row in csv.DictReader(lines, delimiter="\t")}
    chains = []
    for shard in sorted({row["shard"] for row in rows.values()}):
        with np.load(directory / shard) as file:
            arrays = {name: file[name] for name in file if name != "chi"}
        units, backbone = arrays["backbone"], np.full((len(arrays["backbone"]), 4, 3), np.nan, np.float32)
        backbone[:, : units.shape[1]] = np.where(units == _MISSING, np.nan, units * _ANGSTROMS_PER_UNIT)
        profile = arrays["profile"][:, _PROFILE_COLUMNS] if "profile" in arrays else np.zeros((0, 20), np.uint8)
        for name, start, stop in zip(arrays["ids"], arrays["offsets"][:-1], arrays["offsets"][1:], strict=True):
            if not (row := rows.get(name)) or row.get("single_chain_holdout") == "1":
                continue
            numbering, is_dimer = row.get("numbering"), "length_a" in row
            if (
                unbroken
                and not is_dimer
                and row.get("n_chain_breaks", "0") != "0"
                and numbering != "author_with_seqres"
            ):
                continue
            chains.append(
                CorpusChain(
                    id=row["id"],
                    split=row["split"],
                    cluster=row.get("cluster30", row["component30"]),
                    family=row["component30"],
                    contacts_per_residue=float(row.get("contacts_per_residue", "nan")),
                    sequence=arrays["sequence"][start:stop].tobytes().decode(),
                    backbone=backbone[start:stop],
                    profile=profile[start:stop] if profile[start:stop].any() else None,
                    plddt=arrays["plddt"][start:stop] if "plddt" in arrays else None,
                    positions=arrays["residue_number"][start:stop].astype(np.int64)
                    if numbering == "resolved_only"
                    else None,
                    first_chain_length=int(row.get("length_a", 0)),
                )
            )
    return chains


def read_aligned_chains(directory: Path) -> Iterator[tuple[CorpusChain, Alignment]]:
    """Yield the training chains below `directory` that come with an MSA. Unresolved residues are NaN."""
    for path in sorted(directory.rglob("msa.a3m*", recurse_symlinks=True)):
        with prefix_errors(path):
            alignment = parse_a3m(read_text(path))
        trace, name = read_trace(path.with_name("native.pdb.gz")), f"{path.parent.parent.name}-{path.parent.name}"
        backbone = np.full((len(alignment.query), 4, 3), np.nan, np.float32)
        backbone[[number - 1 for number, _ in trace.labels]] = trace.backbone
        labels = {"id": name, "split": "aligned", "cluster": name, "family": name, "sequence": alignment.query}
        yield CorpusChain(**labels, contacts_per_residue=np.nan, backbone=backbone), alignment  # type: ignore[arg-type]


def order_training_chains(chains: list[CorpusChain], max_length: int) -> list[CorpusChain]:
    """Return the training chains, the most informative for their cost first, so that any prefix is a good set.

    The language model's cost grows with length, so short chains lead, with noise enough to let long ones in.
    A second member of a family, or a chain that folds only in a complex, comes later.
    """
    rng = np.random.default_rng(0)
    usable = [chain for chain in chains if chain.split == "train" and len(chain.sequence) <= max_length]
    cost = {
        chain.id: max(len(chain.sequence), 90) * rng.lognormal(0, 0.25) * (2 if chain.contacts_per_residue < 0.3 else 1)
        for chain in usable
    }
    seen: set[str] = set()
    for chain in sorted(usable, key=lambda chain: cost[chain.id]):
        cost[chain.id] *= 2.5 if chain.cluster in seen else 1.4 if f"family {chain.family}" in seen else 1
        seen |= {chain.cluster, f"family {chain.family}"}
    return sorted(usable, key=lambda chain: cost[chain.id])


def select_held_out_chains(
    chains: list[CorpusChain], split: str = "validation", lengths: range = range(50, 201)
) -> list[CorpusChain]:
    """Return one compact chain per family of `split`."""
    by_family = {
        chain.family: chain
        for chain in chains
        if chain.split == split and len(chain.sequence) in lengths and chain.contacts_per_residue >= 0.5
    }
    return list(by_family.values())
