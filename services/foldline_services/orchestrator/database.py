"""Starting the workflow engine, on SQLite or PostgreSQL."""

import logging
import time

from dbos import DBOS, DBOSPortableJSONSerializer
from filelock import FileLock
from sqlalchemy import URL, create_engine, make_url
from sqlalchemy.exc import DBAPIError, OperationalError

from foldline.errors import SetupError
from foldline_services.runtime.settings import Settings

# DBOS resumes only the workflows of its own executor id and version. Steps are keyed by request hash, so every release
# can resume every job, and the version must never change.
EXECUTOR_ID, _WORKFLOW_VERSION = "server", "1"
_logger = logging.getLogger(__name__)


def wait_for_database(settings: Settings) -> None:
    """Wait until PostgreSQL answers. In a new installation it starts at the same time as the orchestrator."""
    if settings.job_database is None:
        return None
    url = make_url(settings.job_database.get_secret_value()).set(drivername="postgresql+psycopg")
    engine, start_time = create_engine(url, connect_args={"connect_timeout": 5}), time.monotonic()
    while True:
        try:
            engine.connect().close()
            return engine.dispose()
        except OperationalError as error:
            cause = f"PostgreSQL at {url.host} cannot be used: {str(error.orig).splitlines()[0]}"
            if time.monotonic() - start_time > settings.patience_seconds:
                raise SetupError(cause) from None
            _logger.info("waiting, since %s", cause)
        time.sleep(2)


def launch_workflow_engine(settings: Settings) -> None:
    """Migrate the database, and resume its unfinished workflows."""
    sqlite_path = settings.home / "jobs.sqlite"
    sqlite_url = URL.create("sqlite", database=str(sqlite_path)).render_as_string()
    DBOS(
        config={
            "name": "foldline",
            "system_database_url": settings.job_database.get_secret_value() if settings.job_database else sqlite_url,
            "serializer": DBOSPortableJSONSerializer(),  # the default one pickles
            "executor_id": EXECUTOR_ID,
            "application_version": _WORKFLOW_VERSION,
            "log_level": "CRITICAL",  # a job's failure is in its record, and the stage logs the cause
        }
    )
    try:
        with FileLock(settings.home / "migration.lock"):
            DBOS.launch()
    except DBAPIError as error:
        location = "in PostgreSQL" if settings.job_database else sqlite_path
        raise SetupError(f"the job database {location} cannot be used: {error.orig}") from error
