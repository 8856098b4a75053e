"""The pages. They work without JavaScript, which only adds chains, live updates and submission in place."""

import asyncio
import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.datastructures import FormData
from starlette.responses import JSONResponse, RedirectResponse

from foldline.errors import AccessError, FoldlineError
from foldline_services.web.authentication import TOKEN_COOKIE, Session
from foldline_services.web.downloads import (
    create_archive_response,
    create_file_response,
    create_report_response,
    has_report,
)
from foldline_services.web.form import get_form_values, parse_form
from foldline_services.web.form_errors import FormError
from foldline_services.web.job_views import JobView, list_job_views
from foldline_services.web.responses import accepts_json, create_page_response, get_status_code
from foldline_services.web.result_views import load_result_view
from foldline_services.web.submission import rerun_job, submit_request

router = APIRouter(include_in_schema=False)
_PAGE_SIZE = 25
_COOKIE_MAX_AGE_SECONDS = 30 * 86400
_MAX_SIGN_IN_BYTES = 4096
_MAX_UPLOAD_COUNT = 2000


def _redirect_locally(path: str, default_path: str = "/") -> Response:
    """Redirect to `path` if it is on this site. Browsers read "//host" and "/\\host" as other sites."""
    return RedirectResponse(path if re.fullmatch(r"/(?!/)[\w/?&=%+.~-]*", path, re.ASCII) else default_path, 303)


@router.get("/sign-in")
async def show_sign_in_form(request: Request, next: str = "/") -> Response:
    """Ask for a token."""
    return create_page_response(request, "sign_in.html", next_path=next, errors={})


@router.post("/sign-in", max_body_size=_MAX_SIGN_IN_BYTES)
async def create_sign_in_cookie(
    request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    """Store a valid token in a cookie that scripts cannot read."""
    try:
        await request.app.state.authenticator.authenticate_token(request, token := token.strip())
    except AccessError as error:
        message = str(error) if token else "enter your token"
        return create_page_response(request, "sign_in.html", 401, next_path=next, errors={"token": [message]})
    response = _redirect_locally(next)
    is_https = request.headers.get("Origin", "").startswith("https://")  # TLS ends at a reverse proxy
    response.set_cookie(TOKEN_COOKIE, token, _COOKIE_MAX_AGE_SECONDS, secure=is_https, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def delete_sign_in_cookie() -> Response:
    """Remove the token from the browser."""
    response = _redirect_locally("/sign-in")
    response.delete_cookie(TOKEN_COOKIE)
    return response


def _create_form_response(request: Request, form: FormData, error: FoldlineError | None = None) -> Response:
    response = create_page_response(
        request,
        "submit.html",
        get_status_code(error) if error else 200,
        values=get_form_values(form),
        errors=error.messages_by_field if isinstance(error, FormError) else {"form": [str(error)]} if error else {},
        max_request_mb=request.app.state.settings.max_request_mb,
    )
    response.headers["Cache-Control"] = "private, no-cache"  # with no-store, Firefox's Back clears the form
    return response


@router.get("/")
async def show_submission_form(request: Request) -> Response:
    """Show the empty form."""
    return _create_form_response(request, FormData())


@router.post("/")
async def submit_form(request: Request, session: Session) -> Response:
    """Start the form's jobs and go to them, or return the form with every error."""
    max_bytes, errors = request.app.state.settings.max_request_mb * 2**20, FormError()
    async with request.form(max_files=_MAX_UPLOAD_COUNT, max_part_size=max_bytes) as form:
        try:
            job_request = await asyncio.to_thread(parse_form, form, max_bytes, errors)
            jobs = await submit_request(session.client, job_request, errors)
        except FoldlineError as error:
            if accepts_json(request):
                raise
            return _create_form_response(request, form, error)
    location = f"/jobs/{jobs[0].id}" if len(jobs) == 1 else "/jobs"
    return JSONResponse({"location": location}) if accepts_json(request) else _redirect_locally(location)


@router.get("/jobs")
async def show_job_list(request: Request, session: Session, query: str = "", page_token: str = "") -> Response:
    """Show a page of the user's jobs, newest first."""
    page, usage = await asyncio.gather(
        list_job_views(session.client, query, page_token, _PAGE_SIZE), session.client.get_user(include_usage=True)
    )
    return create_page_response(request, "jobs.html", page=page, query=query, page_token=page_token, usage=usage)


@router.get("/jobs/{job_id}")
async def show_job(job_id: str, request: Request, session: Session) -> Response:
    """Show a job's progress, or its result."""
    job = await session.client.get(job_id)
    result = None if has_report(job) else await load_result_view(session.client, job)
    return create_page_response(
        request, "job.html", job=JobView.from_job(job), has_report=has_report(job), result=result
    )


@router.get("/jobs/{job_id}/report")
async def show_report(job_id: str, session: Session) -> Response:
    """Show the report alone, as the job's page embeds it."""
    return await create_report_response(session.client, job_id)


@router.post("/jobs/{job_id}/cancel")
async def cancel_job(job_id: str, session: Session, next: Annotated[str, Form()] = "") -> Response:
    """Stop a job, and return to the page that asked."""
    job = await session.client.cancel(job_id)
    return _redirect_locally(next, f"/jobs/{job.id}")


@router.post("/jobs/{job_id}/rerun")
async def run_job_again(job_id: str, session: Session) -> Response:
    """Start a new job with the same inputs, and go to it."""
    job = await rerun_job(session.client, job_id)
    return _redirect_locally(f"/jobs/{job.id}")


@router.post("/jobs/{job_id}/delete")
async def delete_job(job_id: str, session: Session, next: Annotated[str, Form()] = "") -> Response:
    """Delete a job that has ended, and go to the list."""
    await session.client.delete(job_id)
    return _redirect_locally(next, "/jobs")


@router.get("/jobs/{job_id}/files/{filename}")
async def download_file(job_id: str, filename: str, session: Session) -> Response:
    """Return one file. Unlike the API's route, it reports an error as a page."""
    return await create_file_response(session.client, job_id, filename)


@router.get("/jobs/{job_id}/archive")
async def download_archive(job_id: str, session: Session) -> Response:
    """Return all files as a zip archive. Unlike the API's route, it reports an error as a page."""
    return await create_archive_response(session.client, job_id)
