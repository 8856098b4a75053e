"""The gRPC method of each pipeline operation."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from foldline.core.value import Value
from foldline.pipeline.executor import OPERATIONS, Operation


@dataclass(frozen=True)
class Route:
    """An operation, its service's full name, and its message classes."""

    operation: Operation
    service_name: str
    request_class: Any
    response_class: Any


def _find_route(operation: Operation) -> Route:
    (service,) = import_module(f"foldline_api.v1.{operation.stage}_pb2").DESCRIPTOR.services_by_name.values()
    method = service.methods_by_name[operation.rpc_name]
    return Route(operation, service.full_name, GetMessageClass(method.input_type), GetMessageClass(method.output_type))


ROUTES: dict[type[Value], Route] = {key: _find_route(operation) for key, operation in OPERATIONS.items()}
