"""The sequence reader of every command: FASTA, tables, alignments and structures, from files or standard input."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from foldline.core.sequence import ResidueRange, build_target, check_disorder_sequence, get_first_word, sanitize_name
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.a3m import remove_insertions
from foldline.formats.alignment_matching import AlignmentMatch, require_alignment_match
from foldline.formats.alignments import has_alignment_signature, parse_alignment_file
from foldline.formats.fasta_syntax import (
    MAX_RECORD_COUNT,
    SequenceRecord,
    count_headers,
    iter_chunks,
    iter_fasta_records,
    iter_records,
)
from foldline.formats.structure_sequences import iter_structure_records
from foldline.formats.structures import has_atom_records
from foldline.formats.table import is_table, iter_table_records
from foldline.formats.text import (
    STANDARD_INPUT,
    check_file_size,
    open_text,
    prefix_errors,
    read_text,
    read_text_with_limits,
)

FASTA_SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".fsa", ".seq", ".pep")
ALIGNMENT_SUFFIXES = (".a3m", ".a2m", ".sto", ".stk", ".stockholm", ".afa", ".aln")
STRUCTURE_SUFFIXES = (".pdb", ".cif", ".mmcif", ".ent")

type _FileFormat = Literal["fasta", "table", "alignment", "structure"]

_TABLE_SUFFIXES = (".csv", ".tsv")
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_CHUNK_SIZE = 2**20  # characters
_DEFAULT_NAME = "target"


@dataclass(frozen=True)
class InvalidRecord:
    """A record, or a whole file, that cannot be a target."""

    name: str
    message: str
    header: str = ""
    source_file: str = ""
    sequence: str = ""
    location: str = ""  # within the file, such as "row 3: alpha"; empty if the whole file is invalid

    def __str__(self) -> str:
        """Format the file, the record and the cause as one line."""
        return ": ".join(filter(None, (self.source_file, self.location, self.message)))


@dataclass
class TargetSet:
    """The valid and invalid records of a command's inputs. All their names are distinct, ignoring case."""

    targets: list[Target] = field(default_factory=list)
    invalid_records: list[InvalidRecord] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    source_paths: list[Path] = field(default_factory=list)
    # By `source_file`. A regular file is read again on demand, since a batch's alignments may not fit in memory.
    _alignment_sources: dict[str, Path | str] = field(default_factory=dict, repr=False)

    def raise_if_invalid(self) -> None:
        """Raise one InputError that names every invalid record, if there is any."""
        if lines := list(map(str, self.invalid_records)):
            raise InputError("\n".join([f"{len(lines):,} records are invalid:", *lines] if lines[1:] else lines))

    def load_alignment(self, target: Target) -> AlignmentMatch | None:
        """Return the MSA of `target` if it was read from an alignment file."""
        if (source := self._alignment_sources.get(target.source_file)) is None:
            return None
        with prefix_errors(target.source_file):
            file = parse_alignment_file(read_text(source) if isinstance(source, Path) else source)
            return require_alignment_match(file, target.sequence)


class _NameRegistry:
    """Appends _2, _3 and so on to repeated names. A suffixed name avoids `reserved_names`."""

    def __init__(self, reserved_names: Iterable[str] = ()) -> None:
        self._used_keys, self._reserved_keys = set[str](), {name.casefold() for name in reserved_names}
        self._suffixes = Counter[str]()

    def make_unique(self, name: str) -> str:
        unique_name, key = name, name.casefold()
        while (unique_key := unique_name.casefold()) in self._used_keys or (
            unique_name != name and unique_key in self._reserved_keys
        ):
            self._suffixes[key] += 1
            unique_name = f"{name}_{self._suffixes[key] + 1}"
        self._used_keys.add(unique_key)
        return unique_name


def make_names_unique(names: Sequence[str]) -> list[str]:
    """Add suffixes so that `names` are distinct, ignoring case. A name that is already unique is unchanged."""
    return list(map(_NameRegistry(names).make_unique, names))


