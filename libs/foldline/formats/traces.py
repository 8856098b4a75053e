"""The protein chains of a PDB or mmCIF file, and the selection of one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import Self

import gemmi
import numpy as np

from foldline.core.sequence import AMINO_ACIDS, RESIDUE_NAMES, standardize_sequence
from foldline.core.template import MIN_MATCHED_RESIDUES
from foldline.errors import InputError
from foldline.formats.chains import TERMINAL_OXYGEN_NAMES, AminoAcid, ResidueLabel, split_protein_chains
from foldline.formats.residue_names import FORCE_FIELD_LETTERS, STANDARD_LETTERS, classify_component
from foldline.formats.structures import parse_structure
from foldline.formats.text import prefix_errors, read_text
from foldline.structure.backbone import CA, Floats, has_frame

_NO_PROTEIN_ERROR = "no protein CA atoms found; expected a PDB or mmCIF file"
_MAX_COORDINATE = 100_000  # Å; up to this, float32 resolves 0.01 Å
_MAX_LISTED_COUNT = 50
_RENAMED_ATOMS = {("I", "CD"): "CD1", ("M", "SE"): "SD"}


class ChainSelectionError(InputError):
    """A structure has several chains and none was selected, or it lacks the selected one."""


@dataclass(frozen=True)
class Trace:
    """The residues of one protein chain that have a CA atom, in the order of the chain."""

    chain: str  # the file's chain ID, which may be empty or shared with another chain
    labels: list[ResidueLabel]
    sequence: str
    backbone: Floats  # (L, 4, 3) in Å; NaN for an absent atom
    residues: Sequence[gemmi.Residue] = field(default=(), repr=False, compare=False)

    @classmethod
    def from_backbone(cls, sequence: str, backbone: Floats, first_residue_number: int = 1) -> Self:
        """Create chain A from an (L, 4, 3) backbone in Å. Residues whose CA is NaN are omitted."""
        indices = np.flatnonzero(np.isfinite(backbone[:, CA]).all(1)).tolist()
        labels = [(first_residue_number + index, " ") for index in indices]
        return cls("A", labels, "".join(sequence[index] for index in indices), backbone[indices].astype(np.float64))

    @property
    def coordinates(self) -> Floats:
        """The (L, 3) CA coordinates, in Å."""
        return self.backbone[:, CA]

    @cached_property
    def atoms(self) -> list[dict[str, list[float]]]:
        """The coordinates of each residue's atoms, in Å, by their standard names."""
        return [_collect_atoms(letter, residue) for letter, residue in zip(self.sequence, self.residues, strict=True)]

    @property
    def modification_notes(self) -> list[str]:
        """One sentence for each kind of modified residue, which is treated as its parent amino acid."""
        labels_by_template: dict[str, list[str]] = {}
        for index, (letter, residue) in enumerate(
            zip(standardize_sequence(self.sequence), self.residues, strict=False)
        ):
            has_phosphate = any(atom.name == "P" for atom in residue)
            is_standard = residue.name in STANDARD_LETTERS or FORCE_FIELD_LETTERS.get(residue.name) == letter
            if letter != "X" and (has_phosphate or not is_standard):
                parent = RESIDUE_NAMES[AMINO_ACIDS.index(letter)]
                omitted = "phosphate" if has_phosphate else "modification"
                template = f"{residue.name} %s is modelled as {parent}, without its {omitted}."
                labels_by_template.setdefault(template, []).append(self.format_label(index))
        return [template.replace("%s", ", ".join(labels)) for template, labels in labels_by_template.items()]

    def format_label(self, index: int) -> str:
        """Format the number and insertion code of the residue at the zero-based `index`, such as "62A"."""
        number, insertion_code = self.labels[index]
        return f"{number}{insertion_code.strip()}"


def _collect_atoms(letter: str, residue: gemmi.Residue) -> dict[str, list[float]]:
    atoms: dict[str, list[float]] = {}
    for atom in residue:
        name = TERMINAL_OXYGEN_NAMES.get(name := atom.name) or _RENAMED_ATOMS.get((letter, name), name)
        atoms.setdefault(name, atom.pos.tolist())
    return atoms


