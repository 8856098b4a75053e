"""The artifact store that servers share: a directory or a bucket."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from obstore.exceptions import BaseError, GenericError
from obstore.store import LocalStore, ObjectStore, from_url

from foldline.core.artifacts import Artifact
from foldline.errors import FoldlineError

_MAX_RETRY_SECONDS = 240  # obstore's retries reuse one signature, which expires after five minutes


class ObjectArtifactStore:
    """An ArtifactStore at a path or a bucket's URL. A bucket that does not answer is retried for `timeout_seconds`."""

    def __init__(self, location: Path | str, timeout_seconds: float = 120) -> None:
        self._location, self._timeout_seconds = location, timeout_seconds
        if isinstance(location, Path):
            self._store = self._call_store(lambda: LocalStore(location, mkdir=True))
        else:
            self._store = self._call_store(lambda: _open_bucket(location, min(timeout_seconds, _MAX_RETRY_SECONDS)))

    def _call_store(self, function: Callable[[], Any]) -> Any:
        """Return the result of `function`, or None if its object does not exist."""
        deadline = time.monotonic() + self._timeout_seconds
        while True:
            start_time = time.monotonic()
            try:
                return function()
            except FileNotFoundError:
                return None
            except (BaseError, OSError) as error:
                has_used_retries = (
                    isinstance(error, GenericError) and time.monotonic() - start_time >= _MAX_RETRY_SECONDS
                )
                if not has_used_retries or time.monotonic() >= deadline:
                    cause = str(error).split("\n\nDebug source")[0]
                    raise FoldlineError(f"the artifact store {self._location} cannot be used: {cause}") from error

    def _write_object(self, key: str, content: bytes) -> None:
        if self._call_store(lambda: self._store.put(key, content)) is None:
            raise FoldlineError(f"the artifact store {self._location} cannot be used: it does not exist")

    def write_artifact(self, content: bytes) -> Artifact:
        """Store `content` and return its reference."""
        self._write_object((artifact := Artifact.from_content(content)).key, content)
        return artifact

    def has_artifact(self, artifact: Artifact) -> bool:
        """Return whether content of the right size is stored, without reading it."""
        metadata = self._call_store(lambda: self._store.head(artifact.key))
        return metadata is not None and metadata["size"] == artifact.size

    def read_artifact(self, artifact: Artifact) -> bytes:
        """Return the content, or raise NotFoundError if it is absent or corrupt."""
        return artifact.verify_content(self._call_store(lambda: self._store.get(artifact.key).bytes().to_bytes()))

    def delete_artifact(self, artifact: Artifact, unless_written_after: datetime) -> None:
        """Delete an artifact, unless someone has stored it again since that time."""
        metadata = self._call_store(lambda: self._store.head(artifact.key))
        if metadata and metadata["last_modified"] <= unless_written_after:
            self._call_store(lambda: self._store.delete(artifact.key))


def _open_bucket(url: str, retry_seconds: float) -> ObjectStore:
    """The provider's usual environment variables give the endpoint and credentials. Plain HTTP needs http:// there."""
    return from_url(
        url,
        client_options={"allow_http": True, "timeout": timedelta(hours=1), "read_timeout": timedelta(minutes=1)},
        retry_config={
            "max_retries": 10**6,
            "retry_timeout": timedelta(seconds=retry_seconds),
            "backoff": {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=3), "base": 2},
        },
    )
