"""What the benchmarks of operation share: separate servers, on PostgreSQL and a bucket, as on a cluster."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.foldline_services.backends import Bucket, Postgres
from tests.foldline_services.servers import Server
from tests.helpers import find_program


@dataclass
class Deployment:
    """A running PostgreSQL and bucket, on which servers can be started."""

    postgres: Postgres
    start_server: Callable[..., Server]  # takes services and settings, and returns a warm server

    def start_orchestrator(self, *stages: Server, **settings: object) -> Server:
        """Start an orchestrator that calls these stage servers."""
        addresses = {f"{name}_address": server.address for server in stages for name in server.services}
        return self.start_server("orchestrator", job_database=self.postgres.url, **addresses, **settings)


@contextmanager
def start_deployment() -> Iterator[Deployment]:
    """Yield a deployment, and stop all its processes afterwards."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bucket = stack.enter_context(Bucket(find_program("weed"), directory / "bucket", os.environ))

        def start_server(*services: str, **settings: object) -> Server:
            return stack.enter_context(
                Server(Path(tempfile.mkdtemp(dir=directory)), *services, store=bucket.url, **settings)
            )

        yield Deployment(stack.enter_context(Postgres(find_program("postgres"))), start_server)
