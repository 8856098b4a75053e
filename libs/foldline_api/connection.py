"""A channel to the orchestrator, on which a call is repeated while the server is unreachable."""

# ruff: noqa: ASYNC109 (a blocking caller has no asyncio.timeout)

import asyncio
import copy
import os
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import grpc

from foldline.errors import FoldlineError
from foldline_api.transport import (
    CHANNEL_OPTIONS,
    SERVER_LOST_CODES,
    USER_KEY,
    convert_rpc_error,
    create_auth_metadata,
    create_tls_credentials,
)
from foldline_api.v1.orchestrator_pb2_grpc import OrchestratorServiceStub

_TLS_SCHEME = "grpcs://"
_RETRY_INTERVAL_SECONDS = 0.3


class UnreachableError(FoldlineError):
    """The server is not there, or went away."""


class Connection:
    """Its coroutines block and never suspend, so they need no event loop, and run within another's too."""

    def __init__(self, address: str, token: str | None, tls_ca: Path | str | None, timeout_seconds: float) -> None:
        self._address, self._timeout_seconds, self._has_answered = address, timeout_seconds, False
        self._metadata: tuple[tuple[str, str | bytes], ...] = create_auth_metadata(
            (token or os.environ.get("FOLDLINE_TOKEN", "")).strip()
        )
        if tls_ca and not address.startswith(_TLS_SCHEME):
            raise FoldlineError(f"tls_ca is for an address that starts with {_TLS_SCHEME}")
        self._credentials = (
            create_tls_credentials(tls_ca or os.environ.get("FOLDLINE_TLS_CA"))
            if address.startswith(_TLS_SCHEME)
            else None
        )
        self._channel = self._open_channel(grpc)
        self._stub = OrchestratorServiceStub(self._channel)

    def copy_with_credentials(self, token: str, user_name: str | None) -> Self:
        """Return a connection on the same channel that sends `token`, and acts as `user_name` if that is given."""
        connection = copy.copy(self)
        user_metadata = () if user_name is None else ((USER_KEY, user_name.encode()),)
        connection._metadata = (*create_auth_metadata(token.strip()), *user_metadata)
        return connection

    def _open_channel(self, library: Any) -> Any:
        if self._credentials:
            # Through a port forward, the address is not the name in the certificate.
            name = os.environ.get("FOLDLINE_TLS_SERVER_NAME")
            options = (*CHANNEL_OPTIONS, *[("grpc.ssl_target_name_override", name)] * bool(name))
            return library.secure_channel(self._address.removeprefix(_TLS_SCHEME), self._credentials, options)
        return library.insecure_channel(self._address, CHANNEL_OPTIONS)

    async def stream_replies(
        self, method: str, request: Callable[[], object], timeout: float | None = None
    ) -> AsyncGenerator[Any]:
        """Yield a call's replies. Every call is idempotent, so a broken stream starts again after yielding None."""
        outage_start, start = None, time.monotonic()
        while True:
            remaining = None if timeout is None else max(start + timeout - time.monotonic(), 0)
            try:
                async with aclosing(self._attempt_call(method, request(), remaining)) as replies:
                    async for reply in replies:
                        outage_start, self._has_answered = None, True
                        yield reply
                return
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED and timeout is not None:
                    raise TimeoutError(f"no end within {timeout:g} s") from error
                if error.code() not in SERVER_LOST_CODES:
                    self._has_answered = True
                    raise convert_rpc_error(error) from error
                outage_start = outage_start or time.monotonic()
                if not self._has_answered or time.monotonic() - outage_start >= self._timeout_seconds:
                    cause = "; its TLS certificate or handshake was refused" * ("handshake" in error.details().lower())
                    raise UnreachableError(f"no Foldline server answers at {self._address}{cause}") from error
            yield None
            await self._wait_before_retry()

    async def get_reply(self, method: str, request: Callable[[], object]) -> Any:
        """Return the one reply of a call."""
        return [reply async for reply in self.stream_replies(method, request)][-1]

    async def _attempt_call(self, method: str, request: object, timeout: float | None) -> AsyncGenerator[Any]:
        """Yield the call's replies, whether it streams or not."""
        send = getattr(self._stub, method)
        answer = send(request, timeout=timeout, metadata=self._metadata)
        if not isinstance(send, grpc.UnaryStreamMultiCallable):
            yield answer
            return
        try:
            for reply in answer:
                yield reply
        finally:
            answer.cancel()

    async def _wait_before_retry(self) -> None:
        time.sleep(_RETRY_INTERVAL_SECONDS)  # noqa: ASYNC251

    async def run_blocking[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function that would block an event loop."""
        return function(*arguments)

    async def close(self) -> None:
        """Close the channel."""
        self._channel.close()


class AsyncConnection(Connection):
    """The same, for an event loop."""

    @cached_property
    def _async_channel(self) -> grpc.aio.Channel:
        return self._open_channel(grpc.aio)  # on first use, since it belongs to the loop that is running

    @cached_property
    def _async_stub(self) -> OrchestratorServiceStub:
        return OrchestratorServiceStub(self._async_channel)

    def copy_with_credentials(self, token: str, user_name: str | None) -> Self:
        """Return the same as for Connection. The event loop must be running."""
        connection = super().copy_with_credentials(token, user_name)
        connection._async_channel, connection._async_stub = self._async_channel, self._async_stub
        return connection

    async def _attempt_call(self, method: str, request: object, timeout: float | None) -> AsyncGenerator[Any]:
        # If the server ends a call while grpc.aio is writing to it, INTERNAL takes the place of the real status.
        is_upload = isinstance(send := getattr(self._stub, method), grpc.StreamUnaryMultiCallable)
        start = send.future if is_upload else getattr(self._async_stub, method)
        call = start(request, timeout=timeout, metadata=self._metadata)
        try:
            if isinstance(call, grpc.aio.UnaryStreamCall):
                while (reply := await call.read()) is not grpc.aio.EOF:
                    yield reply
            else:
                yield await (self.run_blocking(call.result) if is_upload else call)
        finally:
            call.cancel()

    async def _wait_before_retry(self) -> None:
        await asyncio.sleep(_RETRY_INTERVAL_SECONDS)

    async def run_blocking[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function on a thread."""
        return await asyncio.to_thread(function, *arguments)

    async def close(self) -> None:
        """Close the channel."""
        await super().close()
        await self._async_channel.close()
