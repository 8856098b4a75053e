"""Typed structure violations and warnings. Programs test `kind`; people read `message`."""

from dataclasses import dataclass
from typing import Literal

# "other" is the kind of a value read from a result that stored only its message.
type ViolationKind = Literal[
    "chain_break", "knot", "mirrored_backbone", "mirrored_packing", "peptide_bond", "d_residue", "clash", "other"
]
type NoticeKind = Literal[
    "input",
    "replaced_residue",
    "alignment",
    "template",
    "restraints",
    "signal_peptide",
    "transmembrane",
    "low_confidence",
    "violation",
    "other",
]


@dataclass(frozen=True)
class Violation:
    """A defect of a structure that makes it wrong whatever its confidence."""

    kind: ViolationKind
    message: str  # a clause, such as "the chain is knotted"


@dataclass(frozen=True)
class Notice:
    """A warning about a job's input or result."""

    kind: NoticeKind
    message: str  # a full sentence