def _create_trace(chain_id: str, residues: list[AminoAcid]) -> Trace:
    return Trace(
        chain_id,
        [residue.label for residue in residues],
        "".join(residue.letter for residue in residues),
        np.array([residue.backbone for residue in residues]),
        [residue.source for residue in residues],
    )


def _get_identifiers(trace: Trace) -> tuple[str, str, str]:
    """Return the chain ID, the segment ID and the label_asym_id, any of which may be empty."""
    return trace.chain.strip(), trace.residues[0].segment, trace.residues[0].subchain


def _extract_traces(model: Iterable[gemmi.Chain]) -> dict[str, Trace]:
    """Key each chain by its first identifier that no other chain has, or else by its position from 1."""
    traces = [_create_trace(chain.name, residues) for chain in model for residues in split_protein_chains(chain)]
    if len(traces) == 1:
        return {traces[0].chain: traces[0]}
    identifiers = list(map(_get_identifiers, traces))
    counts = [Counter(column) for column in zip(*identifiers, strict=True)]
    reserved_keys, traces_by_key = {trace.chain for trace in traces}, dict[str, Trace]()
    for number, (trace, own_identifiers) in enumerate(zip(traces, identifiers, strict=True), 1):
        candidates = [
            identifier
            for kind, identifier in enumerate(own_identifiers)
            if identifier and counts[kind][identifier] == 1 and (kind == 0 or identifier not in reserved_keys)
        ]
        candidates.append(f"#{number}" if str(number) in reserved_keys | traces_by_key.keys() else str(number))
        traces_by_key[next(key for key in candidates if key not in traces_by_key)] = trace
    return traces_by_key


def parse_traces(text: str) -> dict[str, Trace]:
    """Return the protein chains of the first model, if any, by the identifier that selects each."""
    return _extract_traces(next(iter(parse_structure(text, 1)), ()))


def select_chain(traces: dict[str, Trace], chain: str | None, allow_single_chain: bool = False) -> Trace:
    """Return the validated chain that `chain` identifies, or the only one if `chain` is None.

    `chain` is a chain ID, a segment ID, a label_asym_id or a position from 1, in that order of precedence. If no
    chain has an ID, A is the first and B the second. A single chain without an ID matches any value, and with
    `allow_single_chain` every single chain does.
    """
    if not traces:
        raise InputError(_NO_PROTEIN_ERROR)
    candidates = list(traces.values())
    if chain in traces:
        candidates = [traces[chain]]
    elif chain and (len(traces) > 1 or (candidates[0].chain.strip() and not allow_single_chain)):
        matches = ([trace for trace in candidates if _get_identifiers(trace)[kind] == chain] for kind in range(3))
        has_chain_ids = any(trace.chain.strip() for trace in candidates)
        position = (
            chain if has_chain_ids or chain not in set(ascii_uppercase) else str(ascii_uppercase.index(chain) + 1)
        )
        by_position = [trace for number, trace in enumerate(candidates, 1) if str(number) == position]
        if not (candidates := next(filter(None, matches), by_position)):
            raise ChainSelectionError(f"has no chain {chain[:40]!r}; its protein chains are {_list_chains(traces)}")
    if len(candidates) > 1:
        raise ChainSelectionError(f"has the chains {_list_chains(traces)}; choose one with the chain option")
    _validate_backbone(candidates[0])
    return candidates[0]


def _list_chains(traces: dict[str, Trace]) -> str:
    """List the keys, with the residue range of each chain that its chain ID does not identify."""
    return ", ".join(
        key if key == trace.chain else f"{key} (residues {trace.format_label(0)}-{trace.format_label(-1)})"
        for key, trace in list(traces.items())[:_MAX_LISTED_COUNT]
    )


def _validate_backbone(trace: Trace) -> None:
    if repeated_labels := [label for label, count in Counter(trace.labels).items() if count > 1]:
        label = trace.format_label(trace.labels.index(repeated_labels[0]))
        raise InputError(f"residue numbers repeat within a chain, from {label}; renumber the chain")
    _validate_coordinates(trace.coordinates)
    _validate_coordinates(trace.backbone[~np.isnan(trace.backbone)])


