"""The gateway's replies, in a SQLite file. Every change is durable when its method returns."""

import hashlib
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from foldline.errors import BusyError
from foldline_services.gateway.form import GatewayRequest

SECONDS_PER_HOUR, SECONDS_PER_DAY = 3600, 86400
_RETENTION_SECONDS = 90 * SECONDS_PER_DAY
# A released format. `accepted` and `settled` are the Unix times of acceptance and completion.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS replies (
    id TEXT PRIMARY KEY, request_id TEXT NOT NULL, accepted REAL NOT NULL,
    title TEXT NOT NULL, sequence TEXT NOT NULL, address TEXT NOT NULL, preset TEXT NOT NULL, notes TEXT NOT NULL,
    job TEXT, refusal TEXT, settled REAL
);
CREATE INDEX IF NOT EXISTS by_request ON replies (request_id);
CREATE INDEX IF NOT EXISTS by_acceptance ON replies (accepted);
CREATE INDEX IF NOT EXISTS by_settling ON replies (settled);
"""


@dataclass(frozen=True, kw_only=True)
class Reply(GatewayRequest):
    """An accepted request, with the state of its job."""

    id: str
    request_id: str  # equal for all requests that one job can answer
    accept_time: float
    job_id: str | None = None
    rejection: str | None = None  # the orchestrator's message, if it created no job


_RENAMED_COLUMNS = {"accept_time": "accepted", "job_id": "job", "rejection": "refusal"}
_COLUMNS_BY_FIELD = {field.name: _RENAMED_COLUMNS.get(field.name, field.name) for field in fields(Reply)}


class Outbox:
    """Stores replies, and accepts at most `requests_per_hour` new ones in any hour."""

    def __init__(self, path: Path, requests_per_hour: int) -> None:
        self._path, self._requests_per_hour = path, requests_per_hour
        path.touch(mode=0o600)
        with self._begin_transaction() as database:
            database.executescript(_SCHEMA)

    @contextmanager
    def _begin_transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA synchronous = EXTRA")  # a commit then survives a power failure
            database.execute("BEGIN IMMEDIATE")
            yield database

    def add_request(self, request: GatewayRequest) -> bool:
        """Store `request` and return True; or return False if an equal request's reply is still pending."""
        digest = hashlib.sha256(f"{request.name} {request.sequence} {request.preset}".encode()).hexdigest()
        request_id, now = f"gateway-{digest}", time.time()
        with self._begin_transaction() as database:
            rows = database.execute("SELECT * FROM replies WHERE request_id = ? ORDER BY accepted", [request_id])
            job_id = None
            for row in rows.fetchall():
                if (row["title"], row["address"], row["settled"]) == (request.title, request.address, None):
                    return False
                job_id = row["job"] or job_id
            query = "SELECT count(*) FROM replies WHERE accepted > ?"
            if database.execute(query, [now - SECONDS_PER_HOUR]).fetchone()[0] >= self._requests_per_hour:
                raise BusyError(f"this server accepts {self._requests_per_hour} requests per hour; try again later")
            reply = Reply(**asdict(request), id=uuid.uuid4().hex, request_id=request_id, accept_time=now, job_id=job_id)
            columns = ", ".join(_COLUMNS_BY_FIELD.values())
            placeholders = ", ".join(f":{field}" for field in _COLUMNS_BY_FIELD)
            database.execute(f"INSERT INTO replies ({columns}) VALUES ({placeholders})", asdict(reply))
            database.execute("DELETE FROM replies WHERE settled < ?", [now - _RETENTION_SECONDS])
        return True

    def list_pending_replies(self) -> list[Reply]:
        """Return the replies that have not been sent, oldest first."""
        columns = ", ".join(f"{column} AS {field}" for field, column in _COLUMNS_BY_FIELD.items())
        with self._begin_transaction() as database:
            rows = database.execute(f"SELECT {columns} FROM replies WHERE settled IS NULL ORDER BY accepted")
            return [Reply(**row) for row in rows]

    def set_job(self, reply: Reply, job_id: str | None, rejection: str | None = None) -> None:
        """Record the job of `reply` or its rejection. With neither, the job is submitted again."""
        with self._begin_transaction() as database:
            database.execute("UPDATE replies SET job = ?, refusal = ? WHERE id = ?", [job_id, rejection, reply.id])

    def mark_reply_completed(self, reply: Reply) -> None:
        """Record that `reply` needs no further attempt."""
        with self._begin_transaction() as database:
            database.execute("UPDATE replies SET settled = ? WHERE id = ?", [time.time(), reply.id])
