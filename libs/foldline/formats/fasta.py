"""FASTA files of targets, and of sequence databases."""

import re
import string
from collections.abc import Iterator
from pathlib import Path

from foldline.core.sequence import get_first_word, is_nucleic
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.fasta_syntax import MAX_CHUNK_SIZE, iter_chunks, iter_records
from foldline.formats.targets import parse_target_set, read_target_set
from foldline.formats.text import open_text, prefix_errors

_DATABASE_CLEANUP = str.maketrans("*", "X", "-. \t" + string.digits)


def read_targets(path: Path) -> list[Target]:
    """Read and validate the targets in `path`, as the command does. The error names every invalid record."""
    target_set = read_target_set([Path(path)])
    target_set.raise_if_invalid()
    return target_set.targets


def parse_targets(text: str, default_name: str) -> list[Target]:
    """Parse and validate the targets in `text`. A sequence without a header is named `default_name`."""
    target_set = parse_target_set(text, default_name)
    target_set.raise_if_invalid()
    return target_set.targets


def read_database(path: Path, chunk_size: int = MAX_CHUNK_SIZE) -> Iterator[list[tuple[str, str]]]:
    """Yield names and sequences in batches of about `chunk_size` characters. Gaps are removed, and a stop is X."""
    with prefix_errors(path), open_text(path) as file:
        record_count = 0
        for chunk in iter_chunks(file, chunk_size):
            entries = [_parse_database_entry(header, lines) for header, lines in iter_records(chunk)]
            if entries and not record_count and all(is_nucleic(set(sequence)) for _, sequence in entries[:20]):
                raise InputError("the sequences are DNA or RNA; a database must have proteins")
            record_count += len(entries)
            if entries:
                yield [entry for entry in entries if entry[1]]
        if not record_count:
            raise InputError("the file has no sequence")


def _parse_database_entry(header: str | None, lines: list[str]) -> tuple[str, str]:
    if header is None:
        raise InputError("not a FASTA file: there is text before the first '>' header")
    name, sequence = get_first_word(header) or "unnamed", "".join(lines)
    if not (sequence.isascii() and sequence.isalpha()):
        sequence = sequence.removesuffix("*").translate(_DATABASE_CLEANUP)
        if invalid_character := re.search("[^A-Za-z]", sequence):
            raise InputError(f"{name} has {invalid_character[0]!r} at position {invalid_character.start() + 1}")
    return name, sequence.upper()
