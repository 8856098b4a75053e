"""Construction of sequence and template databases from FASTA, PDB and mmCIF files (`foldline database build`)."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldline.errors import InputError
from foldline.formats.fasta import read_database
from foldline.formats.text import open_text, prefix_errors, read_text
from foldline.formats.traces import parse_template_chains
from foldline.search.catalog import DATABASE_FORMAT, MANIFEST, SEQUENCES, TEMPLATES
from foldline.search.clusters import align_clusters_with_mmseqs
from foldline.search.hhsuite import write_database
from foldline.search.programs import check_programs
from foldline.search.templates import get_backbones_path

_INPUT_SUFFIXES = {".fasta", ".fa", ".faa", ".fas", ".pdb", ".ent", ".cif", ".mmcif"}
_MAX_HHSUITE_LENGTH = 15_000  # HH-suite keeps at most 20,000 columns


@dataclass(frozen=True)
class DatabaseBuildSummary:
    """The numbers of entries in a built database."""

    sequence_count: int
    chain_count: int
    skipped_files: list[str]  # unusable files in the input directories, each with the reason


def build_database(
    inputs: list[Path],
    output_directory: Path,
    hhsuite: bool = False,
    thread_count: int = 1,
    track_progress: Callable[[list[Path]], Iterable[Path]] = iter,
) -> DatabaseBuildSummary:
    """Build a database in `output_directory` from the files and directories in `inputs`.

    The directory is created atomically. `hhsuite` adds HH-suite's formats. `track_progress` wraps the iteration over
    structure files.
    """
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InputError(f"{output_directory} already exists; remove it or choose another -o")
    files = _list_input_files(inputs)
    fasta_paths = [path for path in files if _is_fasta_file(path)]
    structure_paths = sorted(set(files) - set(fasta_paths))
    if hhsuite:
        check_programs("cstranslate", *["mmseqs"] * bool(fasta_paths))

    output_directory = output_directory.resolve()
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=f".{output_directory.name}-", dir=output_directory.parent
    ) as temporary_name:
        scratch_directory, directory, skipped_files = (
            Path(temporary_name),
            Path(temporary_name, "database"),
            list[str](),
        )
        directory.mkdir()
        chain_count = _write_templates(
            _read_chains(track_progress(structure_paths), set(inputs), skipped_files), directory, hhsuite
        )
        sequence_count = _write_sequences(fasta_paths, directory, scratch_directory, thread_count if hhsuite else 0)
        if not chain_count and not sequence_count:
            raise InputError(skipped_files[0] if skipped_files else "the files hold no sequence")
        sizes = {path.name: path.stat().st_size for path in sorted(directory.iterdir())}
        manifest = {"format": DATABASE_FORMAT, "sequences": sequence_count, "chains": chain_count, "files": sizes}
        (directory / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        directory.replace(output_directory)
    return DatabaseBuildSummary(sequence_count, chain_count, skipped_files)


def _list_input_files(inputs: list[Path]) -> list[Path]:
    files = []
    for path in inputs:
        matches = [path] if not path.is_dir() else sorted(filter(_is_input_file, path.rglob("*")))
        if not matches:
            raise InputError(f"{path} holds no FASTA, PDB or mmCIF file")
        files += matches
    return list(dict.fromkeys(files))


def _is_input_file(path: Path) -> bool:
    return (
        not path.name.startswith(".") and bool(_INPUT_SUFFIXES & set(map(str.lower, path.suffixes))) and path.is_file()
    )


def _is_fasta_file(path: Path) -> bool:
    with prefix_errors(path), open_text(path) as file:
        return next((line for line in map(str.strip, file) if line and line[0] not in "#;"), "").startswith(">")


def _read_chains(
    paths: Iterable[Path], explicit_paths: set[Path], skipped_files: list[str]
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield the name, sequence and (L, 4, 3) backbone of each distinct chain.

    An unusable file raises only if it is in `explicit_paths`, because a PDB mirror has nucleic acids and CA traces.
    """
    seen_sequences = set()
    for path in paths:
        with prefix_errors(path):
            try:
                traces = parse_template_chains(read_text(path))
            except InputError as error:
                if path in explicit_paths:
                    raise
                skipped_files.append(f"{path}: {error}")
                continue
        for label, trace in traces.items():
            if trace.sequence not in seen_sequences:
                seen_sequences.add(trace.sequence)
                name = "_".join(path.name.split(".")[0].split())
                yield f"{name}_{label}" if len(traces) > 1 else name, trace.sequence, trace.backbone


def _write_templates(chains: Iterable[tuple[str, str, np.ndarray]], directory: Path, hhsuite: bool) -> int:
    entries = [(name, sequence, backbone.astype(np.float32)) for name, sequence, backbone in chains]
    if entries:
        stem = directory / TEMPLATES
        stem.with_suffix(".fasta").write_text("".join(f">{name}\n{sequence}\n" for name, sequence, _ in entries))
        np.save(get_backbones_path(stem), np.concatenate([backbone for *_, backbone in entries]))
        if hhsuite:
            write_database(stem, (f">{index}\n{sequence}\n" for index, (_, sequence, _) in enumerate(entries)))
    return len(entries)


def _write_sequences(paths: list[Path], directory: Path, scratch_directory: Path, hhsuite_thread_count: int) -> int:
    sequence_count = 0

    def iterate_entries() -> Iterator[tuple[str, str]]:
        nonlocal sequence_count
        for batch in (batch for path in paths for batch in read_database(path)):
            sequence_count += len(batch)
            yield from batch

    if paths and hhsuite_thread_count:
        max_length = _MAX_HHSUITE_LENGTH
        chunks = (
            (name, sequence[start : start + max_length])
            for name, sequence in iterate_entries()
            for start in range(0, len(sequence), max_length)
        )
        write_database(
            directory / SEQUENCES, align_clusters_with_mmseqs(chunks, scratch_directory, hhsuite_thread_count)
        )
    elif paths:
        with (directory / f"{SEQUENCES}.fasta").open("w") as file:
            file.writelines(f">{name}\n{sequence}\n" for name, sequence in iterate_entries())
    return sequence_count
