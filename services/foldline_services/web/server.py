"""The site's process, from start to stop."""

import asyncio
import gc
import logging
import secrets
import socket
import time
from contextlib import AsyncExitStack, nullcontext

import uvicorn
from pydantic import SecretStr

from foldline.errors import SetupError
from foldline_api.client import AsyncClient, UnreachableError
from foldline_services.runtime.process import create_stop_event, serve_metrics, start_log
from foldline_services.runtime.setting_types import split_listen_address
from foldline_services.web.app import create_app
from foldline_services.web.authentication import Authenticator
from foldline_services.web.backend import run_backend
from foldline_services.web.settings import WebSettings

_CONNECT_TIMEOUT_SECONDS = 120
_RECONNECT_TIMEOUT_SECONDS = 3  # after which a page reports that the orchestrator is unavailable
_RETRY_INTERVAL_SECONDS = 0.2
_SHUTDOWN_TIMEOUT_SECONDS = 5
_log = logging.getLogger(__name__)


def _bind_socket(address: str) -> socket.socket:
    """Reserve the port. Connections are refused until uvicorn listens on it."""
    host, port = split_listen_address(address)
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise SetupError(f"cannot listen on {address}: {error}") from error
    return listener


async def _wait_for_orchestrator(authenticator: Authenticator, timeout_seconds: float) -> None:
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            return await authenticator.validate_configuration()
        except UnreachableError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(_RETRY_INTERVAL_SECONDS)


async def _serve_site(settings: WebSettings) -> None:
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_bind_socket(settings.listen))
        exit_tasks: list[asyncio.Task[object]] = [stop_task := asyncio.create_task(create_stop_event().wait())]
        if not (address := settings.server):
            if settings.user_header and not settings.administrator_token:
                settings = settings.model_copy(update={"administrator_token": SecretStr(secrets.token_hex(32))})
            token = settings.administrator_token
            _log.info("starting the services")
            backend = await stack.enter_async_context(run_backend(token.get_secret_value() if token else None))
            address = backend.address
            exit_tasks.append(asyncio.create_task(backend.process.wait()))
        client = await stack.enter_async_context(AsyncClient(address, patience=_RECONNECT_TIMEOUT_SECONDS))
        authenticator = Authenticator(client, settings)
        config = uvicorn.Config(
            create_app(authenticator, settings),
            log_config=None,
            access_log=False,
            proxy_headers=False,  # FOLDLINE_WEB_PROXY_NETWORKS needs the connection's own address
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        server = uvicorn.Server(config)
        server.capture_signals = nullcontext  # type: ignore[assignment]
        startup = asyncio.create_task(_wait_for_orchestrator(authenticator, _CONNECT_TIMEOUT_SECONDS))
        stack.callback(startup.cancel)
        await asyncio.wait([startup, *exit_tasks], return_when=asyncio.FIRST_COMPLETED)
        if startup.done():
            startup.result()
            if settings.metrics_port:
                serve_metrics(split_listen_address(settings.listen)[0], settings.metrics_port)
            gc.freeze()  # a full collection of the imported modules would delay a request
            serving = asyncio.create_task(server.serve([listener]))
            _log.info("the site is at http://%s/", settings.listen)
            await asyncio.wait([serving, *exit_tasks], return_when=asyncio.FIRST_COMPLETED)
            server.should_exit = True
            await serving
        if not stop_task.done():
            raise SetupError("the services stopped; to use a `foldline serve` that is already running, pass --server")


def run_site(settings: WebSettings) -> None:
    """Serve until SIGTERM or SIGINT."""
    start_log()
    asyncio.run(_serve_site(settings))
