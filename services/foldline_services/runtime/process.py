"""What every long-running process sets up: its imports, its log, its metrics and its signals."""

import asyncio
import gc
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import start_http_server

from foldline.errors import SetupError


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Skip garbage collection during imports, whose millions of objects all stay, and exclude those from then on."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def start_log() -> None:
    """Send Foldline's log to standard error."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in ("foldline", "foldline_services"):
        logging.getLogger(package).setLevel(logging.INFO)


def serve_metrics(host: str, port: int) -> None:
    """Serve Prometheus metrics from a background thread."""
    try:
        start_http_server(port, host.strip("[]"))
    except OSError as error:
        raise SetupError(f"cannot serve metrics on port {port}: {error.strerror}") from error


def create_stop_event() -> asyncio.Event:
    """Return an event that SIGTERM and SIGINT set."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
