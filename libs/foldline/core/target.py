"""The protein to predict: its chains, its residue numbering and its origin."""

from copy import replace
from dataclasses import KW_ONLY, dataclass
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from foldline.errors import InputError

CHAIN_SEPARATOR = ":"
NONSTANDARD_RESIDUE_NAMES = {
    "X": "unknown",
    "B": "D or N",
    "Z": "E or Q",
    "J": "I or L",
    "U": "selenocysteine",
    "O": "pyrrolysine",
}


@dataclass(frozen=True)
class TargetChain:
    """One chain of a target."""

    chain_id: str
    sequence: str
    first_residue_number: int = 1


@dataclass(frozen=True)
class ReplacedResidue:
    """A nonstandard residue that is modelled as a standard amino acid."""

    residue_number: int
    original: str  # one-letter codes
    replacement: str
    chain_id: str = "A"

    @property
    def name(self) -> str:
        """The original residue in words, such as "selenocysteine"."""
        return NONSTANDARD_RESIDUE_NAMES[self.original]


@dataclass(frozen=True)
class Target:
    """A named protein of one or more chains. `sequence` joins the chains with ":"."""

    name: str
    sequence: str
    notes: tuple[str, ...] = ()  # how the input was interpreted, apart from `replaced_residues`
    _: KW_ONLY
    header: str = ""  # the full FASTA header, without ">"
    source_file: str = ""
    first_residue_number: int = 1  # of the first chain; the other chains start at 1
    replaced_residues: tuple[ReplacedResidue, ...] = ()

    @property
    def chains(self) -> tuple[TargetChain, ...]:
        """The chains, named A, B and so on."""
        return tuple(
            TargetChain(chain_id, sequence, self.first_residue_number if chain_id == "A" else 1)
            for chain_id, sequence in zip(ascii_uppercase, self.sequence.split(CHAIN_SEPARATOR), strict=False)
        )

    @property
    def chain_index(self) -> NDArray[np.int64]:
        """The (L,) zero-based index of each residue's chain."""
        return np.repeat(np.arange(len(self.chains)), [len(chain.sequence) for chain in self.chains])

    @property
    def residue_index(self) -> NDArray[np.int64]:
        """The (L,) number of each residue within its chain, as the output files give it."""
        return np.concatenate([np.arange(len(chain.sequence)) + chain.first_residue_number for chain in self.chains])

    def select_residues(self, first: int, last: int) -> Target:
        """Return the residues numbered `first` to `last` inclusive of a single chain, with their numbering kept."""
        offset = self.first_residue_number
        if not offset <= first <= last < offset + len(self.sequence):
            raise InputError(f"residues: {first}-{last} is not a range within {offset}-{self.residue_index[-1]}")
        return replace(
            self,
            sequence=self.sequence[first - offset : last - offset + 1],
            first_residue_number=first,
            replaced_residues=tuple(item for item in self.replaced_residues if first <= item.residue_number <= last),
        )

    def describe_replacements(self) -> list[str]:
        """Return one sentence for each kind of replaced residue."""
        numbers: dict[str, list[str]] = {}
        for item in self.replaced_residues:
            template = f"{item.original} ({item.name}) at {{}} is modelled as {item.replacement}."
            numbers.setdefault(template, []).append(str(item.residue_number))
        return [
            template.format(f"position{'s' * (len(values) > 1)} {', '.join(values)}")
            for template, values in numbers.items()
        ]
