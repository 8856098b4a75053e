"""Alignment files: A3M, Stockholm, Clustal, aligned FASTA and Boltz's CSV. The format is detected from the content."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np

from foldline.core.alignment import Alignment
from foldline.core.sequence import get_first_word, replace_nonstandard_residues, standardize_sequence
from foldline.errors import InputError
from foldline.formats.a3m import (
    check_column_counts,
    check_row_characters,
    check_row_count,
    create_column_splitter,
    format_row_name,
    is_consensus_name,
    parse_named_rows,
    remove_gaps,
    remove_insertions,
)
from foldline.formats.fasta_syntax import count_headers
from foldline.formats.text import iter_lines, prefix_errors, read_text

type _NamedRows = tuple[list[str], list[str]]

_STOCKHOLM_SIGNATURE = re.compile(r"#\s*STOCKHOLM", re.IGNORECASE)
_CLUSTAL_SIGNATURE = re.compile(r"CLUSTAL|(MUSCLE|PROBCONS|Kalign|MSAPROBS).*alignment", re.IGNORECASE)
_CSV_SIGNATURE = re.compile(r'sep=(.)$|"?(?:key|sequence)"?[ ]*([,;\t|])[ ]*"?(?:key|sequence)\b', re.IGNORECASE)
# ColabFold's first line: the length of each distinct chain, and its number of copies.
_COLABFOLD_SIGNATURE = re.compile(r"#(\d{1,9}(?:,\d{1,9})*)\s+(\d{1,3}(?:,\d{1,3})*)")
_COLABFOLD_QUERY_NAME = re.compile(r"\d{3,}")  # queries are numbered from 101


@dataclass(frozen=True)
class AlignmentBlock:
    """The rows of one alignment, as the file has them."""

    names: list[str]
    rows: list[str]
    is_padded: bool  # all rows have one length, so any of them can be the query

    @cached_property
    def query_index(self) -> int:
        """The index of the first row that is not a consensus."""
        return next((index for index, name in enumerate(self.names) if not is_consensus_name(name)), 0)

    @property
    def query(self) -> str:
        """The sequence of the row at `query_index`, with its nonstandard letters."""
        return remove_gaps(self.rows[self.query_index])

    @cached_property
    def query_candidates(self) -> dict[str, int]:
        """The index of each row that can be the query, by the sequence that is modelled for it."""
        indices = [self.query_index, *range(len(self.rows) if self.is_padded else self.query_index)]
        return {replace_nonstandard_residues(remove_gaps(self.rows[index])): index for index in reversed(indices)}

    @classmethod
    def from_rows(cls, names: list[str], rows: list[str], is_padded: bool = False) -> Self:
        """Validate the column counts. Unless `is_padded`, they determine whether the rows are padded or A3M."""
        if not is_padded:
            column_counts = [len(remove_insertions(row)) for row in rows]
            lengths = list(map(len, rows))
            is_a3m = len(set(column_counts)) == 1 and not rows[0].islower()
            # Rows of one length are A3M only if they have insertions, and no "." pads these.
            has_insertions = column_counts != lengths and not any("." in row for row in rows)
            if len(set(lengths)) == 1:
                is_padded = not (is_a3m and has_insertions)
            elif not is_a3m:
                # Report the row that is ragged under the interpretation that most rows fit.
                is_padded = lengths.count(lengths[0]) > column_counts.count(column_counts[0])
            if not is_padded:
                check_column_counts(names, column_counts)
                rows = [row.replace(".", "") for row in rows]
        if is_padded:
            check_column_counts(names, list(map(len, rows)))
        block = cls(names, rows, is_padded)
        if not block.query:
            raise InputError(f"the first row, {format_row_name(names[block.query_index])}, has no residues")
        return block

    def to_alignment(self, query_index: int | None = None) -> Alignment:
        """Convert to A3M rows whose match columns are the residues of the row at `query_index`, which comes first."""
        first = self.query_index if query_index is None else query_index
        others = (index for index, name in enumerate(self.names) if index != first and not is_consensus_name(name))
        alignment = Alignment(self.names, self.rows).select_rows([first, *others])
        convert_rows = _convert_padded_rows if self.is_padded else _convert_a3m_rows
        return Alignment(alignment.names, convert_rows(alignment.rows))


@dataclass(frozen=True)
class AlignmentFile:
    """The alignments of one file: one per query, or one per chain of a complex."""

    blocks: list[AlignmentBlock]
    complex_sequence: str = ""  # the chains joined with ":", if the file is ColabFold's alignment of a complex

    @property
    def queries(self) -> list[str]:
        """The query of each alignment, with X but no other nonstandard letter."""
        return [standardize_sequence(block.query) for block in self.blocks]

    @property
    def row_count(self) -> int:
        """The number of rows in all alignments."""
        return sum(len(block.rows) for block in self.blocks)

    def find_exact_alignment(self, sequence: str) -> Alignment | None:
        """Return the alignment of `sequence`, or None. A nonstandard residue equals its replacement."""
        key = replace_nonstandard_residues(sequence)
        # A default query takes precedence over a homologue in another block, and needs no index of all rows.
        block = next((block for block in self.blocks if replace_nonstandard_residues(block.query) == key), None)
        if block:
            alignment = block.to_alignment()
        elif block := next((block for block in self.blocks if key in block.query_candidates), None):
            alignment = block.to_alignment(block.query_candidates[key])
        else:
            return None
        return Alignment(alignment.names, [sequence, *alignment.rows[1:]])


def _convert_padded_rows(rows: list[str]) -> list[str]:
    """Turn the columns in which the first row has a gap into insertions."""
    text = "".join(f"{row}\n" for row in rows).upper().replace(".", "-")
    letters = np.frombuffer(bytearray(text, "ascii"), np.uint8).reshape(len(rows), -1)
    is_insertion = letters[0] == ord("-")
    is_kept = (letters != ord("-")) | ~is_insertion
    letters[:, is_insertion] += ord("a") - ord("A")
    return letters[is_kept].tobytes().decode().splitlines()


def _convert_a3m_rows(rows: list[str]) -> list[str]:
    """Turn the first row's gaps into insertions, and its insertions (as from `hhfilter -M 50`) into match columns."""
    if re.fullmatch("[A-Z]+", rows[0]):
        return rows
    segments = re.findall("[A-Z]+|-+", rows[0])
    split_row = create_column_splitter(list(map(len, segments)))
    query_parts = split_row(rows[0])

    def convert_part(part: str, query_part: str) -> str:
        if query_part.islower():
            # A3M does not align insertions, so only one of the query's length is taken as aligned to it.
            return part.upper() if len(part) == len(query_part) else part + "-" * len(query_part)
        return part.replace("-", "").lower() if query_part.startswith("-") else part

    return ["".join(map(convert_part, split_row(row), query_parts, strict=True)) for row in rows]


