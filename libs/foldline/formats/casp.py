"""Writing CASP's files: models (TS), distances (RR) and estimates of accuracy (QA). CAMEO takes TS too."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldline.core.bins import AXES, CONTACT_BINS
from foldline.errors import InputError
from foldline.formats.confidence_scales import ConfidenceScale
from foldline.structure.backbone import Floats

MAX_MODELS, MAX_PAIRS = 5, 50_000
_MAX_PARENT_COUNT = 5
_MIN_SEPARATION = 6  # closer neighbours are not assessed
_RR_EDGES = np.arange(4, 21, 2)  # Å
_PDB_ENTRY = re.compile(r"([1-9][A-Za-z0-9]{3})(?:_([A-Za-z0-9]{1,4}))?")
_LINE_LENGTH = 80


def sanitize_word(text: str) -> str:
    """Replace the characters of `text` that are unsafe in a CASP record or an e-mail header with underscores."""
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", text)


@dataclass(frozen=True, kw_only=True)
class CaspHeader:
    """The records that precede the models of a CASP file."""

    target: str
    author: str = "Foldline"  # CASP requires the group's registration code
    remarks: Sequence[str] = ()

    def format_lines(self, kind: str, method: str) -> list[str]:
        """Format the header for the category `kind`, such as "TS"."""
        ascii_remarks = (re.sub("[^ -~]", "?", " ".join(remark.split())) for remark in self.remarks)
        return [
            f"PFRMAT {kind}",
            f"TARGET {sanitize_word(self.target) or 'target'}",
            f"AUTHOR {sanitize_word(self.author)}",
            *(
                f"REMARK {line}"
                for remark in ascii_remarks
                for line in textwrap.wrap(remark, _LINE_LENGTH - len("REMARK "))
            ),
            f"METHOD Foldline: {method}",
        ]


def _join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def list_parent_entries(result: Mapping[str, Any]) -> list[str]:
    """Return the PDB entries among the templates in a result.json, in order of their total weight."""
    weights: dict[str, float] = {}
    for region in result.get("template_regions", ()):
        for name, fraction in region["shares"].items():
            if entry := _PDB_ENTRY.fullmatch(name):
                parent = entry[1].lower() + name[4:]
                weights[parent] = weights.get(parent, 0) + fraction * (region["last"] - region["first"] + 1)
    return sorted(weights, key=lambda parent: -weights[parent])[:_MAX_PARENT_COUNT]


def write_ts(
    header: CaspHeader,
    models: Sequence[str],
    scale: ConfidenceScale = ConfidenceScale.plddt,
    parents: Sequence[str] = (),
) -> str:
    """Format the first five `models`, which are PDB texts with pLDDT as B-factor, as a TS file."""
    lines = header.format_lines("TS", "folding from predicted inter-residue geometry")
    lines.append(f"METHOD The B-factor is {scale.meaning}")
    for number, model in enumerate(models[:MAX_MODELS], 1):
        atoms = [line.ljust(_LINE_LENGTH) for line in model.splitlines() if line.startswith("ATOM")]
        if not atoms:
            raise InputError(f"model {number} has no atoms")
        lines += [f"MODEL {number}", f"PARENT {' '.join(parents) or 'N/A'}"]
        lines += [f"{atom[:54]}  1.00{scale.convert_lddt(float(atom[60:66]) / 100):6.2f}{atom[66:]}" for atom in atoms]
        lines += ["TER", "END"]
    return _join_lines(lines)


def write_rr(
    header: CaspHeader, sequence: str, dist: Floats, distances: bool = False, first_residue_number: int = 1
) -> str:
    """Format the most probable contacts of (L, L, 37) `dist` as an RR file. `distances` adds CASP14's ten bins."""
    first, second = np.triu_indices(len(dist), _MIN_SEPARATION)
    contact = dist[..., CONTACT_BINS].sum(-1, dtype=np.float32)[first, second]
    top_indices = np.argsort(-contact, kind="stable")[:MAX_PAIRS]
    first, second = first[top_indices], second[top_indices]
    pairs, axis = dist[first, second].astype(np.float64), AXES["dist"]
    cumulative = pairs[:, 1:].cumsum(-1)[:, np.rint((_RR_EDGES - axis.lower) / axis.step).astype(int) - 1]
    # Rounded while cumulative, so that the bins as written sum to 1, and the first three to the contact.
    cumulative = np.minimum(cumulative, 1).round(3)
    first, second = first + first_residue_number, second + first_residue_number
    rows = zip(
        first, second, cumulative[:, _RR_EDGES == 8].ravel(), np.diff(cumulative, prepend=0, append=1), strict=True
    )
    lines = header.format_lines("RR", "predicted CB distances")
    if distances:
        lines += ["RMODE 2", "MODEL 1"]
        lines += [f"{i} {j} {p:.3f} {' '.join(f'{fraction:.3f}' for fraction in bins)}" for i, j, p, bins in rows]
    else:
        lines += ["MODEL 1", *textwrap.wrap(sequence, 50), *(f"{i} {j} 0 8 {p:.3f}" for i, j, p, _ in rows)]
    return _join_lines([*lines, "END"])


@dataclass(frozen=True)
class Assessment:
    """Predicted lDDT, from 0 to 1."""

    model: str
    lddt: float
    per_residue: Mapping[int, float]  # by position in the target, from 1


def write_qa(header: CaspHeader, assessments: Sequence[Assessment], length: int | None = None, stage: int = 1) -> str:
    """Format a QA file. With the target's `length`, it has each residue's error in Å, or X for a missing assessment."""
    lines = [*header.format_lines("QA", "predicted CA-lDDT"), f"MODEL {stage}", f"QMODE {2 if length else 1}"]
    names = set()
    for assessment in assessments:
        if (name := sanitize_word(assessment.model)) in names:
            raise InputError(f"two models are named {name}; a QA file identifies models by name")
        names.add(name)
        if not all(0 <= value <= 1 for value in (assessment.lddt, *assessment.per_residue.values())):
            raise InputError(f"{name} has a score that is not from 0 to 1")
        positions = range(1, (length or 0) + 1)
        if length and (invalid_positions := assessment.per_residue.keys() - positions):
            raise InputError(
                f"{name} has a residue {min(invalid_positions)}; number the models as the target, 1 to {length}"
            )
        errors = (
            f"{ConfidenceScale.error.convert_lddt(assessment.per_residue[n]):.2f}"
            if n in assessment.per_residue
            else "X"
            for n in positions
        )
        row = " ".join([name, f"{assessment.lddt:.4f}", *errors])
        lines += textwrap.wrap(row, max(_LINE_LENGTH, len(name) + 7), break_on_hyphens=False)
    return _join_lines([*lines, "END"])
