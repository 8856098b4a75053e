"""PDB and mmCIF text as gemmi structures. gemmi accepts malformed PDB lines, so they are validated here first."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import gemmi
import numpy as np

from foldline.errors import InputError
from foldline.formats.residue_names import FORCE_FIELD_LETTERS, STANDARD_LETTERS
from foldline.formats.text import iter_lines, normalize_text

# The `flag` of a residue that follows a TER or END record.
AFTER_TERMINATOR = "T"

_STANDARD_ATOM = re.compile(r"[ -~]{30}(?:(?: {3}[\d-]| {2}[\d-]\d| [\d-]\d\d|[\d-]\d{3})\.\d{3}){3}", re.ASCII)
_NUMBER = re.compile(r" *[-+]?(\d*\.?\d+|nan|inf)", re.ASCII | re.IGNORECASE)
_ATOM_RECORD = re.compile(r"(?:ATOM[ \t\d]|HETATM).{20,}\d\.\d")
_PREFIXED_ATOM = re.compile(r"(?!REMARK|USER|#).{1,20}(?:ATOM  |HETATM).{24}(?:[ \d-]{4}\.\d{3}){3}", re.ASCII)
_COORDINATES_END = 54  # the later columns have program-specific content
_SEGMENT_ID = re.compile(r"\w+", re.ASCII)
_TWO_LETTER_CHAIN = re.compile(r"\nATOM.{13}(?:ALA|GLY|LEU)\S")
_CIF_MARKER = "_atom_site.Cartn_x"
# gemmi finds no atoms without these columns, whose values Foldline does not need.
_DEFAULT_COLUMNS = {"id": "0", "type_symbol": "X", "label_alt_id": ".", "label_asym_id": "A"}


@dataclass
class _PdbModel:
    """One model's lines for gemmi.

    gemmi merges residues of equal chain, number, name and segment. The segment column therefore holds an index into
    `segments`, which separates chains that repeat their numbering and records what gemmi would discard.
    """

    lines: list[str] = field(default_factory=list)
    segments: list[tuple[str, bool]] = field(default_factory=list)  # the segment ID; whether a terminator precedes
    has_pending_terminator: bool = False
    _segment_codes: dict[str, str] = field(default_factory=dict)  # by chain, number and insertion code
    _alpha_carbons: set[str] = field(default_factory=set)
    _current_residue: str = ""
    _current_start: int = 0
    _current_segment: tuple[str, bool] = ("", False)

    def add_atom(self, line: str, segment_id: str) -> None:
        if (residue := line[20:27]) != self._current_residue:
            self._current_residue, self._current_start = residue, len(self.lines)
            self._current_segment = segment_id, self.has_pending_terminator
            if residue not in self._segment_codes:
                self._register_segment(residue)
        self.has_pending_terminator = False
        if line[12:17] in (" CA  ", "CA   "):
            if residue in self._alpha_carbons:
                self._restart_numbering(residue)
            self._alpha_carbons.add(residue)
        self.lines.append(f"{line:72}{self._segment_codes[residue]}")

    def _register_segment(self, residue: str, force: bool = False) -> None:
        if force or self.segments[-1:] != [self._current_segment]:
            self.segments.append(self._current_segment)
        self._segment_codes[residue] = np.base_repr(len(self.segments) - 1, 36)

    def _restart_numbering(self, residue: str) -> None:
        self._segment_codes, self._alpha_carbons = {}, set()
        self._register_segment(residue, force=True)
        start, code = self._current_start, self._segment_codes[residue]
        self.lines[start:] = [line if line == "TER" else line[:72] + code for line in self.lines[start:]]

    def to_gemmi(self) -> gemmi.Model:
        if len(self.segments) > 36**4:
            raise InputError(f"the model exceeds the limit of {36**4:,} segments")
        model = gemmi.read_pdb_string("\n".join([*(f"{line:76}" for line in self.lines), ""]))[0]
        for chain in model:
            for residue in chain:
                residue.segment, is_after_terminator = self.segments[int(residue.segment, 36)]
                residue.subchain = ""
                if is_after_terminator:
                    residue.flag = AFTER_TERMINATOR
        return model


def has_atom_records(text: str) -> bool:
    """Return whether `text` has PDB atom records or an mmCIF atom table."""
    return _CIF_MARKER in text or bool(_ATOM_RECORD.search(text))


@contextmanager
def _convert_parser_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError, IndexError) as error:
        reason = " ".join(re.sub(r"^\w+:(\d+)\S*", r"line \1:", str(error)).split())
        raise InputError(f"not a readable PDB or mmCIF file ({reason[:200]})") from error


def parse_structure(text: str, max_model_count: int | None = None) -> gemmi.Structure:
    """Parse PDB or mmCIF `text`. The result may be empty, and may lack the models after `max_model_count`."""
    with _convert_parser_errors():
        structure = _parse_mmcif(text) if _CIF_MARKER in text else _parse_pdb(text, max_model_count)
    structure.merge_chain_parts()
    return structure


def parse_declared_sequences(text: str) -> dict[str, list[str]]:
    """Return the residue names in SEQRES or _entity_poly_seq, by chain ID (label_asym_id for mmCIF)."""
    with _convert_parser_errors():
        if _CIF_MARKER in text:
            entities = [(name, entity) for entity in _parse_mmcif(text).entities for name in entity.subchains]
        else:
            lines = [line for line in map(str.lstrip, iter_lines(text)) if line[:6] == "SEQRES" and line.isascii()]
            entities = [(entity.name, entity) for entity in gemmi.read_pdb_string("\n".join([*lines, ""])).entities]
        return {name: list(map(gemmi.Entity.first_mon, entity.full_sequence)) for name, entity in entities}


def _parse_mmcif(text: str) -> gemmi.Structure:
    text = normalize_text(text)
    document = gemmi.cif.read_string((text if "data_" in text else f"data_x {text}").encode("ascii", "replace"))
    blocks = [block for block in document if block.find_values(_CIF_MARKER)]
    if len(blocks) > 1:
        raise InputError("the file has several mmCIF structures; give each its own file")
    if not blocks:
        return gemmi.Structure()
    if loop := blocks[0].find_values(_CIF_MARKER).get_loop():
        for column, value in _DEFAULT_COLUMNS.items():
            if not blocks[0].find_values(tag := f"_atom_site.{column}"):
                loop.add_columns([tag], value)
    return gemmi.make_structure_from_block(blocks[0])


def _parse_pdb(text: str, max_model_count: int | None) -> gemmi.Structure:
    structure = gemmi.Structure()
    for number, pdb_model in enumerate(islice(_iter_pdb_models(text), max_model_count), 1):
        model = pdb_model.to_gemmi()
        model.num = number
        structure.add_model(model)
    return structure


def _iter_pdb_models(text: str) -> Iterator[_PdbModel]:
    model, is_after_end = _PdbModel(), False
    has_long_residue_names = not _TWO_LETTER_CHAIN.search(text)
    is_casp_model = "PFRMAT" in text[:1000]  # there, TER separates segments of one chain
    for number, raw_line in enumerate(iter_lines(text), 1):
        line = raw_line.lstrip()
        if line.startswith("HETATM") or (line.startswith("ATOM") and not line[4:5].isalpha()):
            segment_id = line[72:76].strip()
            line = _validate_atom_line(line, number)
            if has_long_residue_names and line[20] != " ":  # force fields' NMET, HISE and so on
                has_prefix = line[18:21] in STANDARD_LETTERS or line[18:21] in FORCE_FIELD_LETTERS
                name = line[18:21] if has_prefix and line[17:20] not in STANDARD_LETTERS else line[17:20]
                line = f"{line[:17]}{name} {line[21:]}"
            # END is followed by a trajectory's next frame, or by another file that was concatenated to this one.
            if is_after_end and model.lines and line[12:27] == model.lines[0][12:27]:
                yield model
                model = _PdbModel()
            model.add_atom(line, segment_id if segment_id and _SEGMENT_ID.fullmatch(segment_id) else "")
            is_after_end = False
        elif model.lines and line.startswith(("ENDMDL", "MODEL")):
            yield model
            model = _PdbModel()
        elif model.lines and line.startswith(("TER", "END")):
            model.has_pending_terminator = not is_casp_model
            if line.startswith("END"):
                is_after_end = True
            else:
                model.lines.append("TER")
        elif _PREFIXED_ATOM.match(line):
            raise InputError(f"line {number} has text before its atom record: {line[:80]!r}")
    if model.lines:
        yield model


def _validate_atom_line(line: str, line_number: int) -> str:
    """Return columns 1 to 54 of an atom record."""
    if len(line) > 2 * _COORDINATES_END - 1 and _ATOM_RECORD.search(line, _COORDINATES_END):
        raise InputError(f"line {line_number} has two atom records; a line end is missing")
    if _STANDARD_ATOM.match(line):
        return line[:_COORDINATES_END]
    record = line[:_COORDINATES_END].expandtabs()[:_COORDINATES_END]
    has_coordinates = all(_NUMBER.fullmatch(record, start, start + 8) for start in (30, 38, 46))
    if len(record) < _COORDINATES_END or not (record.isascii() and record.isprintable() and has_coordinates):
        raise InputError(
            f"line {line_number} does not have an atom's x, y and z in columns 31 to 54, as the PDB format requires: "
            f"{line[:80]!r}"
        )
    return record
