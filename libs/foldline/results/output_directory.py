"""An output directory. It holds one target, and Foldline replaces only its own files there."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foldline.core.files import hash_file, remove_partial_files, write_atomically
from foldline.errors import InputError

_MANIFEST = ".foldline-files.json"  # the name and hash of each file that Foldline wrote
_TARGET_RECORD = ".foldline-target.json"
# Each JSON record, and the files that describe the same run.
_RUN_FILES = {
    "result.json": re.compile(r"result\.json|model_\d+\.(pdb|cif|\w+\.json)|report\.html"),
    "search.json": re.compile(r"search\.json|msa_\d+\.a3m"),
}
_OVERWRITE_ADVICE = "choose another output directory, or allow replacing it with the overwrite option (--overwrite)"


def check_writable_directory(path: Path) -> None:
    """Raise InputError unless `path` is a writable directory, or can be created as one."""
    nearest = next(directory for directory in (path, *path.absolute().parents) if os.path.lexists(directory))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a directory")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is not writable")


def check_output_file(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise InputError unless a file that the user named as the output can be replaced."""
    check_writable_directory(path.parent)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file")
    if path.exists() and any(other.exists() and path.samefile(other) for other in input_paths):
        raise InputError(f"{path} is an input; write to another file")


def read_json_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty one if the file is absent or holds anything else."""
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(record := json.loads(path.read_bytes()), dict):
            return record
    return {}


def is_lock_held(path: Path) -> bool:
    """Return whether a live process holds the lock file at `path`. An abandoned one is deleted."""
    try:
        with FileLock(path, blocking=False):
            path.unlink(missing_ok=True)
    except Timeout:
        return True
    return False


@contextmanager
def hold_lock(path: Path) -> Iterator[None]:
    """Hold a lock file with a unique name for the duration of the block, so that `is_lock_held` sees it."""
    try:
        with FileLock(path, thread_local=False):
            yield
    finally:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class OutputDirectory:
    """A directory, and the run that is about to write to it."""

    path: Path
    task: str | None = None
    sequence: str | None = None  # None for files that belong to no target, such as a summary
    overwrite: bool = False  # permits replacing another target's result, or another task's models
    input_paths: Collection[Path] = frozenset()  # resolved paths, which are never replaced with other content

    def _read_manifest(self) -> set[tuple[str, str]]:
        manifest = self.path / _MANIFEST
        try:
            return {(name, digest) for name, digest in json.loads(manifest.read_text())}
        except FileNotFoundError:
            return set()
        except (ValueError, TypeError) as error:
            raise InputError(f"{manifest} is damaged; move its directory, or choose another") from error

    def _is_unchanged(self, name: str, hashes: set[tuple[str, str]]) -> bool:
        return (path := self.path / name).is_file() and (name, hash_file(path)) in hashes

    def list_files(self) -> list[str]:
        """Return the names of the files that Foldline wrote here and that still exist."""
        return sorted({name for name, _ in self._read_manifest() if _is_plain(name) and (self.path / name).is_file()})

    def read_sequence(self) -> str | None:
        """Return the sequence whose files the directory holds, if it holds any."""
        if not (names := self.list_files()):
            return None
        # Releases up to 0.6.0 recorded it only in these two files.
        targets = [read_json_object(self.path / name).get("target") for name in _RUN_FILES if name in names]
        targets.append(read_json_object(self.path / _TARGET_RECORD))
        return next((item["sequence"] for item in targets if isinstance(item, dict) and item.get("sequence")), None)

    def _has_other_target(self) -> bool:
        return self.sequence is not None and self.read_sequence() not in (None, self.sequence)

    def _list_obsolete_files(self, names: Collection[str]) -> list[str]:
        """New models or MSAs replace all of an earlier run's, and a new target replaces everything."""
        patterns = [pattern for record, pattern in _RUN_FILES.items() if record in names]
        is_new_target, hashes = self._has_other_target(), self._read_manifest()
        return [
            name
            for name in self.list_files()
            if name not in names
            and (is_new_target or any(pattern.fullmatch(name) for pattern in patterns))
            and self._is_unchanged(name, hashes)
        ]

    def check_files(self, new_hashes: Mapping[str, str | None]) -> None:
        """Raise InputError unless files can be written without loss. A hash is None if the content is not yet known."""
        check_writable_directory(self.path)
        if not self.path.exists():
            return
        for name in (*new_hashes, *self._list_obsolete_files(new_hashes)):
            path = self.path / name
            if path.resolve() in self.input_paths and path.is_file() and hash_file(path) != new_hashes.get(name):
                raise InputError(f"{path} is an input, and would be replaced; choose another output directory")
        hashes = self._read_manifest()
        for name in new_hashes:
            if os.path.lexists(self.path / name) and not self._is_unchanged(name, hashes):
                raise InputError(
                    f"{self.path / name} was not written by Foldline, or was changed since; move it, or choose "
                    "another output directory"
                )
        if self.overwrite:
            return
        if self._has_other_target():
            raise InputError(f"{self.path} holds the result of another sequence; {_OVERWRITE_ADVICE}")
        if "result.json" in new_hashes and self.task:
            earlier_task = read_json_object(self.path / "result.json").get("settings", {}).get("task", self.task)
            if earlier_task != self.task:
                raise InputError(f"{self.path} holds the models of `{earlier_task}`; {_OVERWRITE_ADVICE}")

    @contextmanager
    def lock_directory(self) -> Iterator[None]:
        """Create the directory, and exclude other writers for the duration of the block."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".foldline.lock", is_singleton=True):
            yield

    @contextmanager
    def claim_directory(self, new_hashes: Mapping[str, str | None]) -> Iterator[None]:
        """Check the files, and until the block ends make a run for another sequence fail before it starts work."""
        own_prefix = f".foldline-claim-{hashlib.sha256((self.sequence or '').encode()).hexdigest()[:16]}-"
        with ExitStack() as stack:
            with self.lock_directory():
                for claim in self.path.glob(".foldline-claim-*"):
                    if is_lock_held(claim) and not claim.name.startswith(own_prefix):
                        raise InputError(f"another command is writing the result of another sequence to {self.path}")
                self.check_files(new_hashes)
                stack.enter_context(hold_lock(self.path / f"{own_prefix}{uuid.uuid4().hex}"))
            yield

    def write_files(self, files: Mapping[str, bytes], input_digest: str | None = None) -> None:
        """Write each file atomically, and JSON records last. `input_digest` identifies what they were computed from."""
        if not all(map(_is_plain, files)):
            raise InputError("the server named a file outside the output directory")
        new_hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        check_writable_directory(self.path)
        with self.lock_directory():
            self.check_files(new_hashes)
            remove_partial_files(self.path)
            obsolete, hashes = self._list_obsolete_files(files), self._read_manifest()
            if self._has_other_target():  # so that an interrupted write cannot leave two targets' files
                obsolete += [name for name in files if (self.path / name).resolve() not in self.input_paths]
            # The manifest grows first, so that an interrupted write leaves no file unaccounted for.
            self._write_json(_MANIFEST, sorted(hashes | set(new_hashes.items())))
            for name in (*(_RUN_FILES.keys() & files), *obsolete):
                (self.path / name).unlink(missing_ok=True)
            if self.sequence:
                self._write_json(_TARGET_RECORD, {"sequence": self.sequence})
            for name in sorted(files, key=lambda name: name in _RUN_FILES):
                write_atomically(self.path / name, files[name])
            retained = {(name, digest) for name, digest in hashes if name not in files and name not in obsolete}
            self._write_json(_MANIFEST, sorted(retained | set(new_hashes.items())))
            if input_digest:
                self._write_json(f".foldline-{self.task}.json", {"inputs": input_digest, "files": new_hashes})

    def has_current_result(self, input_digest: str) -> bool:
        """Return whether the task's files for `input_digest` are all here, unchanged."""
        record = read_json_object(self.path / f".foldline-{self.task}.json")
        if record.get("inputs") != input_digest or not isinstance(hashes := record.get("files"), dict):
            return False
        return all(self._is_unchanged(name, {(name, str(digest))}) for name, digest in hashes.items())

    def _write_json(self, name: str, content: object) -> None:
        write_atomically(self.path / name, json.dumps(content, sort_keys=True).encode())


def _is_plain(name: str) -> bool:
    return Path(name).name == name
