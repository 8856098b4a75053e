"""The gateway's process, from start to stop."""

import asyncio
import logging
import sqlite3

from aiohttp import web
from filelock import FileLock, Timeout

from foldline.errors import SetupError
from foldline_api.client import Client
from foldline_services.gateway.metrics import register_metrics
from foldline_services.gateway.outbox import Outbox
from foldline_services.gateway.reply_dispatcher import ReplyDispatcher
from foldline_services.gateway.settings import GatewaySettings
from foldline_services.gateway.web import FormHandler
from foldline_services.runtime.process import create_stop_event, serve_metrics, start_log
from foldline_services.runtime.setting_types import split_listen_address

_DRAIN_SECONDS = 15  # for a mail in progress, which would otherwise be sent again
_log = logging.getLogger(__name__)


async def _start_listening(runner: web.AppRunner, settings: GatewaySettings) -> None:
    host, port = split_listen_address(settings.listen)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except (OSError, OverflowError) as error:
        raise SetupError(f"cannot listen on {settings.listen}: {error}") from error
    if settings.metrics_port:
        serve_metrics(host, settings.metrics_port)


async def _serve_requests(outbox: Outbox, client: Client, settings: GatewaySettings) -> None:
    stop = create_stop_event()
    runner, dispatcher = FormHandler(outbox, settings).create_runner(), ReplyDispatcher(outbox, client, settings)
    await _start_listening(runner, settings)
    _log.info("ready on %s, with %d replies pending", settings.listen, len(outbox.list_pending_replies()))
    workers = [
        asyncio.create_task(asyncio.to_thread(loop))
        for loop in (dispatcher.run_submission_loop, dispatcher.run_reply_loop)
    ]
    # A worker returns only with an error. The process then exits, so that it accepts no request that it cannot answer.
    await asyncio.wait([*workers, asyncio.create_task(stop.wait())], return_when=asyncio.FIRST_COMPLETED)
    dispatcher.stop_event.set()
    await runner.cleanup()
    finished_workers, _ = await asyncio.wait(workers, timeout=_DRAIN_SECONDS)
    for worker in finished_workers:
        worker.result()


def run_gateway(settings: GatewaySettings) -> None:
    """Serve until SIGTERM or SIGINT. The caller should then exit at once, as a thread may be blocked on a socket."""
    start_log()
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = settings.home / "gateway.sqlite"
    try:
        with FileLock(settings.home / "gateway.lock", blocking=False), Client(settings.server, patience=0) as client:
            register_metrics(outbox := Outbox(path, settings.requests_per_hour))
            asyncio.new_event_loop().run_until_complete(_serve_requests(outbox, client, settings))
    except Timeout as error:
        raise SetupError(f"another gateway is using {settings.home}") from error
    except sqlite3.Error as error:
        raise SetupError(f"{path}: {error}") from error
