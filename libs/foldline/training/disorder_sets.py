"""Proteins with disorder labels: three lines a record, the last of 1 (disordered), 0 and - (unknown)."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.errors import InputError

_VALIDATION_MODULUS = 6


@dataclass(frozen=True)
class LabelledProtein:
    """A sequence with experimental disorder labels."""

    id: str
    sequence: str
    labels: NDArray[np.float32]  # (L,); NaN where unknown

    @property
    def is_validation(self) -> bool:
        """Return whether the protein is held out. A protein that is in two sets gets the same split in both."""
        return zlib.crc32(self.sequence[:20].encode()) % _VALIDATION_MODULUS == 0


def read_labelled_proteins(directory: Path, name: str) -> list[LabelledProtein]:
    """Read `name`.fasta in `directory`."""
    if not (path := directory / f"{name}.fasta").is_file():
        raise InputError(f"{path}: no such file")
    lines = path.read_text().splitlines()
    return [
        LabelledProtein(header[1:], sequence, np.array([np.nan if mark == "-" else mark for mark in marks], np.float32))
        for header, sequence, marks in zip(lines[::3], lines[1::3], lines[2::3], strict=True)
    ]
