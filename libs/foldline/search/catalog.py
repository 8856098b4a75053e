"""Identification and integrity checks of database paths. They are fast enough to run before any work starts."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from foldline.errors import InputError
from foldline.formats.fasta import read_database
from foldline.formats.text import prefix_errors
from foldline.search import ffindex
from foldline.search.programs import check_programs

DATABASE_FORMAT = 1
# File names in a directory from `foldline database build`. Sequences and templates may also have HH-suite's files.
MANIFEST, SEQUENCES, TEMPLATES = "database.json", "sequences", "templates"
HHSUITE_PARTS = ("a3m", "hhm", "cs219")


@dataclass(frozen=True, kw_only=True)
class Database:
    """A validated sequence or structure database on disk."""

    name: str
    path: Path  # a FASTA file, or the common prefix of HH-suite's files
    is_hhsuite: bool
    has_structures: bool
    files: tuple[Path, ...]

    def compute_fingerprint(self) -> str:
        """Return a hash of the files' paths, sizes and modification times. Their contents are too large to hash."""
        file_states = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in self.files]
        return hashlib.sha256(json.dumps(file_states).encode()).hexdigest()


def check_sources(paths: Iterable[Path], msa_server: str | None) -> list[Database]:
    """Return the databases at `paths`, after checking them, the programs that they need, and the `msa_server` URL."""
    if msa_server and not re.match(r"https?://[^\s/]", msa_server):
        raise InputError("the MSA server must be a URL, such as https://api.colabfold.com")
    databases = list(dict.fromkeys(database for path in paths for database in identify_databases(path)))
    sequence_databases = [database for database in databases if not database.has_structures]
    programs = {"hhsearch" if database.has_structures else "hhblits" for database in databases if database.is_hhsuite}
    if (
        sequence_databases
        and sequence_databases[0].is_hhsuite
        and not all(database.is_hhsuite for database in sequence_databases)
    ):
        programs |= {"mmseqs", "clustalw", "cstranslate"}
    check_programs(*sorted(programs))
    return databases


def identify_databases(path: Path) -> list[Database]:
    """Return the databases at `path`: a built directory, HH-suite's files or their prefix, or a FASTA file."""
    if (path / MANIFEST).is_file():
        return _identify_built_databases(path)
    if path.is_dir():
        stems = {_get_hhsuite_stem(file) for file in path.iterdir() if file.suffix in (".ffdata", ".ffindex")}
        if len(stems) == 1:
            return [_identify_hhsuite_database(stems.pop())]
        if stems:
            raise InputError(f"{path} contains several databases; specify one, such as {min(stems)}")
        raise InputError(f"{path} holds no database; `foldline database build` makes one from FASTA or PDB files")
    if path.suffix in (".ffdata", ".ffindex"):
        return [_identify_hhsuite_database(_get_hhsuite_stem(path))]
    if any(file.exists() for part in HHSUITE_PARTS for file in ffindex.get_paths(Path(f"{path}_{part}"))):
        return [_identify_hhsuite_database(path)]
    if not path.is_file():
        raise InputError(f"{path}: there is no such database")
    next(read_database(path, 2**16))
    return [Database(name=path.name, path=path, is_hhsuite=False, has_structures=False, files=(path,))]


def _get_hhsuite_stem(file: Path) -> Path:
    return file.with_name(file.stem.rpartition("_")[0] or file.stem)


def _identify_hhsuite_database(stem: Path) -> Database:
    """Return the HH-suite database at `stem`. A fourth part, `_pdb`, has structures, as in trRosetta2's PDB100."""
    has_structures = any(file.exists() for file in ffindex.get_paths(Path(f"{stem}_pdb")))
    parts = [Path(f"{stem}_{part}") for part in (*HHSUITE_PARTS, *["pdb"] * has_structures)]
    for part in parts:
        ffindex.check_files(part)
    files = tuple(file for part in parts for file in ffindex.get_paths(part))
    return Database(name=stem.name, path=stem, is_hhsuite=True, has_structures=has_structures, files=files)


def _identify_built_databases(directory: Path) -> list[Database]:
    with prefix_errors(directory / MANIFEST):
        try:
            manifest = json.loads((directory / MANIFEST).read_text())
            version, sizes = manifest["format"], dict(manifest["files"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("damaged; build the database again") from error
        if version != DATABASE_FORMAT:
            raise InputError(f"is of format {version}, which needs a later Foldline")
    for name, size in sizes.items():
        if not (directory / name).is_file() or (directory / name).stat().st_size != size:
            raise InputError(f"{directory / name} is missing or has changed size; copy or build the database again")
    databases = []
    for kind in (SEQUENCES, TEMPLATES):
        if files := tuple(directory / name for name in sizes if name.startswith(kind)):
            is_hhsuite = f"{kind}_a3m.ffdata" in sizes
            databases.append(
                Database(
                    name=directory.resolve().name,
                    path=directory / (kind if is_hhsuite else f"{kind}.fasta"),
                    is_hhsuite=is_hhsuite,
                    has_structures=kind == TEMPLATES,
                    files=files,
                )
            )
    return databases
