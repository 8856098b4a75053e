"""The gateway's HTTP handler on a loopback port, without its orchestrator or mail server."""

from contextlib import contextmanager

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from foldline_services.gateway.settings import load_gateway_settings
from foldline_services.gateway.web import FormHandler

SECRET = "only-the-benchmark-knows"
SETTINGS = {"secret": SECRET, "mail_domains": "example.org", "mail_from": "foldline@example.net"}
SETTINGS |= {"smtp_host": "127.0.0.1", "smtp_security": "none", "poll_seconds": 0.05}


def create_settings(**changes):
    return load_gateway_settings(**SETTINGS | changes)


@contextmanager
def run_form_handler(outbox, **changes):
    """Yield the handler's base URL."""

    async def start_runner():
        runner = FormHandler(outbox, create_settings(**changes)).create_runner()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    with start_blocking_portal() as portal:
        runner = portal.call(start_runner)
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            portal.call(runner.cleanup)
