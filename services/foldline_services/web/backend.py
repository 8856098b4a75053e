"""The services that `foldline web` starts in a child process when it is given no server."""

import asyncio
import os
import signal
import sys
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from foldline.pipeline.spec import STAGES
from foldline_services.runtime.settings import load_settings

_SHUTDOWN_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Backend:
    """A running `foldline serve`, and the address of its orchestrator."""

    process: asyncio.subprocess.Process
    address: str


@asynccontextmanager
async def run_backend(administrator_token: str | None) -> AsyncIterator[Backend]:
    """Run the orchestrator, and each stage that has no FOLDLINE_*_ADDRESS, until the block ends.

    They listen on FOLDLINE_LISTEN if that is set, and otherwise on a socket that only this account can open.
    """
    settings = load_settings()
    # Not under TMPDIR, which can be longer than the limit of a socket's path.
    with tempfile.TemporaryDirectory(prefix="foldline-", dir="/tmp") as directory:
        listen = settings.listen if "listen" in settings.model_fields_set else f"unix:{directory}/socket"
        stages = [stage for stage in STAGES if not getattr(settings, f"{stage}_address")]
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__, "serve", *stages, "orchestrator", "--listen", listen),
            # Unfinished jobs resume at the next start, so stopping need not wait for their tasks.
            env=os.environ | {"FOLDLINE_TOKEN": administrator_token or "", "FOLDLINE_DRAIN_SECONDS": "0"},
            stdin=asyncio.subprocess.PIPE,
            start_new_session=True,  # Ctrl-C reaches only the site, which then stops the services
        )
        try:
            uses_tls = settings.tls_certificate and not listen.startswith("unix:")
            yield Backend(process, f"grpcs://{listen}" if uses_tls else listen)
        finally:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), _SHUTDOWN_TIMEOUT_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


def _stop_after_parent_exit() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is written, so this returns only when the parent's end is closed
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    from foldline_services.cli.main import main

    threading.Thread(target=_stop_after_parent_exit, daemon=True).start()
    main()
