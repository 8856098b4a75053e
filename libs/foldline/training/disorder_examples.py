"""Training examples for the disorder networks, and the file that stores them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldline.core.files import write_atomically
from foldline.structure.backbone import Floats

# Columns of `Example.targets`. The first OUTPUT_COUNT are outputs of the network on ESM-2. TRANSMEMBRANE only marks
# the residues of transmembrane helices.
DISORDER, LOW_PLDDT, EXPOSURE, CHEMICAL_SHIFT, MISSING_DENSITY, TRANSMEMBRANE = range(6)
OUTPUT_COUNT, COLUMN_COUNT = 5, 6
HELIX_MARGIN = 3  # residues that are ordered on each side of a marked helix, which is only its hydrophobic core
_QUANTIZATION_LEVELS, _UNKNOWN_CODE = 100, 255


@dataclass(frozen=True)
class Example:
    """A sequence with per-residue targets."""

    id: str
    source: str
    split: str  # train, validation or test
    sequence: str
    targets: Floats  # (L, COLUMN_COUNT), from 0 to 1; NaN where unknown


def create_example(name: str, source: str, split: str, sequence: str, columns: dict[int, Floats]) -> Example:
    """Return an example whose targets are `columns`, each of shape (L,), and NaN in all other columns."""
    targets = np.full((len(sequence), COLUMN_COUNT), np.nan, np.float16)
    for index, values in columns.items():
        targets[:, index] = values
    return Example(name, source, split, sequence, targets)


def select_examples(examples: Sequence[Example], split: str, *sources: str) -> list[Example]:
    """Return the examples of `split` that come from one of `sources`."""
    return [example for example in examples if example.split == split and example.source in sources]


def save_examples(examples: Sequence[Example], path: Path) -> None:
    """Write `examples` to a compressed NumPy archive, with targets rounded to 0.01."""
    targets = np.concatenate([example.targets for example in examples]).T * _QUANTIZATION_LEVELS
    lines = "\n".join("\t".join([example.id, example.source, example.split, example.sequence]) for example in examples)
    codes = np.nan_to_num(targets.round(), nan=_UNKNOWN_CODE).astype(np.uint8, order="C")
    np.savez_compressed(buffer := io.BytesIO(), records=np.frombuffer(lines.encode(), np.uint8), targets=codes)
    write_atomically(path, buffer.getvalue())


def load_examples(path: Path) -> list[Example]:
    """Read the examples that `save_examples` wrote."""
    values = np.append(np.arange(_UNKNOWN_CODE) / _QUANTIZATION_LEVELS, np.nan).astype(np.float16)
    with np.load(path) as arrays:
        records = [line.split("\t") for line in arrays["records"].tobytes().decode().splitlines()]
        targets = values[arrays["targets"]].T
    parts = np.split(targets, np.cumsum([len(record[-1]) for record in records[:-1]], dtype=int))
    return [
        Example(name, source, split, sequence, part)
        for (name, source, split, sequence), part in zip(records, parts, strict=True)
    ]