def _get_first_line(text: str) -> str:
    return next(filter(None, map(str.strip, iter_lines(text[: 2**16]))), "")[:1000]


def has_alignment_signature(text: str) -> bool:
    """Return whether the first line of `text` declares an alignment format."""
    line = _get_first_line(text)
    return bool(
        _STOCKHOLM_SIGNATURE.match(line)
        or _CLUSTAL_SIGNATURE.match(line)
        or _COLABFOLD_SIGNATURE.fullmatch(line)
        or line.startswith("#A3M#")
        or (_CSV_SIGNATURE.match(line) and re.search(r"(?m)^-1\b|\W-1$", text[: 2**16]))
    )


def parse_alignment_file(text: str) -> AlignmentFile:
    """Parse and validate every alignment in `text`."""
    first_line = _get_first_line(text)
    if _STOCKHOLM_SIGNATURE.match(first_line) or _CLUSTAL_SIGNATURE.match(first_line):
        named_rows = _iter_interleaved_alignments(text, is_clustal=not first_line.startswith("#"))
        blocks = [AlignmentBlock.from_rows(names, rows, is_padded=True) for names, rows in named_rows]
    elif match := _CSV_SIGNATURE.match(first_line):
        names, rows = _parse_csv_rows(text, match[1] or match[2])
        blocks = [AlignmentBlock.from_rows(names, rows)] if rows else []
    else:
        blocks = [AlignmentBlock.from_rows(names, rows) for names, rows in _split_queries(text)]
    if not blocks:
        raise InputError("the alignment has no rows")
    if (match := _COLABFOLD_SIGNATURE.fullmatch(first_line)) and len(blocks) == 1:
        lengths, copy_counts = ([int(number) for number in group.split(",")] for group in match.groups())
        if len(lengths) == len(copy_counts) and sum(copy_counts) > 1:
            return _split_complex(blocks[0], lengths, copy_counts)
    return AlignmentFile(blocks)


def read_alignment_file(path: Path) -> AlignmentFile:
    """Read and validate every alignment in the file at `path`. Errors name the path."""
    with prefix_errors(path):
        return parse_alignment_file(read_text(path))


