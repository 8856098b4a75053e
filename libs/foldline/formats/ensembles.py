"""Several models of one chain, from files that have one model or many."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path

import numpy as np

from foldline.core.sequence import check_length
from foldline.errors import InputError
from foldline.formats.text import iter_lines, prefix_errors, read_text
from foldline.formats.traces import Trace, check_model_count, parse_models
from foldline.structure.rebuild import find_chain_breaks


@dataclass(frozen=True)
class Ensemble:
    """Named models that share one sequence."""

    names: list[str]
    traces: list[Trace]

    @property
    def sequence(self) -> str:
        """The sequence of the residues that the models have."""
        return self.traces[0].sequence

    @property
    def warnings(self) -> list[str]:
        """Sentences on the chain breaks and the modified residues of the first model."""
        trace = self.traces[0]
        labels = ", ".join(map(trace.format_label, np.flatnonzero(find_chain_breaks(trace.coordinates)).tolist()))
        break_warning = f"The chain breaks before residue {labels}. Positions count only the residues present."
        return [break_warning] * bool(labels) + trace.modification_notes


def parse_ensemble(files: Iterable[tuple[str, str]], chain: str | None, max_model_count: int) -> Ensemble:
    """Parse each file's name and text. The models of a multi-model file are named FILE:NUMBER."""
    ensemble = Ensemble([], [])
    for file_name, text in files:
        with prefix_errors(file_name):
            models = parse_models(text, chain, max_model_count)
        for number, trace in enumerate(models, 1):
            ensemble.names.append(f"{file_name}:{number}" if len(models) > 1 else file_name)
            ensemble.traces.append(trace)
            with prefix_errors(ensemble.names[-1]):
                check_length(len(trace.sequence))
                check_same_sequence(trace.sequence, ensemble.sequence, ensemble.names[0])
        check_model_count(len(ensemble.names), max_model_count)
    return ensemble


def check_same_sequence(sequence: str, expected_sequence: str, expected_name: str) -> None:
    """Require `sequence` to equal `expected_sequence`. The error names `expected_name` and the first difference."""
    if sequence != expected_sequence:
        position = len(commonprefix([sequence, expected_sequence])) + 1
        raise InputError(f"the sequence differs from that of {expected_name}, first at position {position}")


def read_structures(paths: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """Yield the path and text of each structure. A file without atoms is read as a list, with one path per line."""
    for path in paths:
        with prefix_errors(path):
            text = read_text(path)
        if any(keyword in text for keyword in ("ATOM ", "HETATM", "_atom_site")):
            yield path, text
            continue
        with prefix_errors(path):
            lines = list(iter_lines(text))
        for line in map(str.strip, lines):
            if line and not line.startswith("#"):
                with prefix_errors(f"{path}, read as a list since it has no atoms: {line[:100]}"):
                    yield (listed_path := _resolve_listed_path(line.strip('"'), path)), read_text(listed_path)


def _resolve_listed_path(line: str, list_path: Path) -> Path:
    """Resolve a path against the working directory, as Rosetta does, and then against the list's directory."""
    try:
        return next(path for path in (Path(line).expanduser(), list_path.parent / line) if path.exists())
    except StopIteration, OSError, ValueError, RuntimeError:
        raise InputError("no such file") from None
