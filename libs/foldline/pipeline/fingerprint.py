"""Hashes of what a result depends on beside its job spec."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from foldline import weights
from foldline.core.files import hash_file
from foldline.search.catalog import Database


def compute_digest(*parts: object) -> str:
    """Return the SHA-256 of values that JSON can encode."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def list_weights_files() -> list[Path]:
    """List the files that `foldline.weights` names."""
    return [path for path in vars(weights).values() if isinstance(path, Path) and path.suffix and not path.is_dir()]


@cache
def compute_installation_fingerprint(esm_directory: Path | None) -> str:
    """Return a hash of Foldline's version and weights."""
    hashes = [hash_file(path) for path in list_weights_files() if path.is_file()]
    return compute_digest(version("foldline"), str(esm_directory), hashes)


def compute_search_fingerprint(databases: Iterable[Database], msa_server: str | None) -> str:
    """Return a hash of the state of the databases, and of the MSA server's URL."""
    return compute_digest([database.compute_fingerprint() for database in databases], msa_server)