def parse_alignment(text: str, targets: Collection[str] = ()) -> Alignment:
    """Return the alignment in `text` whose query is the first of `targets` to have one, or else the first alignment."""
    file = parse_alignment_file(text)
    queries = set(map(replace_nonstandard_residues, file.queries))
    for sequence in sorted(targets, key=lambda sequence: replace_nonstandard_residues(sequence) not in queries):
        if alignment := file.find_exact_alignment(sequence):
            return alignment
    alignment = file.blocks[0].to_alignment()
    return Alignment(alignment.names, [file.queries[0], *alignment.rows[1:]])


def _iter_interleaved_alignments(text: str, is_clustal: bool) -> Iterator[_NamedRows]:
    """Yield each alignment of a Stockholm or Clustal file, whose lines are a name and a part of its row."""
    lines = filter(None, map(str.strip, iter_lines(text)))
    next(lines)  # the signature
    for is_terminator, alignment_lines in groupby(lines, lambda line: line.startswith("//")):
        parts = defaultdict[str, list[str]](list)
        for line in () if is_terminator else alignment_lines:
            if line[0] != "#" and not (is_clustal and not line.strip("*:. \t")):  # markup; the conservation line
                name, *fields = line.split()
                if is_clustal and fields and fields[-1].isdecimal():  # a residue count
                    fields.pop()
                parts[name] += fields
                check_row_count(len(parts))
        rows = ["".join(row_parts) for row_parts in parts.values()]
        for name, row in zip(parts, rows, strict=True):
            check_row_characters(name, row)
        if rows:
            yield list(parts), rows


def _parse_csv_rows(text: str, delimiter: str) -> _NamedRows:
    """Parse Boltz's table of a pairing key and an A3M row."""
    check_row_count(text.count("\n") - 1)
    names, rows, column = list[str](), list[str](), None
    try:
        for number, cells in enumerate(csv.reader(iter_lines(text), delimiter=delimiter, skipinitialspace=True), 1):
            column_names = [cell.strip().lower() for cell in cells]
            if "key" in column_names and "sequence" in column_names:
                column = column_names.index("sequence")
            elif column is not None and (row := "".join(cells[column : column + 1]).strip()):
                check_row_characters(str(number), row)
                names.append(str(number))
                rows.append(row)
    except (csv.Error, ValueError) as error:
        raise InputError(f"not a readable CSV file ({error})") from error
    return names, rows


def _split_queries(text: str) -> list[_NamedRows]:
    """Group rows in FASTA syntax by query. MMseqs2 separates queries with NUL, and ColabFold numbers them."""
    check_row_count(count_headers(text) + text.count("\0>"))
    groups: dict[str, _NamedRows] = {}
    group: _NamedRows | None = None
    is_numbered = False
    for entry in re.split(r"(?<=[\r\n])\0{1,2}(?=[>#])", text) if "\0" in text else [text]:
        names, rows = parse_named_rows(entry)
        for index, (name, row) in enumerate(zip(names, rows, strict=True)):
            if is_consensus_name(name) and not row.isupper():
                continue  # its lower case marks low conservation, and not insertions
            if group is None:
                is_numbered = bool(_COLABFOLD_QUERY_NAME.fullmatch(name))
            is_next_number = is_numbered and name == str(101 + len(groups))
            if group is None or ((index == 0 or is_next_number) and row.isalpha() and row.isupper()):
                group = groups.setdefault(row, ([], []))
            group[0].append(name)
            group[1].append(row)
    return list(groups.values())


def _split_complex(block: AlignmentBlock, lengths: list[int], copy_counts: list[int]) -> AlignmentFile:
    """Split ColabFold's alignment of concatenated chains into one alignment per distinct chain."""
    if (column_count := len(remove_insertions(block.rows[0]))) != sum(lengths) or 0 in lengths:
        raise InputError(f"the first line declares chains of {sum(lengths)} residues, and the query has {column_count}")
    check_column_counts(block.names, [len(remove_insertions(row)) for row in block.rows])
    split_row = create_column_splitter(lengths)
    chains = [dict[str, str]() for _ in lengths]  # names by row, since paired rows are repeated unpaired
    for name, row in zip(block.names, block.rows, strict=True):
        names = name.split("\t") if name.count("\t") == len(lengths) - 1 else [get_first_word(name)] * len(lengths)
        for chain, chain_name, chain_row in zip(chains, names, split_row(row.replace(".", ""))[1::2], strict=True):
            if chain_row.strip("-"):
                chain.setdefault(chain_row, chain_name)
    if not all(chains):
        raise InputError("a chain that the first line declares has no residues in any row")
    blocks = [AlignmentBlock(list(chain.values()), list(chain), is_padded=False) for chain in chains]
    copies = (block.query for block, count in zip(blocks, copy_counts, strict=True) for _ in range(count))
    return AlignmentFile(blocks, ":".join(copies))
