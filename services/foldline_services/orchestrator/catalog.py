"""The tables beside the workflow engine's own: tokens, the job index, and who references each artifact."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from filelock import FileLock

from foldline.errors import FoldlineError
from foldline_services.runtime.service import TemporaryOutageError
from foldline_services.runtime.settings import Settings

_METADATA = sa.MetaData()
# Times are milliseconds since the Unix epoch.
TOKENS = sa.Table(
    "foldline_tokens",
    _METADATA,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("user_name", sa.Text, nullable=False),
    sa.Column("is_administrator", sa.Boolean, nullable=False),
    sa.Column("create_time", sa.BigInteger, nullable=False),
    sa.Column("revoke_time", sa.BigInteger),
)
JOBS = sa.Table(
    "foldline_jobs",
    _METADATA,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("create_time", sa.BigInteger, nullable=False),
    sa.Column("end_time", sa.BigInteger),  # null until the job's end is recorded here
    sa.Column("has_all_references", sa.Boolean, nullable=False),  # in REFERENCES; only an ended job can
    sa.Column("search_text", sa.Text, nullable=False),
    sa.Column("summary", sa.LargeBinary, nullable=False),  # a Job message, as ListJobs returns it
    sa.Index("foldline_jobs_by_time", "create_time", "id"),
    sa.Index("foldline_jobs_by_owner", "owner", "create_time", "id"),
    sa.Index("foldline_jobs_by_reference_state", "has_all_references"),
)
REFERENCES = sa.Table(
    "foldline_artifact_references",
    _METADATA,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("job_id", sa.Text, primary_key=True),  # empty for an upload
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("create_time", sa.BigInteger, nullable=False),
    sa.Index("foldline_artifact_references_by_job", "job_id"),
)
# The total size of the distinct artifacts that each owner references.
USAGE = sa.Table(
    "foldline_usage",
    _METADATA,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("stored_bytes", sa.BigInteger, nullable=False),
)


class Catalog:
    """The database of these tables: FOLDLINE_JOB_DATABASE, or else catalog.sqlite. Every method blocks."""

    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if settings.job_database:
            url = sa.make_url(settings.job_database.get_secret_value()).set(drivername="postgresql+psycopg")
            self._engine = sa.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 5})
        else:
            # A file of its own, so that listing jobs never waits for the workflow engine's writes.
            url = sa.URL.create("sqlite", database=str(settings.home / "catalog.sqlite"))
            self._engine = sa.create_engine(url, connect_args={"timeout": 30})
        with FileLock(settings.home / "migration.lock"), self.begin_transaction() as connection:
            if not settings.job_database:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers then wait for no writer
            _METADATA.create_all(connection)

    @contextmanager
    def begin_transaction(self) -> Iterator[sa.Connection]:
        """Yield a connection, and commit at the end. A failure of the database raises FoldlineError."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            is_outage = self._engine.name != "sqlite" and isinstance(error, sa.exc.OperationalError)
            error_class = TemporaryOutageError if is_outage else FoldlineError
            raise error_class(f"the job database cannot be used: {str(error.orig).partition('\n')[0]}") from error

    def close(self) -> None:
        """Close the pooled connections."""
        self._engine.dispose()
