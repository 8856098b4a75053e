"""The CASP targets, and scoring predictions on their domains."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import gemmi
import numpy as np

from foldline.core.bins import CONTACT_BINS
from foldline.core.msa import Msa
from foldline.formats.a3m import parse_a3m
from foldline.formats.fasta import read_targets
from foldline.formats.text import read_text
from foldline.structure.backbone import compute_distances
from foldline.structure.compare import compare_coordinates

_UNSURE_FRAME = {"T0990", "T1021s3", "T1096"}  # as in assess.py


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open() as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def read_msa(path: Path) -> Msa:
    return Msa.from_alignment(parse_a3m(read_text(path)))


@dataclass(frozen=True)
class CaspTarget:
    directory: Path
    domains: list[np.ndarray]  # the rows of their resolved residues

    @property
    def name(self) -> str:
        return self.directory.name

    @cached_property
    def sequence(self) -> str:
        return read_targets(self.directory / "sequence.fasta")[0].sequence

    @property
    def msa(self) -> Path:
        return self.directory / "msa.a3m.xz"

    def read_native_atoms(self, name: str) -> np.ndarray:
        """Return the native's (L, 3) coordinates of this atom, or of CA where a residue has none."""
        positions = np.full((len(self.sequence), 3), np.nan)
        for residue in gemmi.read_structure(str(self.directory / "native.pdb.gz"))[0][0]:
            if atom := residue.find_atom(name, "*") or residue.find_atom("CA", "*"):
                positions[residue.seqid.num - 1] = atom.pos.tolist()
        return positions

    def compute_precisions(self, dist: np.ndarray) -> list[float]:
        """Return each domain's precision of its L likeliest contacts, 24 or more residues apart."""
        contact, is_true, precisions_by_domain = (
            dist[..., CONTACT_BINS].sum(-1, np.float32),
            compute_distances(self.read_native_atoms("CB")) < 8,
            [],
        )
        for rows in self.domains:
            i, j = (rows[index] for index in np.nonzero(rows - rows[:, None] >= 24))
            precisions_by_domain.append(float(is_true[i, j][np.argsort(-contact[i, j])[: len(rows)]].mean()))
        return precisions_by_domain

    def compute_gdt_ts(self, ca: np.ndarray) -> list[float]:
        return [compare_coordinates(ca[rows], self.read_native_atoms("CA")[rows]).gdt_ts for rows in self.domains]


def list_casp_targets(shared: Path, multi_domain: bool = False) -> list[CaspTarget]:
    """Return the short set, or the multi-domain set."""
    casp, targets = shared / "data/casp", []
    domains = read_table(casp / "domains.tsv")
    for row in read_table(casp / "index.tsv"):
        if (
            row["set"].startswith("casp")
            and int(row["length"]) <= (400 if multi_domain else 200)
            and int(row["msa_depth"])
        ):
            domain_rows = [
                _parse_ranges(domain["resolved_ranges"]) for domain in domains if domain["target"] == row["name"]
            ]
            if not multi_domain or (len(domain_rows) > 1 and row["name"] not in _UNSURE_FRAME):
                targets.append(CaspTarget(casp / row["set"] / row["name"], domain_rows))
    return targets


def _parse_ranges(ranges: str) -> np.ndarray:
    spans = [span.split("-") for span in ranges.split(",")]
    return np.concatenate([np.arange(int(span[0]) - 1, int(span[-1])) for span in spans])
