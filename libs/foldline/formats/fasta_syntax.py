"""The syntax of FASTA files, bare sequences and GenBank or UniProt entries. Residues are validated by the caller."""

import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TextIO

from foldline.core.sequence import MIN_LENGTH, get_first_word
from foldline.errors import InputError
from foldline.formats.text import iter_lines

MAX_RECORD_COUNT = 100_000  # per file, for structure prediction
MAX_CHUNK_SIZE = 2**24  # characters

# str.upper would convert ß to SS, which is two serines.
_TO_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_MAX_RECORD_SIZE = 2**20  # characters; above every length limit, whatever the spacing
_RARE_LETTER = re.compile("[BJOUZbjouz]")
_STANDARD_LINE_WIDTHS = frozenset((50, 60, 64, 70, 72, 75, 76, 79, 80, 100, 120))
# The entity type in Chai-1's headers ("ligand|name=x") and Boltz's ("B|smiles").
_NON_PROTEIN_HEADER = re.compile(
    r"(ligand|glycan|dna|rna)\|(?=name=)|(ligand|glycan)\||[^|\s]+\|(smiles|ccd|dna|rna)(?:\||$)", re.I
)


@dataclass(frozen=True, kw_only=True)
class SequenceRecord:
    """One sequence of an input file, in upper case and not yet validated."""

    name: str  # empty if the header is empty
    sequence: str = ""
    header: str = ""
    notes: tuple[str, ...] = ()
    error: str = ""  # why the record could not be parsed
    location: str = ""  # such as "row 3"


def iter_records(text: str, keep_blank_lines: bool = False) -> Iterator[tuple[str | None, list[str]]]:
    """Yield each header with its stripped lines, without comments. Lines before the first header have None."""
    header, lines = None, list[str]()
    for line in map(str.strip, iter_lines(text)):
        if not line:
            if keep_blank_lines and (header is not None or lines):
                lines.append(line)
        elif line[0] == ">":
            if header is not None or lines:
                yield header, lines
            header, lines = line[1:].strip(), []
        elif line[0] not in "#;":
            lines.append(line)
    if header is not None or lines:
        yield header, lines


def count_headers(text: str) -> int:
    """Count the lines of `text` that start with ">"."""
    return text.count("\n>") + text.startswith(">")


def iter_chunks(file: TextIO, chunk_size: int, prefix: str = "") -> Iterator[str]:
    """Yield `prefix` and the rest of `file` in chunks of whole records, of about `chunk_size` characters."""
    remainder = prefix
    while text := remainder + (block := file.read(chunk_size)):
        end = text.rfind("\n>") + 1 if block else len(text)
        if len(text) - end > MAX_CHUNK_SIZE:
            raise InputError(f"not a FASTA file of proteins: no '>' header in {MAX_CHUNK_SIZE:,} characters")
        yield text[:end]
        remainder = text[end:]


def iter_fasta_records(chunks: Iterable[str], default_name: str) -> Iterator[SequenceRecord]:
    """Yield the records in `chunks` of whole records. A sequence without a header is named `default_name`."""
    has_headerless_record = False
    for chunk in chunks:
        for header, lines in (chunk_records := iter_records(chunk, keep_blank_lines=True)):
            if has_headerless_record or (header is None and next(chunk_records, None)):
                raise InputError("there is text before the first '>' header; remove it, or give it a header")
            has_headerless_record = header is None
            yield _parse_record(default_name if header is None else header, header, lines)


def _parse_record(title: str, header: str | None, lines: list[str]) -> SequenceRecord:
    name = get_first_word(title)
    try:
        if match := _NON_PROTEIN_HEADER.match(header or ""):
            entity_type = match[match.lastindex or 0]
            raise InputError(f"the header declares the type {entity_type!r}, and Foldline predicts only proteins")
        sequence = parse_sequence_lines(lines, has_header=header is not None)
        notes = _check_line_layout(lines, has_header=header is not None)
    except InputError as error:
        return SequenceRecord(name=name, header=header or "", error=str(error))
    return SequenceRecord(name=name, header=header or "", sequence=sequence, notes=notes)


