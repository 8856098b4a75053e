"""The ASGI application."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from foldline.errors import FoldlineError
from foldline_services.web import api, pages
from foldline_services.web.authentication import Authenticator
from foldline_services.web.guards import HEALTH_PATH, GuardMiddleware
from foldline_services.web.rendering import SITE_SCRIPT, STYLE_SHEET
from foldline_services.web.responses import create_error_response
from foldline_services.web.settings import WebSettings

_CONSTANT_RESPONSES = {
    HEALTH_PATH: ("ok\n", "text/plain"),
    "/site.css": (STYLE_SHEET, "text/css"),
    "/site.js": (SITE_SCRIPT, "text/javascript"),
}


async def _get_constant_response(request: Request) -> Response:
    content, media_type = _CONSTANT_RESPONSES[request.scope["path"]]
    return Response(content, media_type=media_type, headers={"Cache-Control": "no-cache"})


def create_app(authenticator: Authenticator, settings: WebSettings) -> FastAPI:
    """Return the pages and the API behind their guards."""
    app = FastAPI(
        title="Foldline",
        summary="Submit structure prediction, scoring, refinement and disorder jobs, and fetch their results.",
        version=version("foldline"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # both documentation pages load scripts from another host
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=settings.max_request_mb * 2**20,
    )
    for error_class in (FoldlineError, HTTPException, RequestValidationError):
        app.add_exception_handler(error_class, create_error_response)
    app.state.authenticator, app.state.settings = authenticator, settings
    app.add_middleware(GuardMiddleware, settings=settings, authenticator=authenticator)
    app.include_router(api.router)
    app.include_router(pages.router)
    for path in _CONSTANT_RESPONSES:
        app.add_route(path, _get_constant_response)
    return app
