"""Sequences in a CSV or TSV table: a column of sequences, and optionally one of names."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from foldline.core.sequence import AMINO_ACIDS, MIN_LENGTH
from foldline.errors import InputError
from foldline.formats.fasta_syntax import MAX_RECORD_COUNT, SequenceRecord, parse_sequence_lines
from foldline.formats.text import iter_lines

_DELIMITERS = ",;\t|"
_SAMPLE_ROW_COUNT, _SAMPLE_SIZE = 20, 2**16  # the rows and characters that are searched for the header row
# Column names, in lower case and with letters only. Name patterns are in order of preference.
_SEQUENCE_COLUMN = re.compile("(protein|target|aminoacids?|aa)?seq(uences?|s)?(aa)?")
_NAME_COLUMNS = [
    re.compile("(protein|target|seq|sequence)?id"),
    re.compile("name"),
    re.compile("identifier|accession|entry|target"),
    re.compile("(protein|target|seq|sequence|gene|sample)names?|protein|gene|sample|header"),
]
# In order of confidence: a name is rarely 16 letters, and a peptide is written in the upper-case standard alphabet.
_SEQUENCE_CELLS = (re.compile("[A-Za-z]{16}.*"), re.compile(rf"[{AMINO_ACIDS}X]{{{MIN_LENGTH},}}\*?"))
_BLOCK_LENGTH = 10  # of the space-separated blocks in which databases print a sequence


@dataclass(frozen=True, kw_only=True)
class _Layout:
    delimiter: str
    sequence_column: int
    name_column: int | None
    header_row_number: int = 0
    header_cells: list[str] | None = None


def _iter_rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's number, from 1, and cells. Empty rows and comments are skipped."""
    lines = (f"{line}\n" for line in iter_lines(text))
    number = 0
    try:
        for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1):
            cells = [cell.strip() for cell in row]
            is_comment = cells and cells[0].startswith(("#", "sep=")) and not any(cells[1:])
            if any(cells) and not is_comment:
                yield number, cells
    except csv.Error as error:
        if strict:
            raise InputError(f"row {number + 1}: a quote is not closed, or a cell is too long ({error})") from error


def _sample_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    return list(islice(_iter_rows(text[:_SAMPLE_SIZE], delimiter, strict=False), _SAMPLE_ROW_COUNT))