def parse_sequence_lines(lines: list[str], has_header: bool = True) -> str:
    """Join stripped `lines` in upper case, without spaces, position numbers or a final stop ("*" or ".")."""
    lines = [line for line in lines if line]
    if len(sequence := "".join(lines)) > _MAX_RECORD_SIZE:
        return sequence if sequence[:_MAX_RECORD_SIZE].isupper() else sequence.translate(_TO_UPPER)
    if _is_flat_file(lines):
        lines = _extract_flat_file_lines(lines)
        sequence = "".join(lines)
    if not sequence.isalpha():
        # Databases print sequences in blocks, with position numbers between them.
        lines = ["".join(block for block in line.split() if not block.isdecimal()) for line in lines]
        sequence = "".join(lines)
    if len(lines) > 1 and ">" not in sequence:  # a misplaced ">" has a more specific error
        _reject_prose([line for line in lines if line], has_header)
    # An ellipsis marks a truncated sequence, and is rejected later.
    return (sequence if sequence.endswith("..") else sequence.removesuffix(".")).translate(_TO_UPPER).rstrip("*")


def _is_flat_file(lines: list[str]) -> bool:
    return bool(lines) and (lines[-1] == "//" or lines[0].startswith(("ORIGIN", "SQ   ")))


def _extract_flat_file_lines(lines: list[str]) -> list[str]:
    """Return the sequence lines of a GenBank or UniProt entry."""
    start = next((index for index, line in enumerate(lines, 1) if line == "ORIGIN" or line.startswith("SQ   ")), 0)
    if "//" in lines[:-1]:
        raise InputError("the file has several database entries; download them as FASTA")
    return [line for line in lines[start:] if line != "//"]


def _reject_prose(lines: list[str], has_header: bool) -> None:
    """Reject a title or a wrapped header, which would otherwise be read as residues since every letter is one."""
    rare_lines = [line for line in lines if _RARE_LETTER.search(line)]
    lower_lines = [line for line in lines if line != line.upper()]
    prose_lines = rare_lines if len(lower_lines) < len(lines) and set(rare_lines) <= set(lower_lines) else []
    if not has_header and len(lines) > 1:
        is_short_title = rare_lines[:1] == lines[:1] and len(lines[0]) < len(lines[1])
        if lower_lines == lines[:1] or is_short_title:
            prose_lines = lines
    if prose_lines:
        raise InputError(f"{prose_lines[0][:40]!r} looks like words among the residues; put it in a header, after '>'")


def _check_line_layout(lines: list[str], has_header: bool) -> tuple[str, ...]:
    """Return a note if the lines may be several sequences. Reject them if blank lines and no header say they are."""
    if has_header and "" not in lines[:-1]:
        return ()
    sequence_lines = [line for line in lines if line]
    # Position numbers and blocks of ten show that the lines are one sequence.
    is_formatted = any(re.search(r"\d|\w\s+\w", line) for line in sequence_lines)
    if len(sequence_lines) < 2 or is_formatted or _is_flat_file(sequence_lines):
        return ()
    *widths, last_width = (len(line.rstrip("*")) for line in sequence_lines)
    is_wrapped = len(set(widths)) == 1 and last_width <= widths[0] and widths[0] in _STANDARD_LINE_WIDTHS
    paragraphs = re.split("\n\n+", "\n".join(lines).strip())
    if len(paragraphs) == 1:
        note = f"The {len(sequence_lines)} lines have no '>' header, and were read as one sequence."
        return () if has_header or is_wrapped else (note,)
    if has_header and not lines[0] and len(paragraphs) == len(sequence_lines) and is_wrapped:
        return ()  # a double-spaced file
    if not has_header and not is_wrapped and min(map(len, paragraphs)) >= MIN_LENGTH:
        raise InputError(
            f"blank lines separate {len(paragraphs)} sequences that have no header; give each a '>' header, or "
            "remove the blank lines if they are one sequence"
        )
    return (f"Blank lines separate {len(paragraphs)} parts of the record, which were read as one sequence.",)
