"""What the runtime requires of a service."""

from typing import Any

import grpc

from foldline.errors import FoldlineError
from foldline_services.runtime.identity import Caller

type Context = grpc.aio.ServicerContext[Any, Any]


class TemporaryOutageError(FoldlineError):
    """Something that a service depends on is unreachable. The call gets UNAVAILABLE, so clients repeat it."""


class Service:
    """A gRPC service with a life cycle. Every hook does nothing by default."""

    api_name: str  # as health checks and reflection give it
    has_users = False  # whether users' own tokens are valid for it

    def add_to_server(self, server: grpc.aio.Server) -> None:
        """Register the service's methods."""
        raise NotImplementedError

    async def start_service(self) -> None:
        """Run before the server accepts requests."""

    async def warm_up(self) -> None:
        """Run while the server accepts requests. The service reports itself healthy once this returns."""

    async def run_maintenance(self) -> None:
        """Run once all services are warm, for any length of time. An error stops the server."""

    async def find_token_user(self, token: str) -> Caller | None:
        """Return the user whose token this is, if the service has users."""
        return None

    async def has_user_tokens(self) -> bool:
        """Return whether any user's token was ever created."""
        return False

    def get_capacity(self, method: str) -> int:
        """Return how many calls of `method` the orchestrator may send at once, or 0 if that does not apply."""
        return 0

    async def start_draining(self) -> None:
        """Run when the server is told to stop, while requests under way may still finish."""

    def close(self) -> None:
        """Run last."""
