"""Jobs, as read from the workflow database."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from dbos import DBOS, WorkflowStatus

from foldline.errors import FoldlineError, NotFoundError
from foldline_api.conversion import parse_message
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.runtime.identity import ADMINISTRATOR

PROGRESS_EVENT = "progress"  # the event that holds a running job's stages
UNFINISHED = ["PENDING", "ENQUEUED"]
ENDED = (api.JOB_STATE_SUCCEEDED, api.JOB_STATE_FAILED, api.JOB_STATE_CANCELLED)
_STATES = {
    "SUCCESS": api.JOB_STATE_SUCCEEDED,
    "ERROR": api.JOB_STATE_FAILED,
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": api.JOB_STATE_FAILED,
    "CANCELLED": api.JOB_STATE_CANCELLED,
}


async def _convert_status(status: WorkflowStatus) -> api.Job:
    stored = status.output or (await DBOS.get_all_events_async(status.workflow_id)).get(PROGRESS_EVENT, {})
    job = parse_message(stored, api.Job)
    job.id = status.workflow_id
    if status.input:
        job.spec.CopyFrom(parse_message(status.input["args"][0], api.JobSpec))
    job.state = _STATES.get(status.status, api.JOB_STATE_RUNNING if job.stage else api.JOB_STATE_QUEUED)
    job.create_time.FromMilliseconds(status.created_at or 0)
    job.owner = status.authenticated_user or ADMINISTRATOR.name  # releases up to 0.6.0 stored no owner
    if job.state in ENDED:
        job.end_time.FromMilliseconds(status.completed_at or status.updated_at or 0)
    if job.state == api.JOB_STATE_FAILED:
        job.error = str(status.error or "the orchestrator stopped too many times during this job")
    return job


async def get_job(job_id: str) -> api.Job:
    """Read a job, or raise NotFoundError."""
    status = await DBOS.get_workflow_status_async(job_id) if job_id.isprintable() else None
    if status is None:
        raise create_not_found_error(job_id)
    return await _convert_status(status)


def create_not_found_error(job_id: str) -> NotFoundError:
    """Return the error for a job that does not exist, which must equal that for another user's job."""
    return NotFoundError(f"there is no job {job_id!r}")


async def get_jobs(job_ids: Iterable[str]) -> list[api.Job]:
    """Read those of a few hundred jobs that exist."""
    return [await _convert_status(status) for status in await DBOS.list_workflows_async(workflow_ids=list(job_ids))]


async def list_unfinished_jobs(executor_id: str) -> list[api.Job]:
    """Read the jobs that this executor has yet to finish."""
    statuses = await DBOS.list_workflows_async(status=UNFINISHED, executor_id=executor_id)
    return [await _convert_status(status) for status in statuses]


@asynccontextmanager
async def enforce_deadline(spec: api.JobSpec) -> AsyncIterator[None]:
    """Cancel the block, and raise FoldlineError, when the job's deadline passes."""
    remaining = spec.deadline.ToMilliseconds() / 1000 - time.time() if spec.HasField("deadline") else None
    try:
        async with asyncio.timeout(remaining):
            yield
    except TimeoutError:
        raise FoldlineError("the job's deadline passed") from None