def _validate_coordinates(coordinates: Floats) -> None:
    if not (np.abs(coordinates) <= _MAX_COORDINATE).all():
        raise InputError(f"has coordinates that are not finite, or beyond {_MAX_COORDINATE:,} Å")


def _validate_all_atoms(trace: Trace) -> Trace:
    _validate_coordinates(np.array([position for atoms in trace.atoms for position in atoms.values()]))
    return trace


def parse_template_chains(text: str) -> dict[str, Trace]:
    """Return the chains that have N, CA and C in at least MIN_MATCHED residues. There must be one."""
    traces = parse_traces(text)
    usable_traces = {
        key: trace for key, trace in traces.items() if has_frame(trace.backbone).sum() >= MIN_MATCHED_RESIDUES
    }
    if not usable_traces:
        raise InputError(
            f"no chain has {MIN_MATCHED_RESIDUES} residues with N, CA and C" if traces else _NO_PROTEIN_ERROR
        )
    for trace in usable_traces.values():
        _validate_backbone(trace)
    return usable_traces


def parse_trace(text: str, chain: str | None = None) -> Trace:
    """Return one chain of the first model, with all its atoms validated. `select_chain` describes `chain`."""
    return _validate_all_atoms(select_chain(parse_traces(text), chain))


def read_trace(path: Path, chain: str | None = None) -> Trace:
    """Read one chain of the first model at `path`. Only its backbone is validated."""
    with prefix_errors(path):
        return select_chain(parse_traces(read_text(path)), chain, allow_single_chain=True)


def parse_models(text: str, chain: str | None = None, max_model_count: int | None = None) -> list[Trace]:
    """Return one chain of every model, as `parse_trace` does for the first."""
    structure = parse_structure(text, max_model_count and max_model_count + 1)
    check_model_count(len(structure), max_model_count)
    models = list(structure) or [gemmi.Model(1)]
    return [_validate_all_atoms(select_chain(_extract_traces(model), chain)) for model in models]


def check_model_count(model_count: int, max_model_count: int | None) -> None:
    """Require at most `max_model_count` models, unless it is None."""
    if max_model_count and model_count > max_model_count:
        raise InputError(f"the structures exceed the limit of {max_model_count:,} models")


def describe_omitted_content(text: str, chain: str | None) -> list[str]:
    """Describe, in sentences, what `parse_trace` omits from `text`, including the modifications of residues."""
    structure = parse_structure(text)
    traces = _extract_traces(next(iter(structure), ()))
    selected = select_chain(traces, chain)
    counts = Counter(residue.name for gemmi_chain in structure[0] for residue in gemmi_chain)
    counts -= Counter(residue.name for trace in traces.values() for residue in trace.residues)
    # The later of two alternate residues at one position is counted with the alternate locations.
    positions = {
        (trace.chain, str(residue.seqid)): residue.name for trace in traces.values() for residue in trace.residues
    }
    counts -= Counter(
        residue.name
        for gemmi_chain in structure[0]
        for residue in gemmi_chain
        if positions.get((gemmi_chain.name, str(residue.seqid)), residue.name) != residue.name
        and residue[0].has_altloc()
    )
    names_by_class: dict[str, list[str]] = {}
    for name in counts:
        names_by_class.setdefault(classify_component(name), []).append(name)
    parts = [_format_count(sum(counts[name] for name in names_by_class.pop("water", [])), "water molecule")]
    for component_class, names in sorted(names_by_class.items(), reverse=True):
        parts.append(f"the {component_class} {', '.join(f'{name} ({counts[name]})' for name in names)}")
    if other_chains := [key for key, trace in traces.items() if trace is not selected]:
        parts.append(f"the protein chain{'s' * (len(other_chains) > 1)} {', '.join(other_chains)}")
    parts.append(_format_count(len(structure) - 1, "further model"))
    if alternate_count := sum(any(atom.has_altloc() for atom in residue) for residue in selected.residues):
        parts.append(f"the alternate locations of {_format_count(alternate_count, 'residue')}")
    return [*(f"Left out: {part}." for part in parts if part), *selected.modification_notes]


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count > 1)}" if count else ""
