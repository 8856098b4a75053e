"""The unfinished jobs, in memory: their slots, their status without a query, and their metrics."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import Context
from datetime import UTC, datetime
from functools import partial
from itertools import count

from sqlalchemy.exc import SQLAlchemyError

from foldline.errors import FoldlineError, NotFoundError
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.orchestrator import metrics
from foldline_services.orchestrator.job_queue import JobQueue
from foldline_services.orchestrator.job_records import JobRecords
from foldline_services.orchestrator.jobs import ENDED, enforce_deadline, get_job, list_unfinished_jobs
from foldline_services.runtime.service import TemporaryOutageError
from foldline_services.runtime.settings import Settings

_LONG_TARGET_RESIDUES = 400
_UNRECORDED = "its progress could not be recorded, perhaps for a full disk"
_MAX_STATUS_READS = 15  # of an ended job, about 5 s in all
_logger = logging.getLogger(__name__)


class JobRegistry:
    """Holds each job from its acceptance until the database says that it has ended."""

    def __init__(self, settings: Settings, records: JobRecords) -> None:
        self.jobs: dict[str, api.Job] = {}
        self._records = records
        # By default one more job than workers, so that the next target's geometry overlaps this one's folding.
        self.queue = JobQueue(settings.concurrent_jobs or settings.workers + 1)
        self._restored, self._removal_tasks = asyncio.Event(), set[asyncio.Task[None]]()
        self._database_retries_writes = settings.job_database is not None
        metrics.OLDEST_JOB.set_function(self._get_oldest_age)
        for name, state in (("queued", api.JOB_STATE_QUEUED), ("running", api.JOB_STATE_RUNNING)):
            metrics.JOBS.labels(name).set_function(partial(self.count_jobs, state))

    def count_jobs(self, *states: int) -> int:
        """Return the number of jobs in any of `states`."""
        return sum(job.state in states for job in list(self.jobs.values()))

    def count_unfinished_jobs(self, owner: str | None = None) -> int:
        """Return the number of queued and running jobs of `owner`, or of everyone."""
        return sum(job.state not in ENDED and owner in (None, job.owner) for job in self.jobs.values())

    def _get_oldest_age(self) -> float:
        return max((_get_age(job) for job in list(self.jobs.values()) if job.state not in ENDED), default=0)

    async def restore_jobs(self, executor_id: str) -> None:
        """Register the jobs that were unfinished when the server stopped."""
        await self._records.synchronize_index()
        for job in await list_unfinished_jobs(executor_id):
            job.state, job.stage = api.JOB_STATE_QUEUED, ""
            self.jobs[job.id] = job
        self._restored.set()

    @asynccontextmanager
    async def register_job(self, job_id: str, owner: str, spec: api.JobSpec) -> AsyncIterator[None]:
        """Register a new job, whose workflow the block starts."""
        self.jobs[job_id] = api.Job(id=job_id, owner=owner, spec=spec, state=api.JOB_STATE_QUEUED)
        self.jobs[job_id].create_time.GetCurrentTime()
        try:
            await asyncio.to_thread(self._records.add_job, self.jobs[job_id])
            yield
        except Exception as error:
            del self.jobs[job_id]
            with suppress(FoldlineError):  # or else the next start removes the rows
                await asyncio.to_thread(self._records.remove_job, job_id)
            if isinstance(error, TemporaryOutageError):
                raise
            raise FoldlineError(f"the job could not be recorded: {_get_first_line(error)}") from None
        with suppress(SQLAlchemyError, KeyError):  # the database's clock, as every later answer will have
            created = (await get_job(job_id)).create_time
            self.jobs[job_id].create_time.CopyFrom(created)

    async def get_job(self, job_id: str) -> api.Job:
        """Return a job, from memory if it is unfinished. Do not modify the result."""
        return self.jobs.get(job_id) or await get_job(job_id)

    def update_progress(self, job: api.Job) -> None:
        """Record the stages of a running job. Its entry is replaced, since watchers may hold the previous one."""
        if earlier := self.jobs.get(job.id):
            self.jobs[job.id] = api.Job(
                id=job.id,
                owner=earlier.owner,
                start_time=earlier.start_time if earlier.HasField("start_time") else datetime.now(UTC),
                spec=job.spec,
                state=api.JOB_STATE_RUNNING,
                create_time=earlier.create_time,
                stage=job.stage,
                finished_stages=job.finished_stages,
            )

    @asynccontextmanager
    async def acquire_slot(self, job: api.Job) -> AsyncIterator[None]:
        """Wait until the queue lets the job run, and remove the job after the block."""
        cause = _UNRECORDED
        try:
            await self._restored.wait()
            async with AsyncExitStack() as stack:
                async with enforce_deadline(job.spec):
                    is_long = len(job.spec.target.sequence) >= _LONG_TARGET_RESIDUES and not job.spec.HasField(
                        "disorder"
                    )
                    await stack.enter_async_context(self.queue.acquire_slot(job.id, job.owner, is_long))
                yield
        except Exception as error:
            cause = f"{_UNRECORDED}: {_get_first_line(error)}"
            raise
        finally:
            # In a context of its own: within the workflow's, a query would be recorded as a step.
            task = asyncio.get_running_loop().create_task(self.remove_finished_job(job.id, cause), context=Context())
            self._removal_tasks.add(task)
            task.add_done_callback(self._removal_tasks.discard)

    async def record_ended_job(self, job_id: str) -> None:
        """Write a job's final state to the catalog. If that fails, the retention task repeats it."""
        try:
            await self._records.record_job(job_id)
        except FoldlineError as error:
            _logger.warning("could not index job %s: %s", job_id, error)

    async def remove_finished_job(self, job_id: str, cause: str = _UNRECORDED) -> None:
        """Remove a job once the database says that it has ended."""
        for read_count in count():
            if job_id not in self.jobs:
                return
            with suppress(SQLAlchemyError, NotFoundError):
                if (job := await get_job(job_id)).state in ENDED:
                    self.queue.dismiss_job(job_id, job.owner)
                    await self.record_ended_job(job_id)
                    if self.jobs.pop(job_id, None):
                        metrics.record_ended_job(job, _get_age(job))
                    return
            # DBOS retries a write to PostgreSQL until it succeeds, but not one to SQLite.
            if (
                read_count >= _MAX_STATUS_READS
                and not self._database_retries_writes
                and (entry := self.jobs.get(job_id))
            ):
                self.jobs[job_id] = failed = api.Job()
                failed.MergeFrom(entry)
                failed.state, failed.error = api.JOB_STATE_FAILED, cause
                metrics.record_ended_job(failed, _get_age(failed))
                return
            await asyncio.sleep(min(0.005 * 1.5**read_count, 1))


def _get_first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _get_age(job: api.Job) -> float:
    return time.time() - job.create_time.ToMilliseconds() / 1000
