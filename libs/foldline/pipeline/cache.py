"""The cache of local runs, under FOLDLINE_HOME/cache. Nothing else in FOLDLINE_HOME is ever deleted from here."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from foldline.core.artifacts import DirectoryStore
from foldline.core.files import remove_abandoned_directories
from foldline.results.output_directory import hold_lock, is_lock_held

MAX_CACHE_BYTES = 10**9
_CLOCK_SKEW_SECONDS = 60  # between the hosts that share a home
_DIRECTORY_RESERVE_BYTES = 20 * 10**6  # for the directories themselves


@dataclass(frozen=True)
class _CachedFile:
    path: Path
    last_use_time: float
    byte_count: int


def measure_directory(directory: Path) -> int:
    """Return the bytes that the files under `directory` occupy."""
    return sum(file.byte_count for file in _list_files(directory))


def _list_files(directory: Path) -> Iterator[_CachedFile]:
    for parent, _, names in directory.walk():
        for name in names:
            with suppress(FileNotFoundError):
                status = (parent / name).lstat()
                yield _CachedFile(parent / name, status.st_mtime, max(status.st_size, 512 * status.st_blocks))


class LocalCache:
    """Artifacts, finished searches, and the finished steps of runs that were stopped. Processes may share it."""

    def __init__(self, home: Path) -> None:
        self.home, self.directory = home, home / "cache"
        self.store = DirectoryStore(self.directory / "artifacts")
        self.step_directory, self._lease_directory = self.directory / "steps", self.directory / "leases"

    @contextmanager
    def hold_lease(self) -> Iterator[None]:
        """Protect from eviction every file that is written or looked up from now until the block ends."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lease_directory.mkdir(parents=True, exist_ok=True)
        with hold_lock(self._lease_directory / f"{int(time.time())}-{uuid.uuid4().hex}"):
            yield

    def evict_files(self, max_bytes: int = MAX_CACHE_BYTES) -> int:
        """Delete the oldest files that no running job needs, down to `max_bytes`. Return the bytes freed."""
        remove_abandoned_directories()
        leases = [int(path.name.partition("-")[0]) for path in self._lease_directory.glob("*-*") if is_lock_held(path)]
        protected_since = min(leases) - _CLOCK_SKEW_SECONDS if leases else time.time()
        files = [file for file in _list_files(self.directory) if file.path.parent != self._lease_directory]
        excess = sum(file.byte_count for file in files) - max(max_bytes - _DIRECTORY_RESERVE_BYTES, 0)
        freed = 0
        for file in sorted(files, key=lambda file: file.last_use_time):
            # A partial file that no running job is writing was left by a kill.
            if file.last_use_time <= protected_since and (freed < excess or file.path.suffix == ".partial"):
                file.path.unlink(missing_ok=True)
                freed += file.byte_count
        return freed
