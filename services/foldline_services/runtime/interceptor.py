"""Around every call: the token is checked, errors become status codes, and metrics are kept."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

import grpc
from prometheus_client import Counter, Gauge, Histogram

from foldline.core.files import format_os_error
from foldline.errors import FoldlineError
from foldline_api.transport import CAPACITY_KEY, ERROR_KEY, STATUS_CODES
from foldline_services.runtime.authorization import Authorizer
from foldline_services.runtime.identity import CURRENT_CALLER
from foldline_services.runtime.service import Context, Service, TemporaryOutageError

_LABELS = ("service", "method")
_HANDLED = Counter("foldline_rpc_handled", "Calls that ended, by status", (*_LABELS, "code"))
_RUNNING = Gauge("foldline_rpc_in_flight", "Calls under way", _LABELS)
_SECONDS = Histogram(
    "foldline_rpc_seconds", "Duration of a call", _LABELS, buckets=(0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
)
_MAX_MESSAGE_LENGTH = 1000  # a status travels in a header, which has a size limit

_logger = logging.getLogger(__name__)


@asynccontextmanager
async def _observe_call(labels: list[str], context: Context) -> AsyncIterator[None]:
    code, start = grpc.StatusCode.OK, time.monotonic()
    _RUNNING.labels(*labels).inc()
    try:
        yield
    except asyncio.CancelledError, GeneratorExit:
        code = grpc.StatusCode.CANCELLED
        raise
    except grpc.aio.AbortError:
        code = context.code()
        raise
    except Exception as error:
        if isinstance(error, OSError):
            error = FoldlineError(format_os_error(error))
        if not (is_expected := isinstance(error, FoldlineError)):
            _logger.exception("%s failed", "/".join(labels))
        error_class = next((item for item in STATUS_CODES if isinstance(error, item)), FoldlineError)
        code = STATUS_CODES.get(error_class, grpc.StatusCode.INTERNAL)
        code = grpc.StatusCode.UNAVAILABLE if isinstance(error, TemporaryOutageError) else code
        message = str(error) if is_expected else f"{type(error).__name__}: {error}"
        await context.abort(code, " ".join(message.split())[:_MAX_MESSAGE_LENGTH], ((ERROR_KEY, error_class.__name__),))
    finally:
        _RUNNING.labels(*labels).dec()
        _HANDLED.labels(*labels, code.name).inc()
        _SECONDS.labels(*labels).observe(time.monotonic() - start)


class Interceptor(grpc.aio.ServerInterceptor):
    """Wraps every method of `services`, and sets CURRENT_CALLER for it. `token` is the administrator's."""

    def __init__(self, services: Iterable[Service], token: str | None) -> None:
        self._services = {service.api_name: service for service in services}
        self._authorizer = Authorizer(self._services.values(), token)

    async def intercept_service(self, continuation: Callable[..., Awaitable[Any]], handler_call_details: Any) -> Any:
        """Return the wrapped handler of a call."""
        handler = await continuation(handler_call_details)
        if handler is None or handler_call_details.method.startswith("/grpc.health."):  # probes have no token
            return handler
        name, method = labels = handler_call_details.method.split("/")[1:]
        service = self._services.get(name)
        try:
            caller = await self._authorizer.identify_caller(dict(handler_call_details.invocation_metadata), service)
        except FoldlineError as error:
            rejection = error

            async def reject_call(_requests: Any, context: Context) -> None:
                async with _observe_call(labels, context):
                    raise rejection

            return grpc.stream_stream_rpc_method_handler(reject_call)  # which reads no message first
        if service is None:
            return handler
        kind = next(kind for kind in ("unary_unary", "stream_unary", "unary_stream") if getattr(handler, kind))
        behaviour = getattr(handler, kind)

        async def handle_unary(request: Any, context: Context) -> Any:
            CURRENT_CALLER.set(caller)
            async with _observe_call(labels, context):
                if capacity := service.get_capacity(method):
                    await context.send_initial_metadata([(CAPACITY_KEY, str(capacity))])
                return await behaviour(request, context)

        async def handle_stream(request: Any, context: Context) -> None:
            CURRENT_CALLER.set(caller)
            async with _observe_call(labels, context):
                async for response in behaviour(request, context):
                    await context.write(response)

        return handler._replace(**{kind: handle_stream if handler.response_streaming else handle_unary})
