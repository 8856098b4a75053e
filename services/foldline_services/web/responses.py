"""Responses that the pages and the API share: rendered pages, errors and downloads."""

from typing import Any
from urllib.parse import quote, urlencode

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from foldline import errors
from foldline_api.client import UnreachableError
from foldline_services.web.authentication import TOKEN_COOKIE
from foldline_services.web.form_errors import FormError
from foldline_services.web.rendering import render_template

# The first class that matches applies.
_STATUS_CODES: dict[type[Exception], int] = {
    errors.TooLargeError: 413,
    errors.InputError: 422,
    errors.AccessError: 401,
    errors.NotFoundError: 404,
    errors.SetupError: 409,
    errors.BusyError: 429,
    UnreachableError: 503,
}


class ErrorResponse(BaseModel):
    """The body of a response whose status is 400 or more."""

    message: str
    fields: dict[str, list[str]] = Field(default={}, description="For status 422: every message of each invalid field.")


def create_page_response(request: Request, template_name: str, status_code: int = 200, **context: Any) -> Response:
    """Render a page for the request's user, if it has one."""
    session = getattr(request.state, "session", None)
    page = render_template(
        template_name,
        user=session and session.user,
        can_sign_out=TOKEN_COOKIE in request.cookies,
        path=request.scope["path"],
        **context,
    )
    return HTMLResponse(page, status_code)


def get_status_code(error: Exception) -> int:
    """Return the HTTP status of `error`."""
    if isinstance(error, HTTPException):
        return error.status_code
    return next((code for error_class, code in _STATUS_CODES.items() if isinstance(error, error_class)), 500)


def accepts_json(request: Request) -> bool:
    """Return whether the request comes from a client of the API or from the site's script."""
    return request.scope["path"].startswith("/api/") or request.headers.get("Accept") == "application/json"


def create_error_response(request: Request, error: Exception) -> Response:
    """Return `error` as JSON or as a page. A page that requires a user redirects to the sign-in page."""
    if isinstance(error, RequestValidationError):
        details, error = error.errors(), FormError()
        for detail in details:  # a location is "body", the task and the field; or "query" and the field
            names = [part for part in detail["loc"] if isinstance(part, str)]
            error.add_message(names[:3][-1], detail["msg"])
    status_code = get_status_code(error)
    message = error.detail if isinstance(error, HTTPException) else str(error)
    if accepts_json(request):
        body = ErrorResponse(message=message, fields=error.messages_by_field if isinstance(error, FormError) else {})
        headers = {"WWW-Authenticate": "Bearer"} if status_code == 401 else getattr(error, "headers", None)
        return JSONResponse(body.model_dump(), status_code, headers)
    if status_code == 401:
        next_path = quote(request.scope["path"]) if request.method == "GET" else "/"
        return RedirectResponse(f"/sign-in?{urlencode({'next': next_path})}", 303)
    return create_page_response(request, "error.html", status_code, message=message, status=status_code)


def create_attachment_header(filename: str) -> dict[str, str]:
    """Return the header that makes a browser save a response as `filename` (RFC 6266)."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='')}"}
