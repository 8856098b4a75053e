"""A multiple sequence alignment as A3M rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from os.path import commonprefix
from typing import Self

from foldline.errors import InputError


@dataclass(frozen=True)
class Alignment:
    """Named A3M rows. The query is first; upper case and "-" are its columns, and lower case is an insertion."""

    names: list[str]
    rows: list[str]

    @property
    def query(self) -> str:
        """The sequence of the first row."""
        return self.rows[0]

    def check_query(self, sequence: str) -> None:
        """Require the query to equal `sequence`. The error names the first difference."""
        if self.query != sequence:
            raise InputError(describe_query_mismatch(self.query, sequence))

    @classmethod
    def from_sequence(cls, sequence: str) -> Self:
        """Create an alignment whose only row is `sequence`."""
        return cls(["query"], [sequence])

    def merge_rows(self, other: Self) -> Self:
        """Return this alignment followed by the rows of `other` that it does not have."""
        existing_rows = set(self.rows)
        added = other.select_rows(index for index, row in enumerate(other.rows) if row not in existing_rows)
        return type(self)(self.names + added.names, self.rows + added.rows)

    def select_rows(self, row_indices: Iterable[int]) -> Self:
        """Return the rows at the zero-based `row_indices`, in that order."""
        indices = list(row_indices)
        return type(self)([self.names[index] for index in indices], [self.rows[index] for index in indices])

    def to_a3m(self) -> str:
        """Format the alignment as A3M text, with one line per row."""
        return "".join(f">{name}\n{row}\n" for name, row in zip(self.names, self.rows, strict=True))


def describe_query_mismatch(query: str, sequence: str) -> str:
    """Return an error message that names the first position at which `query` and `sequence` differ."""
    index = len(commonprefix([query, sequence]))
    query_letter, target_letter = (text[index : index + 1] or "no residue" for text in (query, sequence))
    return (
        f"the alignment is for another sequence: at position {index + 1} its query has {query_letter}, "
        f"and the target has {target_letter}"
    )
