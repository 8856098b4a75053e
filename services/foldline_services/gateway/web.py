"""The gateway's HTTP handler: access control, the form, and the responses."""

import asyncio
import base64
import hashlib
import hmac
import ipaddress
import logging
import re
import sqlite3

from aiohttp import web
from aiohttp.http import HttpProcessingError

from foldline.errors import BusyError, InputError
from foldline.formats.text import decode_text
from foldline_services.gateway.form import FormFields, get_field_values, parse_gateway_form
from foldline_services.gateway.outbox import SECONDS_PER_HOUR, Outbox
from foldline_services.gateway.settings import GatewaySettings
from foldline_services.runtime.setting_types import FORWARDING_HEADERS
from foldline_services.web.form_errors import FormError
from foldline_services.web.rendering import FORM_SCRIPT, STYLE_SHEET, render_template

MAX_REQUEST_BYTES = 2**16  # of a body, and of a URL
_READ_TIMEOUT_SECONDS = 30
_ACCEPTS_HTML = re.compile(r"(^|,)\s*text/html\s*($|,|;(?!\s*q=0(\.0*)?\s*($|,)))", re.IGNORECASE)
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(FORM_SCRIPT.encode()).digest()).decode()
_PAGE_HEADERS = _HEADERS | {
    "Cache-Control": "private, no-cache",  # with no-store, Firefox's Back clears the form
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
}
_log = logging.getLogger(__name__)


def _create_text_response(status: int, text: str) -> web.Response:
    body = f"{text}\n".encode(errors="replace")
    return web.Response(status=status, body=body, content_type="text/plain", charset="utf-8", headers=_HEADERS)


def _accepts_html(request: web.Request) -> bool:
    return bool(_ACCEPTS_HTML.search(request.headers.get("Accept", "")))


def _redact_request_line(record: logging.LogRecord) -> bool:
    """Replace the HTTP parser's errors, which quote the request line and so the secret."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = "rejected a malformed request: %s", (type(error).__name__,), None
    return True


_log.addFilter(_redact_request_line)


async def _read_body_fields(request: web.Request) -> FormFields:
    try:
        async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
            form = await request.post()
    except (ValueError, LookupError, RuntimeError, OSError, HttpProcessingError, web.RequestPayloadError) as error:
        raise InputError("the form could not be read; send it whole, uncompressed and in UTF-8") from error
    fields = []
    for name, value in form.items():
        content = value.file.read() if isinstance(value, web.FileField) else value
        fields.append((name, content if isinstance(content, str) else decode_text(bytes(content)) if content else ""))
    return fields


class FormHandler:
    """Serves the form, and stores each valid request in `outbox`."""

    def __init__(self, outbox: Outbox, settings: GatewaySettings) -> None:
        self._outbox, self._settings = outbox, settings
        self._path = "/submit" + (f"/{settings.secret.get_secret_value()}" if settings.secret else "")

    def create_runner(self) -> web.AppRunner:
        """Return the aiohttp runner, not yet set up."""
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_get("/healthz", self._handle_health_check)
        app.router.add_get("/{path:.*}", self._handle_request, allow_head=False)
        app.router.add_post("/{path:.*}", self._handle_request)
        return web.AppRunner(
            app,
            access_log=None,  # it would contain the secret
            logger=_log,
            max_line_size=MAX_REQUEST_BYTES,
            auto_decompress=False,
            keepalive_timeout=_READ_TIMEOUT_SECONDS,
            shutdown_timeout=5,
        )

    async def _handle_health_check(self, request: web.Request) -> web.Response:
        return _create_text_response(200, "ok")

    def _is_sender_allowed(self, request: web.Request) -> bool:
        if not self._settings.networks:
            return True
        # A proxy inside an allowed network would otherwise admit every client.
        if not self._settings.secret and any(name in request.headers for name in FORWARDING_HEADERS):
            return False
        sender = ipaddress.ip_address(request.remote or "0.0.0.0")
        return any(sender in network for network in self._settings.networks)

    def _is_submission(self, query: FormFields) -> bool:
        """Return whether a GET request's query is more than a link's parameters.

        An e-mail address under an unknown name counts, so that a misconfigured benchmark never gets status 200.
        """
        names = (*self._settings.sequence_fields, *self._settings.email_fields)
        return bool(get_field_values(query, names)) or any("@" in value for _, value in query)

    async def _handle_request(self, request: web.Request) -> web.Response:
        if not hmac.compare_digest(request.path.rstrip("/").encode(errors="replace"), self._path.encode()):
            return _create_text_response(404, "Not found.")
        if not self._is_sender_allowed(request):
            _log.info("rejected %s: it is a proxy, or outside the allowed networks", request.remote)
            return _create_text_response(403, "This server accepts no requests from your address.")
        fields = list(request.query.items())
        if request.method == "GET" and not self._is_submission(fields):
            return self._create_form_response(200, fields)
        try:
            fields += await _read_body_fields(request)
            if not fields:
                raise InputError("the request has no form; send one URL-encoded, or as multipart/form-data")
            gateway_request = parse_gateway_form(fields, self._settings)
            is_new = await asyncio.to_thread(self._outbox.add_request, gateway_request)
        except InputError as error:
            return self._reject_request(request, fields, 400, error)
        except web.HTTPRequestEntityTooLarge:
            message = f"the form is larger than the limit of {MAX_REQUEST_BYTES // 1024} KB"
            return self._reject_request(request, fields, 413, message)
        except BusyError as error:
            response = self._reject_request(request, fields, 429, error)
            response.headers["Retry-After"] = str(SECONDS_PER_HOUR)
            return response
        except sqlite3.Error as error:
            message = f"the request could not be stored ({error}); try again later"
            return self._reject_request(request, fields, 503, message)
        name, address = gateway_request.name, gateway_request.address
        _log.info("%s: %s from %s", name, "accepted" if is_new else "repeated", request.remote)
        confirmation = f"Accepted {name}. The reply will go to {address}.\n{gateway_request.notes}".strip()
        if _accepts_html(request):
            return self._create_form_response(200, [(self._settings.email_fields[0], address)], None, confirmation)
        return _create_text_response(200, confirmation)

    def _reject_request(
        self, request: web.Request, fields: FormFields, status: int, cause: Exception | str
    ) -> web.Response:
        _log.info("declined a request from %s: %a", request.remote, str(cause))
        if not _accepts_html(request):
            return _create_text_response(status, str(cause))
        errors = cause.messages_by_field if isinstance(cause, FormError) else {"form": [str(cause)]}
        return self._create_form_response(status, fields, errors)

    def _create_form_response(
        self, status: int, fields: FormFields, errors: dict[str, list[str]] | None = None, confirmation: str = ""
    ) -> web.Response:
        settings = self._settings
        aliases = {"title": settings.title_fields, "sequence": settings.sequence_fields, "email": settings.email_fields}
        page = render_template(
            "gateway.html",
            names={field: names[0] for field, names in aliases.items()},
            values={field: "\n".join(get_field_values(fields, names)) for field, names in aliases.items()},
            errors=errors or {},
            confirmation=confirmation,
            style_sheet=STYLE_SHEET,
            script=FORM_SCRIPT,
        )
        return web.Response(status=status, body=page, content_type="text/html", charset="utf-8", headers=_PAGE_HEADERS)