def strip_compression_suffix(path: Path) -> Path:
    """Return `path` without a final suffix such as ".gz"."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_SUFFIXES else path


def list_files(directory: Path) -> list[Path]:
    """List the files of `directory`, without hidden ones. A broken link is listed, so that it is reported."""
    return sorted(path for path in directory.iterdir() if not path.name.startswith(".") and not path.is_dir())


def filter_by_suffix(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """Keep the `paths` that have one of the lower-case `suffixes`, before any compression suffix."""
    return [path for path in paths if strip_compression_suffix(path).suffix.lower() in suffixes]


def expand_sources(sources: Iterable[Path], on_warning: Callable[[str], object]) -> list[Path]:
    """Replace each directory with its FASTA files, or else alignments, or else structures, and remove duplicates."""
    paths: dict[Path, Path] = {}
    for source in sources:
        is_directory = source != STANDARD_INPUT and source.is_dir()
        for path in _list_target_files(source, on_warning) if is_directory else [source]:
            paths.setdefault(path.absolute(), path)
    return list(paths.values())


def _list_target_files(directory: Path, on_warning: Callable[[str], object]) -> list[Path]:
    all_paths = list_files(directory)
    suffixes_by_format = {"FASTA": FASTA_SUFFIXES, "alignment": ALIGNMENT_SUFFIXES, "structure": STRUCTURE_SUFFIXES}
    for format_name, suffixes in suffixes_by_format.items():
        if paths := filter_by_suffix(all_paths, suffixes):
            if ignored := sorted(set(all_paths) - set(paths)):
                names = ignored[0].name + f" and {len(ignored) - 1:,} more" * (len(ignored) > 1)
                on_warning(f"{directory}: only {format_name} files are read for targets, and not {names}")
            return paths
    suffix_list = ", ".join((*FASTA_SUFFIXES, *ALIGNMENT_SUFFIXES, *STRUCTURE_SUFFIXES))
    raise InputError(f"{directory}: the directory has no file that ends in {suffix_list}; name the files themselves")


def _describe_source(path: Path) -> tuple[str, str]:
    """Return the `source_file` and the default target name of `path`."""
    return ("standard input", _DEFAULT_NAME) if path == STANDARD_INPUT else (str(path), path.name.split(".")[0])


def _starts_with_header(text: str) -> bool:
    header, _ = next(iter_records(text[:_CHUNK_SIZE]), (None, []))
    return header is not None


def _detect_format(text: str, source_file: str) -> _FileFormat:
    suffix = strip_compression_suffix(Path(source_file or _DEFAULT_NAME)).suffix.lower()
    if suffix in ALIGNMENT_SUFFIXES or has_alignment_signature(text):
        return "alignment"
    if not _starts_with_header(text):
        if has_atom_records(text):
            return "structure"
        return "table" if suffix in _TABLE_SUFFIXES or is_table(text) else "fasta"
    if suffix not in FASTA_SUFFIXES:
        # The last record of the sample may be truncated.
        rows = ["".join(lines) for _, lines in islice(iter_records(text[:_CHUNK_SIZE]), 100)]
        rows = rows[:-1] if len(text) >= _CHUNK_SIZE else rows
        has_equal_columns = len({len(remove_insertions(row)) for row in rows}) == 1
        if has_equal_columns and "-" not in rows[0] and any("-" in row for row in rows):
            return "alignment"
    return "fasta"


def _iter_alignment_records(text: str, default_name: str) -> Iterator[SequenceRecord]:
    """Yield each query. It is named after the file, as in ColabFold, since its header is usually a number."""
    file = parse_alignment_file(text)
    if file.complex_sequence:
        chain_count = file.complex_sequence.count(":") + 1
        error = f"the alignment is of a complex of {chain_count} chains, and Foldline predicts single chains"
        yield SequenceRecord(name=default_name, error=f"{error}; give one chain as the target, and this as its MSA")
        return
    for block in file.blocks:
        header = block.names[block.query_index]
        name = f"{default_name}_{get_first_word(header)}" if file.blocks[1:] else default_name
        note = f"The target is the row {get_first_word(header)} of an alignment of {len(block.rows):,} rows."
        yield SequenceRecord(name=name, header=header, sequence=block.query, notes=(note,))


def _iter_text_records(
    text: str, file_format: _FileFormat, default_name: str, chain: str | None
) -> Iterator[SequenceRecord]:
    if not text or text.isspace():
        raise InputError("the file is empty")
    # The first word of a file name would drop the part that distinguishes it.
    file_name = "_".join(default_name.split()) or _DEFAULT_NAME
    match file_format:
        case "alignment":
            return _iter_alignment_records(text, file_name)
        case "structure":
            return iter_structure_records(text, file_name, chain)
        case "table":
            return iter_table_records(text, file_name)
    return iter_fasta_records([text], default_name)


def _require_records(records: Iterable[SequenceRecord]) -> Iterator[SequenceRecord]:
    record = None
    for record in records:
        yield record
    if record is None:
        raise InputError("the file has no sequence")


def _build_target(
    record: SequenceRecord, name: str, source_file: str, create_target: Callable[[str, str], Target]
) -> Target | InvalidRecord:
    try:
        if "\ufffd" in record.name:
            raise InputError(f"the name {record.name[:60]!r} cannot be decoded; save the file as plain text in UTF-8")
        if record.error:
            raise InputError(record.error)
        target = create_target(name, record.sequence)
    except InputError as error:
        location = ": ".join(filter(None, (record.location, name[:200])))
        return InvalidRecord(name, str(error), record.header, source_file, record.sequence, location)
    return replace(target, notes=record.notes, header=record.header, source_file=source_file)


def _parse_prediction_targets(
    text: str, default_name: str, source_file: str, residue_range: ResidueRange | None, chain: str | None
) -> tuple[_FileFormat, list[Target | InvalidRecord]]:
    """Parse the targets for structure prediction in one text. Their names are not yet distinct."""

    def create_target(name: str, sequence: str) -> Target:
        return build_target(name, sequence, residue_range)

    file_format = _detect_format(text, source_file)
    if file_format == "fasta" and count_headers(text) > MAX_RECORD_COUNT:
        raise InputError(f"the file exceeds the limit of {MAX_RECORD_COUNT:,} sequences")
    records = _require_records(_iter_text_records(text, file_format, default_name, chain))
    return file_format, [
        _build_target(record, sanitize_name(record.name or default_name), source_file, create_target)
        for record in records
    ]


def _add_results(target_set: TargetSet, results: list[Target | InvalidRecord], reserved_names: Sequence[str]) -> None:
    names = make_names_unique([*reserved_names, *(result.name for result in results)])[len(reserved_names) :]
    for result, name in zip(results, names, strict=True):
        if isinstance(result, Target):
            target_set.targets.append(replace(result, name=name))
        else:
            target_set.invalid_records.append(replace(result, name=name))


def parse_target_set(
    text: str,
    default_name: str = _DEFAULT_NAME,
    *,
    source_file: str = "",
    residue_range: ResidueRange | None = None,
    chain: str | None = None,
) -> TargetSet:
    """Parse targets for structure prediction from `text`, as `read_target_set` does. Unparsable text is an error."""
    file_format, results = _parse_prediction_targets(text, default_name, source_file, residue_range, chain)
    target_set = TargetSet(_alignment_sources={source_file: text} if file_format == "alignment" else {})
    _add_results(target_set, results, ())
    return target_set


def read_target_set(
    sources: Sequence[Path],
    *,
    residue_range: ResidueRange | None = None,
    chain: str | None = None,
    reserved_names: Sequence[str] = (),
) -> TargetSet:
    """Read targets for structure prediction from files, directories, and "-" for standard input.

    `residue_range` is applied to each target before the length limits, and `chain` selects one chain of a structure.
    No name equals one of `reserved_names`. An unreadable file is one invalid record.
    """
    target_set, results = TargetSet(), list[Target | InvalidRecord]()
    target_set.source_paths = expand_sources(sources, target_set.warnings.append)
    for path in target_set.source_paths:
        source_file, default_name = _describe_source(path)
        try:
            text = read_text(path)
            file_format, file_results = _parse_prediction_targets(text, default_name, source_file, residue_range, chain)
        except InputError as error:
            results.append(InvalidRecord(sanitize_name(default_name), str(error), source_file=source_file))
            continue
        results += file_results
        if file_format == "alignment":
            target_set._alignment_sources[source_file] = path if path != STANDARD_INPUT and path.is_file() else text
    _add_results(target_set, results, reserved_names)
    return target_set


def _stream_records(path: Path, chain: str | None) -> Iterator[SequenceRecord]:
    """Yield the records of `path`. FASTA is read in chunks, and any other format whole."""
    source_file, default_name = _describe_source(path)
    with open_text(path) as file:
        prefix = file.read(_CHUNK_SIZE)
        if _starts_with_header(prefix) and _detect_format(prefix, source_file) == "fasta":
            yield from iter_fasta_records(iter_chunks(file, _CHUNK_SIZE, prefix), default_name)
        else:
            check_file_size(path)
            text = read_text_with_limits(file, prefix)
            yield from _iter_text_records(text, _detect_format(text, source_file), default_name, chain)


def _iter_unreplaced_targets(
    records: Iterable[SequenceRecord], source_file: str, validate: Callable[[str], None], names: _NameRegistry
) -> Iterator[Target | InvalidRecord]:
    def create_target(name: str, sequence: str) -> Target:
        validate(sequence)
        return Target(name, sequence)

    for number, record in enumerate(_require_records(records), 1):
        yield _build_target(record, names.make_unique(record.name or f"record_{number}"), source_file, create_target)


def iter_disorder_targets(
    sources: Sequence[Path],
    validate: Callable[[str], None] = check_disorder_sequence,
    on_warning: Callable[[str], object] = lambda message: None,
    *,
    chain: str | None = None,
) -> Iterator[Target | InvalidRecord]:
    """Yield targets for disorder prediction from the inputs of `read_target_set`. FASTA files may have any size.

    Nonstandard residues are kept, and a name is the header's first word, with a suffix if it is repeated. An unreadable
    file raises an InputError.
    """
    names = _NameRegistry()
    for path in expand_sources(sources, on_warning):
        with prefix_errors(source_file := _describe_source(path)[0]):
            yield from _iter_unreplaced_targets(_stream_records(path, chain), source_file, validate, names)


def parse_disorder_targets(
    text: str, default_name: str = _DEFAULT_NAME, validate: Callable[[str], None] = check_disorder_sequence
) -> Iterator[Target | InvalidRecord]:
    """Yield the targets in `text`, as `iter_disorder_targets` does."""
    records = _iter_text_records(text, _detect_format(text, ""), default_name, None)
    return _iter_unreplaced_targets(records, "", validate, _NameRegistry())
