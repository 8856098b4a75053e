"""The gRPC service of any pipeline stage: decode the request, run the library's operation, encode the response."""

from functools import partial

import grpc
from google.protobuf.message import Message
from prometheus_client import Gauge

from foldline.core.artifacts import ArtifactStore
from foldline.pipeline.stages.base import create_stage
from foldline_api.conversion import from_message, to_message
from foldline_api.routes import ROUTES, Route
from foldline_services.runtime.service import Context, Service
from foldline_services.runtime.settings import Settings

_DEVICE = Gauge("foldline_device_info", "1 for the device that the geometry service computes on", ["device"])


class StageService(Service):
    """Serves the operations of the stage `name`."""

    def __init__(self, name: str, settings: Settings, store: ArtifactStore) -> None:
        self._name, self._stage = name, create_stage(name, settings, store)
        self._routes = {route.operation.rpc_name: route for route in ROUTES.values() if route.operation.stage == name}
        self.api_name = next(iter(self._routes.values())).service_name
        if settings.warm_engine:  # it is the slowest to start, so it starts before the other services are imported
            self._stage.start_engine(settings.engine)

    def add_to_server(self, server: grpc.aio.Server) -> None:
        """Register one method for each operation."""
        handlers = {
            name: grpc.unary_unary_rpc_method_handler(
                partial(self._handle_call, route),
                route.request_class.FromString,
                route.response_class.SerializeToString,
            )
            for name, route in self._routes.items()
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(self.api_name, handlers)])

    async def _handle_call(self, route: Route, request: Message, context: Context) -> Message:
        response = await self._stage.run_operation(from_message(request, route.operation.request_type))
        return to_message(response, route.response_class)

    async def warm_up(self) -> None:
        """Load the stage's networks."""
        await self._stage.load_networks()
        if self._name == "geometry":
            from foldline.nn.device import select_device

            _DEVICE.labels(select_device().type).set(1)

    def get_capacity(self, method: str) -> int:
        """Return how many calls of `method` the stage works on at once."""
        return self._stage.get_capacity(self._routes[method].operation.name)

    def close(self) -> None:
        """Stop the stage's worker processes."""
        self._stage.close()
