"""`foldline web`."""

from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command("web", epilog="Example: foldline web --listen 127.0.0.1:8000")
def serve_site(
    server: Annotated[
        str | None, Option(metavar="ADDRESS", help="The orchestrator.  [default: start the services here]")
    ] = None,
    listen: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT",
            help="Beyond loopback, users need tokens or a sign-in proxy.  [default: 127.0.0.1:8000]",
        ),
    ] = None,
    metrics_port: Annotated[int | None, Option(metavar="PORT", help="Serve Prometheus metrics on this port.")] = None,
) -> None:
    """Serve web pages and an HTTP API for submitting jobs and viewing their results."""
    from foldline_services.runtime.setting_types import load_prefixed_settings
    from foldline_services.web.server import run_site
    from foldline_services.web.settings import WebSettings

    run_site(load_prefixed_settings(WebSettings, server=server, listen=listen, metrics_port=metrics_port))
