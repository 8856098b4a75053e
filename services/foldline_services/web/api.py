"""The JSON API."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from foldline_services.web.authentication import Session
from foldline_services.web.downloads import create_archive_response, create_file_response
from foldline_services.web.form_errors import FormError
from foldline_services.web.job_requests import JobRequest
from foldline_services.web.job_views import JobPage, JobView, list_job_views
from foldline_services.web.responses import ErrorResponse
from foldline_services.web.submission import rerun_job, submit_request

router = APIRouter(
    prefix="/api",
    # This only describes the scheme in the OpenAPI document. GuardMiddleware enforces it.
    dependencies=[Security(HTTPBearer(auto_error=False, description="A token from `foldline tokens create`."))],
    responses={"4XX": {"model": ErrorResponse}, "5XX": {"model": ErrorResponse}},
    generate_unique_id_function=lambda route: route.name,
)
_BINARY_SCHEMA = {"schema": {"type": "string", "format": "binary"}}


class UserView(BaseModel):
    """The caller, with the usage that counts toward the limits. A limit of null means none."""

    name: str
    is_administrator: bool
    unfinished_job_count: int
    max_unfinished_jobs: int | None
    stored_bytes: int
    max_stored_bytes: int | None


class SubmittedJobs(BaseModel):
    """The jobs of one request, in the order of its targets."""

    jobs: list[JobView]


@router.get("/user")
async def get_user(session: Session) -> UserView:
    """Return the caller's name, usage and limits."""
    user = await session.client.get_user(include_usage=True)
    return UserView(
        name=user.name,
        is_administrator=user.is_administrator,
        unfinished_job_count=user.unfinished_job_count,
        max_unfinished_jobs=user.max_unfinished_jobs or None,
        stored_bytes=user.stored_bytes,
        max_stored_bytes=user.max_stored_bytes or None,
    )


@router.post("/jobs", status_code=201)
async def submit_jobs(job_request: Annotated[JobRequest, Body()], session: Session) -> SubmittedJobs:
    """Check every input, and start the jobs. Status 422 lists all invalid fields, and 429 means a limit is reached."""
    jobs = await submit_request(session.client, job_request, FormError())
    return SubmittedJobs(jobs=[JobView.from_job(job) for job in jobs])


@router.get("/jobs")
async def list_jobs(
    session: Session,
    query: Annotated[str, Query(description="Words that the name, task, state, owner or id must all contain.")] = "",
    page_token: str = "",
    page_size: Annotated[int, Query(ge=1, le=200)] = 50,
) -> JobPage:
    """List the caller's jobs, newest first and without their files. The administrator sees every user's."""
    return await list_job_views(session.client, query, page_token, page_size)


@router.get("/jobs/{job_id}")
async def get_job(job_id: str, session: Session) -> JobView:
    """Return a job's state and progress, and its files once it has succeeded."""
    return JobView.from_job(await session.client.get(job_id))


@router.post("/jobs/{job_id}/cancel")
async def cancel_job(job_id: str, session: Session) -> JobView:
    """Stop a job. A job that has ended is unchanged."""
    return JobView.from_job(await session.client.cancel(job_id))


@router.post("/jobs/{job_id}/rerun", status_code=201)
async def run_job_again(
    job_id: str, session: Session, seed: Annotated[int | None, Query(ge=0, lt=2**32)] = None
) -> JobView:
    """Start a new job with the same inputs, and by default the same seed."""
    return JobView.from_job(await rerun_job(session.client, job_id, seed))


@router.delete("/jobs/{job_id}", status_code=204)
async def delete_job(job_id: str, session: Session) -> None:
    """Delete a job that has ended, with its files. An unfinished job gets status 409."""
    await session.client.delete(job_id)


@router.get(
    "/jobs/{job_id}/files/{filename}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": _BINARY_SCHEMA}}},
)
async def download_file(job_id: str, filename: str, session: Session) -> Response:
    """Return one file of a job that has succeeded."""
    return await create_file_response(session.client, job_id, filename)


@router.get(
    "/jobs/{job_id}/archive", response_class=Response, responses={200: {"content": {"application/zip": _BINARY_SCHEMA}}}
)
async def download_archive(job_id: str, session: Session) -> Response:
    """Return all files of a job that has succeeded, as a zip archive."""
    return await create_archive_response(session.client, job_id)
