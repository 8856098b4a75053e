"""Artifacts: immutable bytes, stored under the SHA-256 of their content."""

import hashlib
import os
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from foldline.core.files import write_atomically
from foldline.core.value import Value
from foldline.errors import InputError, NotFoundError


@dataclass(frozen=True)
class Artifact:
    """A reference to stored bytes."""

    sha256: str
    size: int = 0  # in bytes

    @classmethod
    def from_content(cls, content: bytes) -> Self:
        """Return the reference under which `content` is stored."""
        return cls(hashlib.sha256(content).hexdigest(), len(content))

    @property
    def key(self) -> str:
        """The artifact's path within a store."""
        if not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise InputError("an artifact's sha256 must be 64 lower-case hexadecimal digits")
        return f"{self.sha256[:2]}/{self.sha256}"

    def verify_content(self, content: bytes | None) -> bytes:
        """Return what a store holds for this artifact, or raise NotFoundError if it is absent or corrupt."""
        if content is None:
            raise NotFoundError(f"artifact {self.sha256} is not in the store")
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise NotFoundError(f"artifact {self.sha256} is damaged in the store")
        return content


def find_artifacts(value: object) -> Iterator[Artifact]:
    """Yield every artifact reference within a Value, or within its JSON form."""
    if isinstance(value, Artifact):
        yield value
    elif isinstance(value, dict) and "sha256" in value and value.keys() <= {"sha256", "size"}:
        yield Artifact(value["sha256"], int(value.get("size", 0)))
    elif isinstance(value, Value | dict | list | tuple):
        for item in dict(value).values() if isinstance(value, Value | dict) else value:
            yield from find_artifacts(item)


class ArtifactStore(Hashable, Protocol):
    """Storage with atomic writes and verified reads. Every method blocks."""

    def write_artifact(self, content: bytes) -> Artifact:
        """Store `content` and return its reference."""

    def read_artifact(self, artifact: Artifact) -> bytes:
        """Return the content, or raise NotFoundError if it is absent or corrupt."""

    def has_artifact(self, artifact: Artifact) -> bool:
        """Return whether content of the right size is stored, without reading it."""


class DirectoryStore:
    """An ArtifactStore in a local directory. A file's modification time is that of its last write or lookup."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def write_artifact(self, content: bytes) -> Artifact:
        """Store `content` and return its reference."""
        artifact = Artifact.from_content(content)
        write_atomically(self.directory / artifact.key, content)
        return artifact

    def read_artifact(self, artifact: Artifact) -> bytes:
        """Return the content, or raise NotFoundError if it is absent or corrupt."""
        content = None
        with suppress(FileNotFoundError):
            content = (self.directory / artifact.key).read_bytes()
        return artifact.verify_content(content)

    def has_artifact(self, artifact: Artifact) -> bool:
        """Return whether content of the right size is stored, and mark it as recently used."""
        with suppress(FileNotFoundError):
            os.utime(path := self.directory / artifact.key)
            return path.stat().st_size == artifact.size
        return False
