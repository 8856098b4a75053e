"""Atomic file writes, so that neither a reader nor a crash sees a partial file."""

import hashlib
import os
import platform
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import psutil

# Identifies the process table within which a process id is valid: containers on one host each have their own.
_PID_NAMESPACE = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
_HOST_ID = hashlib.sha256(f"{platform.node()} {_PID_NAMESPACE}".encode()).hexdigest()[:8]


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block succeeds. An OSError from the write names `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{_HOST_ID}-{os.getpid()}-{uuid.uuid4().hex}.partial")
    try:
        with temporary_path.open("wb") as file:
            yield file
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` with `content`, creating its directory if necessary."""
    with open_atomically(path) as file:
        file.write(content)


def remove_partial_files(directory: Path) -> None:
    """Delete the temporary files that killed processes of this host left in `directory`."""
    for path in directory.glob(f".{_HOST_ID}-*-*.partial"):
        if not psutil.pid_exists(int(path.name.split("-")[1])):
            path.unlink(missing_ok=True)


def remove_abandoned_directories() -> None:
    """Delete the directories of `create_temporary_directory` that killed processes of this host left."""
    for path in Path(tempfile.gettempdir()).glob(f"foldline-{_HOST_ID}-*-*"):
        if (pid := path.name.split("-")[2]).isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(path, ignore_errors=True)


def create_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    """Return a temporary directory that a later process deletes if this one is killed."""
    remove_abandoned_directories()
    return tempfile.TemporaryDirectory(prefix=f"foldline-{_HOST_ID}-{os.getpid()}-")


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def format_os_error(error: OSError) -> str:
    """Return a one-line message that names the file and the cause."""
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
