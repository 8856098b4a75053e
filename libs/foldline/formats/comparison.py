"""Scoring the chains of structure files against a native."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from foldline.errors import InputError
from foldline.formats.pairing import PairingMethod, check_chain_length, check_pairing_method, pair_residues
from foldline.formats.text import prefix_errors, read_text
from foldline.formats.traces import ChainSelectionError, Trace, parse_traces, select_chain
from foldline.structure.compare import Comparison, compare_coordinates


@dataclass(frozen=True)
class ChainComparison:
    """The scores of a model, and how its residues were paired with the native's."""

    scores: Comparison
    pairing: str  # "sequence", "position", "number" or "structure"
    sequence_identity: float  # from 0 to 1, over the paired residues


def compare_traces(model: Trace, native: Trace, pairing_method: PairingMethod = "auto") -> ChainComparison:
    """Pair the residues of `model` with those of `native`, and score the model."""
    pairing = pair_residues(model, native, pairing_method)
    scores = compare_coordinates(pairing.arrange_coordinates(model, native), native.coordinates)
    return ChainComparison(scores, pairing.method, pairing.sequence_identity)


def compare_files(
    model_paths: Sequence[Path], native_path: Path, chain: str | None = None, pairing_method: PairingMethod = "auto"
) -> list[dict[str, Any]]:
    """Return one table row per model: `model`, the fields of Comparison, `pairing`, `sequence_identity` and `error`.

    A rejected model has its `error`, and None elsewhere. `chain` must be in the model or the native; the other may have
    a single chain of any ID.
    """
    check_pairing_method(pairing_method)
    with prefix_errors(native_path):
        native_traces = parse_traces(read_text(native_path))
        check_chain_length(native := select_chain(native_traces, chain, allow_single_chain=True))
    try:
        native_has_chain = select_chain(native_traces, chain) is native
    except ChainSelectionError:
        native_has_chain = False
    columns = ["model", *(field.name for field in fields(Comparison)), "pairing", "sequence_identity", "error"]
    rows = []
    for path in model_paths:
        row: dict[str, Any] = dict.fromkeys(columns) | {"model": str(path)}
        try:
            model = select_chain(parse_traces(read_text(path)), chain, allow_single_chain=native_has_chain)
            comparison = compare_traces(model, native, pairing_method)
        except InputError as error:
            row["error"] = str(error)
        else:
            values = asdict(comparison.scores) | {"sequence_identity": comparison.sequence_identity}
            row |= {name: round(value, 4) for name, value in values.items()} | {"pairing": comparison.pairing}
        rows.append(row)
    return rows
