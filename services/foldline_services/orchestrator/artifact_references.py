"""Who references each artifact, through an upload or a job. It decides access, storage usage and deletion."""

import threading
import time
from collections.abc import Iterable
from itertools import batched

import sqlalchemy as sa

from foldline.core.artifacts import Artifact
from foldline_services.orchestrator.catalog import JOBS, REFERENCES, USAGE, Catalog

UPLOAD_JOB_ID = ""
_BATCH_SIZE = 500  # of the parameters of one query


def _select_sizes(connection: sa.Connection, hashes: Iterable[str], owner: str | None) -> dict[str, int]:
    """Return the size of each of `hashes` that `owner`, or anyone, references."""
    sizes: dict[str, int] = {}
    conditions = [] if owner is None else [REFERENCES.c.owner == owner]
    for batch in batched(hashes, _BATCH_SIZE, strict=False):
        query = sa.select(REFERENCES.c.sha256, REFERENCES.c.size).where(REFERENCES.c.sha256.in_(batch), *conditions)
        sizes.update((row.sha256, row.size) for row in connection.execute(query.distinct()))
    return sizes


def _add_usage(connection: sa.Connection, owner: str, byte_count: int) -> None:
    update = USAGE.update().where(USAGE.c.owner == owner).values(stored_bytes=USAGE.c.stored_bytes + byte_count)
    if not connection.execute(update).rowcount:
        connection.execute(USAGE.insert().values(owner=owner, stored_bytes=byte_count))


def _delete_references(connection: sa.Connection, owner: str, *conditions: sa.ColumnElement[bool]) -> None:
    deletion = REFERENCES.delete().where(REFERENCES.c.owner == owner, *conditions)
    sizes = {row.sha256: row.size for row in connection.execute(deletion.returning(REFERENCES))}
    freed_hashes = sizes.keys() - _select_sizes(connection, sizes, owner)
    _add_usage(connection, owner, -sum(sizes[sha256] for sha256 in freed_hashes))


class ArtifactReferences:
    """The references to artifacts. Equal content counts once toward an owner's usage. Every method blocks."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._write_lock = catalog, threading.Lock()

    def add_references(self, owner: str, job_id: str, artifacts: Iterable[Artifact], is_complete: bool = False) -> None:
        """Record that a job, or an upload, has `artifacts`. `is_complete` says that the job will have no others."""
        sizes, now = {artifact.sha256: artifact.size for artifact in artifacts}, time.time_ns() // 10**6
        with self._write_lock, self._catalog.begin_transaction() as connection:
            known_sizes = _select_sizes(connection, sizes, owner)
            for batch in batched(known_sizes, _BATCH_SIZE, strict=False):
                conditions = REFERENCES.c.owner == owner, REFERENCES.c.job_id == job_id, REFERENCES.c.sha256.in_(batch)
                connection.execute(REFERENCES.delete().where(*conditions))
            if rows := [{"sha256": sha256, "size": size} for sha256, size in (sizes | known_sizes).items()]:
                connection.execute(REFERENCES.insert().values(owner=owner, job_id=job_id, create_time=now), rows)
            _add_usage(connection, owner, sum(size for sha256, size in sizes.items() if sha256 not in known_sizes))
            if is_complete:
                connection.execute(JOBS.update().where(JOBS.c.id == job_id).values(has_all_references=True))

    def get_sizes(self, hashes: Iterable[str], owner: str | None = None) -> dict[str, int]:
        """Return the size in bytes of each of `hashes` that `owner`, or anyone, references."""
        with self._catalog.begin_transaction() as connection:
            return _select_sizes(connection, hashes, owner)

    def get_stored_bytes(self, owner: str) -> int:
        """Return the total size of the distinct artifacts that `owner` references."""
        with self._catalog.begin_transaction() as connection:
            return connection.scalar(sa.select(USAGE.c.stored_bytes).where(USAGE.c.owner == owner)) or 0

    def list_incomplete_job_ids(self) -> list[str]:
        """Return the jobs that may have artifacts which are not recorded here."""
        with self._catalog.begin_transaction() as connection:
            return list(connection.scalars(sa.select(JOBS.c.id).where(JOBS.c.has_all_references == sa.false())))

    def remove_job_references(self, job_id: str, end_time_ms: int) -> set[str]:
        """Remove a job's references, and its owner's uploads of them from before it ended. Return their hashes."""
        is_old_upload = REFERENCES.c.job_id == UPLOAD_JOB_ID, REFERENCES.c.create_time <= end_time_ms
        with self._write_lock, self._catalog.begin_transaction() as connection:
            rows = connection.execute(REFERENCES.select().where(REFERENCES.c.job_id == job_id)).all()
            for batch in batched(rows, _BATCH_SIZE, strict=False):
                is_in_batch = REFERENCES.c.sha256.in_([row.sha256 for row in batch])
                _delete_references(connection, rows[0].owner, is_in_batch, REFERENCES.c.job_id == job_id)
                _delete_references(connection, rows[0].owner, is_in_batch, *is_old_upload)
            # If the deletion is interrupted, repeating it finds the artifacts again.
            connection.execute(JOBS.update().where(JOBS.c.id == job_id).values(has_all_references=False))
        return {row.sha256 for row in rows}

    def remove_old_uploads(self, uploaded_before_ms: int) -> set[str]:
        """Remove the references of earlier uploads, and return their hashes."""
        is_old_upload = REFERENCES.c.job_id == UPLOAD_JOB_ID, REFERENCES.c.create_time < uploaded_before_ms
        query = REFERENCES.select().where(*is_old_upload)
        with self._write_lock, self._catalog.begin_transaction() as connection:
            rows = connection.execute(query).all()
            for owner in {row.owner for row in rows}:
                _delete_references(connection, owner, *is_old_upload)
        return {row.sha256 for row in rows}
