"""The sequences of a PDB or mmCIF file, as targets."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from foldline.core.sequence import standardize_sequence
from foldline.errors import InputError
from foldline.formats.fasta_syntax import SequenceRecord
from foldline.formats.placement import map_to_sequence
from foldline.formats.residue_names import get_parent_letters
from foldline.formats.structures import parse_declared_sequences
from foldline.formats.traces import Trace, parse_traces, select_chain
from foldline.structure.rebuild import find_chain_breaks


def iter_structure_records(text: str, file_name: str, chain: str | None = None) -> Iterator[SequenceRecord]:
    """Yield a record for the selected `chain`, or else for each distinct protein chain of the first model."""
    traces, declared_sequences = parse_traces(text), parse_declared_sequences(text)
    has_several_chains = len(traces) > 1
    if chain or not has_several_chains:
        selected = select_chain(traces, chain)
        traces = {key: trace for key, trace in traces.items() if trace is selected}
    seen_sequences = set[str]()
    for key, trace in traces.items():
        name = f"{file_name}_{key}" if has_several_chains else file_name
        residue_names = declared_sequences.get(trace.residues[0].subchain or trace.chain, [])
        try:
            sequence, notes = _resolve_sequence(trace, residue_names)
        except InputError as error:
            yield SequenceRecord(name=name, error=str(error))
            continue
        if has_several_chains:
            notes.append(f"Chain {key} is predicted alone, without the other chains of the structure.")
        if sequence not in seen_sequences:
            yield SequenceRecord(name=name, sequence=sequence, notes=(*notes, *trace.modification_notes))
        seen_sequences.add(sequence)


def _resolve_sequence(trace: Trace, declared_names: list[str]) -> tuple[str, list[str]]:
    """Return the declared sequence if the atoms fit it, and otherwise the sequence of the atoms; and notes."""
    parents = (get_parent_letters(name) for name in declared_names)
    sequence = "".join(letters or "X" for letters in parents if letters is not None)
    with suppress(InputError):
        map_to_sequence(trace, standardize_sequence(sequence))
        missing_count = len(sequence) - len(trace.sequence)
        note = f"The target is the structure's full sequence, including {missing_count} residues without coordinates."
        return sequence, [note] if missing_count else []
    notes = []
    for index in np.flatnonzero(find_chain_breaks(trace.coordinates)).tolist():
        boundary = f"between residues {trace.format_label(index - 1)} and {trace.format_label(index)}"
        if trace.labels[index][0] - trace.labels[index - 1][0] > 1:
            raise InputError(
                f"the structure lacks the residues {boundary}, and no SEQRES or _entity_poly_seq record has them; "
                "give the full sequence as FASTA"
            )
        notes.append(f"The structure has a chain break {boundary}, where the target's sequence is continuous.")
    return trace.sequence, notes
