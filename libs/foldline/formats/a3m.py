"""A3M rows: upper case and "-" are match columns, and lower case is an insertion."""

import re
import string
from collections.abc import Callable, Sequence

from foldline.core.alignment import Alignment
from foldline.core.sequence import get_first_word
from foldline.errors import InputError
from foldline.formats.fasta_syntax import count_headers, iter_records

MAX_ROW_COUNT = 1_000_000

# HH-suite's annotation rows, such as secondary structure.
_ANNOTATION_NAMES = frozenset(("ss_dssp", "sa_dssp", "aa_dssp", "ss_pred", "ss_conf", "aa_pred", "aa_conf"))
_INVALID_CHARACTER = re.compile(r"[^A-Za-z.-]")
_DELETE_GAPS = str.maketrans("", "", ".-")
_DELETE_INSERTIONS = str.maketrans("", "", string.ascii_lowercase + ".")


def check_row_characters(name: str, row: str) -> None:
    """Require `row` to have only letters, "-" and "."."""
    if match := _INVALID_CHARACTER.search(row):
        raise InputError(f"row {format_row_name(name)} has {match[0]!r} at position {match.start() + 1}")


def check_row_count(row_count: int) -> None:
    """Require at most MAX_ROW_COUNT rows."""
    if row_count > MAX_ROW_COUNT:
        raise InputError(f"the alignment exceeds the limit of {MAX_ROW_COUNT:,} rows")


def check_column_counts(names: Sequence[str], column_counts: Sequence[int]) -> None:
    """Require every row to have the first row's column count."""
    for name, count in zip(names, column_counts, strict=True):
        if count != column_counts[0]:
            raise InputError(f"row {format_row_name(name)} has {count} columns, and the query {column_counts[0]}")


def format_row_name(header: str) -> str:
    """Shorten `header` for an error message."""
    return get_first_word(header)[:100]


def remove_gaps(row: str) -> str:
    """Return the residues of `row`, insertions included, in upper case."""
    return row.translate(_DELETE_GAPS).upper()


def remove_insertions(row: str) -> str:
    """Return the match columns of `row`."""
    return row.translate(_DELETE_INSERTIONS)


def is_consensus_name(header: str) -> bool:
    """Return whether `header` has the form that hhconsensus gives its consensus row."""
    return get_first_word(header).endswith("_consensus")


def parse_named_rows(text: str) -> tuple[list[str], list[str]]:
    """Return the headers and rows of an alignment in FASTA syntax, without annotation rows."""
    check_row_count(count_headers(text))
    names, rows = list[str](), list[str]()
    for header, lines in iter_records(text):
        if header is None:
            raise InputError(
                "not an A3M, Stockholm, Clustal, aligned FASTA or key,sequence CSV file: "
                "there is text before the first '>' header"
            )
        header = header or f"row_{len(rows) + 1}"
        if get_first_word(header) not in _ANNOTATION_NAMES:
            check_row_characters(header, row := "".join(lines).replace(" ", "").replace("\t", "").removesuffix("*"))
            names.append(header)
            rows.append(row)
    return names, rows


def create_column_splitter(widths: Sequence[int]) -> Callable[[str], Sequence[str]]:
    """Return a function that splits a row into alternating insertions and segments of `widths` match columns.

    It returns 2 * len(widths) + 1 strings. The even ones are the insertions before, between and after the segments.
    """
    segments = (f"((?:[a-z]*+[^a-z]){{{width}}})" for width in widths)
    pattern = re.compile("([a-z]*+)".join(["", *segments, ""]))

    def split_row(row: str) -> Sequence[str]:
        match = pattern.fullmatch(row)
        assert match, "the column count was validated"
        return match.groups()

    return split_row


def parse_a3m(text: str) -> Alignment:
    """Parse one A3M alignment that a search program wrote. Its first row must be the query, without gaps."""
    rows_by_index = zip(*parse_named_rows(text), strict=True)
    named_rows = [(name, row.replace(".", "")) for name, row in rows_by_index if not is_consensus_name(name)]
    if not named_rows:
        raise InputError("the alignment has no rows")
    names, rows = map(list, zip(*named_rows, strict=True))
    if not re.fullmatch("[A-Z]+", rows[0]):
        raise InputError(f"the first row, {format_row_name(names[0])}, must be the target: upper case, without gaps")
    check_column_counts(names, [len(remove_insertions(row)) for row in rows])
    return Alignment(names, rows)
