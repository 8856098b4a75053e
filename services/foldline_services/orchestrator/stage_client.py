"""One attempt at a call to a stage service."""

import time
from collections import Counter
from functools import partial
from typing import Any

import grpc

from foldline.core.value import Value
from foldline.errors import FoldlineError, WorkerLostError
from foldline.pipeline.spec import STAGES
from foldline_api import transport
from foldline_api.conversion import from_message, to_message
from foldline_api.routes import ROUTES
from foldline_services.orchestrator import metrics
from foldline_services.orchestrator.worker_pool import JobUsage, NoWorkerError, WorkerPool
from foldline_services.runtime.identity import PROCESS_TOKEN
from foldline_services.runtime.settings import Settings


class StageClient:
    """The connections to the stage services, which all jobs share."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._metadata = settings, transport.create_auth_metadata(settings.token_text or PROCESS_TOKEN)
        self.addresses = {stage: address for stage in STAGES if (address := getattr(settings, f"{stage}_address"))}
        tls = transport.create_tls_credentials(settings.tls_ca) if settings.tls_certificate or settings.tls_ca else None
        self.pools = {
            address: WorkerPool(
                address,
                None if address == settings.own_address or address.startswith("unix:") else tls,
                settings.patience_seconds,
            )
            for address in self.addresses.values()
        }
        self.task_counts = Counter[str]()  # waiting or running, by stage
        self.is_draining = False
        for stage in self.addresses:
            metrics.TASKS.labels(stage).set_function(partial(self.task_counts.__getitem__, stage))

    async def call_stage(self, request: Value, usage: JobUsage, is_exclusive: bool = False) -> Any:
        """Return the response. Raise WorkerLostError if the server accepted the request and then died."""
        stage = ROUTES[type(request)].operation.stage
        pool, first_refusal_time = self.pools[self.addresses[stage]], None
        self.task_counts[stage] += 1
        try:
            while (response := await self._call_worker(request, pool, usage, is_exclusive)) is None:
                first_refusal_time = first_refusal_time or time.monotonic()
                if time.monotonic() - first_refusal_time > self._settings.patience_seconds:
                    raise NoWorkerError
            return response
        except NoWorkerError:
            raise FoldlineError(f"the {stage} service at {pool.address} does not answer") from None
        except WorkerLostError:
            metrics.LOST_TASKS.labels(stage).inc()
            raise
        finally:
            self.task_counts[stage] -= 1

    async def _call_worker(self, request: Value, pool: WorkerPool, usage: JobUsage, is_exclusive: bool) -> Value | None:
        """Return None if the server had gone before it accepted the request."""
        route = ROUTES[type(request)]
        method, message = route.operation.rpc_name, to_message(request, route.request_class)
        async with pool.acquire_worker(method, usage, is_exclusive) as worker:
            call = worker.channel.unary_unary(
                f"/{route.service_name}/{method}",
                route.request_class.SerializeToString,
                route.response_class.FromString,
            )(message, timeout=self._settings.task_seconds, metadata=self._metadata)
            try:
                if capacity := (await call.initial_metadata()).get(transport.CAPACITY_KEY):
                    worker.capacity[method] = int(capacity)
                    pool.dispatch_requests()
                return from_message(await call, route.operation.response_type)
            except grpc.aio.AioRpcError as error:
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise FoldlineError(f"a task took longer than {self._settings.task_seconds:g} s") from None
                # A pod's address may have passed to another service's pod.
                is_other_service = pool.is_multi_host and error.code() == grpc.StatusCode.UNIMPLEMENTED
                if error.code() not in transport.SERVER_LOST_CODES and not is_other_service:
                    raise transport.convert_rpc_error(error) from None
                worker.start_backoff()
                if capacity:
                    stage = route.operation.stage
                    raise WorkerLostError(f"the {stage} server died; it may have run out of memory") from None
                return None
            finally:
                call.cancel()
