"""Writing disorder calls."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from foldline.core.target import Target
from foldline.structure.backbone import Floats

_ROSETTA_COLUMNS = "Residue_number\tResidue_type\tPrediction\tOrder_score\tAverage_raw_score\n"


class ResidueCalls(Protocol):
    """The (L,) arrays of a disorder prediction that the writers use."""

    @property
    def scores(self) -> Floats: ...
    @property
    def disordered(self) -> NDArray[np.bool_]: ...
    @property
    def scaled(self) -> Floats: ...
    @property
    def raw(self) -> Floats | None: ...


def escape_cell(text: str) -> str:
    """Escape `text` so that a spreadsheet reads it as one cell, and not as a formula."""
    text = " ".join(text.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def _iter_rows(target: Target, calls: ResidueCalls, *columns: list[float]) -> Iterator[tuple]:
    numbers = range(target.first_residue_number, target.first_residue_number + len(target.sequence))
    return zip(numbers, target.sequence, calls.disordered.tolist(), *columns, strict=True)


def _format_tsv(target: Target, calls: ResidueCalls) -> str:
    name, rows = escape_cell(target.name), _iter_rows(target, calls, calls.scores.tolist())
    return "".join([f"{name}\t{n}\t{letter}\t{score:.3f}\t{'01'[call]}\n" for n, letter, call, score in rows])


def _format_caid(target: Target, calls: ResidueCalls) -> str:
    rows = _iter_rows(target, calls, calls.scaled.tolist())
    lines = [f"{n}\t{letter}\t{score:.3f}\t{'01'[call]}\n" for n, letter, call, score in rows]
    return f">{' '.join(target.name.split())}\n{''.join(lines)}"


def _format_casp(target: Target, calls: ResidueCalls) -> str:
    rows = _iter_rows(target, calls, calls.scaled.tolist())
    lines = [f"{letter} {'OD'[call]} {score:.2f}\n" for _, letter, call, score in rows]
    name = "_".join(target.name.split())
    return f"PFRMAT DR\nTARGET {name}\nAUTHOR Foldline\nMETHOD Foldline\nMODEL 1\n{''.join(lines)}END\n"


def _format_rosetta(target: Target, calls: ResidueCalls) -> str:
    assert calls.raw is not None
    rows = _iter_rows(target, calls, calls.scores.tolist(), calls.raw.tolist())
    lines = [f"{n}\t\t{letter}\t\t{'OD'[call]}\t\t{score:g}\t{raw:g}\n" for n, letter, call, score, raw in rows]
    return _ROSETTA_COLUMNS + "".join(lines)


@dataclass(frozen=True)
class DisorderFileFormat:
    """A file format for disorder predictions."""

    file: str  # the file's name in a job's outputs
    format_record: Callable[[Target, ResidueCalls], str]
    header: str = ""  # once, before all records

    def format_records(self, records: Iterable[tuple[Target, ResidueCalls]]) -> bytes:
        """Format the header and all `records`."""
        return "".join([self.header, *(self.format_record(target, calls) for target, calls in records)]).encode()


FORMATS = {
    "tsv": DisorderFileFormat("disorder.tsv", _format_tsv, "target\tposition\tresidue\tscore\tdisordered\n"),
    "caid": DisorderFileFormat("disorder.caid", _format_caid),
    "casp": DisorderFileFormat("disorder.dr", _format_casp),
    "rosetta": DisorderFileFormat("disorder.out", _format_rosetta),
}
