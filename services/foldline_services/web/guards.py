"""The checks that every request passes before its body is read, and the headers of every response."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldline.errors import FoldlineError
from foldline_services.runtime.setting_types import is_loopback_host, split_listen_address
from foldline_services.web.authentication import Authenticator
from foldline_services.web.responses import create_error_response
from foldline_services.web.settings import WebSettings

HEALTH_PATH = "/healthz"  # a probe sends any Host header
# Every other path requires a user, whether or not a route serves it.
PUBLIC_PATHS = frozenset({"/sign-in", "/sign-out", "/site.css", "/site.js", "/api/openapi.json"})
_DEFAULT_HEADERS = {
    # Firefox applies frame-src to the files that the embedded report saves.
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-src 'self' blob: data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, browsers send "Origin: null" from the site's own forms
    "X-Content-Type-Options": "nosniff",
}


def validate_host(request: Request, settings: WebSettings) -> None:
    """Reject DNS rebinding, in which another site's name resolves to this server's address."""
    host_header = request.headers.get("Host", "")
    with suppress(ValueError):
        host = (urlsplit(f"//{host_header}").hostname or "").removesuffix(".")
        if is_loopback_host(host) or host in settings.hosts:
            return
        if not settings.is_loopback_only:
            if host in (split_listen_address(settings.listen)[0].lower(), socket.gethostname().lower()):
                return
            ipaddress.ip_address(host)  # an IP address involves no DNS
            return
    raise HTTPException(421, f"the host {host_header!r} is not in this server's FOLDLINE_WEB_HOSTS")


def validate_origin(request: Request, settings: WebSettings) -> None:
    """Reject a request that a page of another origin made, unless it only opens one of the site's pages.

    Browsers send Sec-Fetch-Site to HTTPS and loopback origins, and Origin with every POST. Other clients send neither.
    """
    headers = request.headers
    if request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document":
        return
    if fetch_site := headers.get("Sec-Fetch-Site"):
        is_allowed = fetch_site in ("same-origin", "none")
    elif origin := headers.get("Origin"):
        # A reverse proxy may have rewritten Host.
        is_allowed = origin.partition("://")[2].lower() in (headers["Host"].lower(), *settings.hosts)
    else:
        is_allowed = True
    if not is_allowed:
        raise HTTPException(403, "this server accepts no requests from the pages of other sites")


class GuardMiddleware:
    """Checks the host, the origin and the user of each request, and puts the user in `request.state.session`."""

    def __init__(self, app: ASGIApp, settings: WebSettings, authenticator: Authenticator) -> None:
        self._app, self._settings, self._authenticator = app, settings, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, handler = Request(scope), self._app
        try:
            if scope["path"] != HEALTH_PATH:
                validate_host(request, self._settings)
                validate_origin(request, self._settings)
                if scope["path"] not in PUBLIC_PATHS:
                    request.state.session = await self._authenticator.authenticate_request(request)
        except (FoldlineError, HTTPException) as error:
            handler = create_error_response(request, error)
        return await handler(scope, receive, send_with_headers)