def _find_columns(cells: list[str], pattern: re.Pattern[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if pattern.fullmatch(re.sub("[^a-z]", "", cell.lower()))]


def _find_header_row(text: str) -> tuple[str, int, list[str]] | None:
    """Return the delimiter, number and cells of the row that names a sequence column."""
    candidates = [
        (delimiter, number, cells)
        for delimiter in _DELIMITERS
        for number, cells in _sample_rows(text, delimiter)
        if _find_columns(cells, _SEQUENCE_COLUMN)
    ]
    # A title may be the word "Sequences", so a row of several cells is preferred.
    return max(candidates, key=lambda candidate: sum(map(bool, candidate[2])) > 1, default=None)


def _find_headerless_delimiter(text: str) -> str | None:
    """Return the delimiter if the rows are table cells, and None if they are lines of one formatted sequence."""
    for delimiter in _DELIMITERS + " ":
        rows = [[cell for cell in cells if cell] for _, cells in _sample_rows(text, delimiter)]
        if not rows or len(rows[0]) < 2 or text.lstrip().startswith(";"):
            continue
        if delimiter.isspace():
            if _are_whitespace_columns(rows, delimiter):
                return delimiter
        elif any(pattern.fullmatch(cell) for pattern in _SEQUENCE_CELLS for cell in rows[0]):
            return delimiter
    return None


def _are_whitespace_columns(rows: list[list[str]], delimiter: str) -> bool:
    """Distinguish columns from the blocks and position numbers in which one sequence may be printed."""
    lengths = [len(cell) for cell in rows[0] if not cell.isdecimal()]
    if len(lengths) == 1 and all(cells[0].isdecimal() and len(cells[0]) < 10 for cells in rows):
        # Row IDs advance by less than the residues of a row, and position numbers by that many.
        return len(rows) > 1 and int(rows[1][0]) - int(rows[0][0]) < lengths[0] // 2
    if len(lengths) < 2 or max(lengths) < MIN_LENGTH:
        return False
    starts_with_block = lengths[0] == _BLOCK_LENGTH and max(lengths) == _BLOCK_LENGTH
    if delimiter == "\t":
        return not starts_with_block
    # Spaces also replace the line ends of a pasted sequence, so they separate columns only in a consistent layout.
    is_name_first = lengths[0] < lengths[1] and lengths[0] != _BLOCK_LENGTH
    is_name_last = len(rows) > 1 and len(lengths) == 2 and lengths[1] <= _BLOCK_LENGTH < lengths[0]
    return (is_name_first or is_name_last) and all(len(cells) > 1 for cells in rows)


def is_table(text: str) -> bool:
    """Return whether `text` is a table, judged from its content."""
    if re.search(r"(?m)^\s?>|^(ORIGIN|LOCUS|SQ   |ID   )", text[:_SAMPLE_SIZE]):
        return False
    header_row = _find_header_row(text)
    return len(header_row[2]) > 1 if header_row else _find_headerless_delimiter(text) is not None


def _detect_layout(text: str) -> _Layout:
    if header_row := _find_header_row(text):
        delimiter, number, cells = header_row
        sequence_column, *extra_columns = _find_columns(cells, _SEQUENCE_COLUMN)
        if extra_columns:
            raise InputError(f"row {number}: several columns are named as sequences; rename all but one")
        name_columns = [column for pattern in _NAME_COLUMNS for column in _find_columns(cells, pattern)]
        name_columns += [column for column, cell in enumerate(cells) if cell and column != sequence_column]
        return _Layout(
            delimiter=delimiter,
            sequence_column=sequence_column,
            name_column=next(iter(name_columns), None),
            header_row_number=number,
            header_cells=cells,
        )
    delimiter = _find_headerless_delimiter(text) or max(_DELIMITERS, key=text.strip().partition("\n")[0].count)
    cells = next(iter(_sample_rows(text, delimiter)), (0, []))[1]
    for pattern in _SEQUENCE_CELLS:
        columns = [column for column, cell in enumerate(cells) if pattern.fullmatch("".join(cell.split()))]
        # With one row and spaces, a name cannot be distinguished from the first residues.
        is_ambiguous = delimiter == " " and len(_sample_rows(text, delimiter)) == 1
        if len(columns) == 1 and not any(cells[2:]) and not is_ambiguous:
            name_column = 1 - columns[0] if len(cells) > 1 else None
            return _Layout(delimiter=delimiter, sequence_column=columns[0], name_column=name_column)
        if columns:
            break
    raise InputError(
        'cannot determine which column has the sequences; add the header row "name,sequence", or use FASTA'
    )


def iter_table_records(text: str, default_name: str) -> Iterator[SequenceRecord]:
    """Yield a record for each row. A row without a name gets `default_name` and its row number."""
    if text.count("\n") > MAX_RECORD_COUNT:
        raise InputError(f"the table exceeds the limit of {MAX_RECORD_COUNT:,} lines")
    layout = _detect_layout(text)
    column_count = len(layout.header_cells) if layout.header_cells else 2
    for number, cells in _iter_rows(text, layout.delimiter, strict=True):
        if number <= layout.header_row_number or cells == layout.header_cells:  # concatenated files repeat it
            continue
        cells += [""] * column_count
        header = "" if layout.name_column is None else " ".join(cells[layout.name_column].split())
        name, location = header.replace(" ", "_") or f"{default_name}_{number}", f"row {number}"
        try:
            if any(cells[column_count:]):
                raise InputError(f"the row has more cells than columns; quote any that contains {layout.delimiter!r}")
            if not (cell := cells[layout.sequence_column]):
                raise InputError("the sequence cell is empty")
            sequence = parse_sequence_lines([line.strip() for line in iter_lines(cell)])
        except InputError as error:
            yield SequenceRecord(name=name, header=header, location=location, error=str(error))
        else:
            yield SequenceRecord(name=name, header=header, location=location, sequence=sequence)
