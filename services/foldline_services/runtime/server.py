"""One gRPC server for any set of services, from start to drained."""

import asyncio
import ipaddress
import logging
from collections.abc import Iterable

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import Gauge

from foldline.errors import InputError, SetupError
from foldline_api.transport import SERVER_OPTIONS
from foldline_services.runtime.interceptor import Interceptor
from foldline_services.runtime.process import create_stop_event, serve_metrics
from foldline_services.runtime.service import Service
from foldline_services.runtime.settings import Settings

_Status = health_pb2.HealthCheckResponse
_MIN_TOKEN_LENGTH = 16
_READY = Gauge("foldline_ready", "1 once a service's models are warm", ["component"])
_logger = logging.getLogger(__name__)


def _get_host(address: str) -> str:
    return "127.0.0.1" if address.startswith("unix:") else address.rpartition(":")[0]


def check_listening(settings: Settings) -> None:
    """Raise InputError for a bad address or TLS setting, or for a non-loopback address without a token."""
    address, host, port = settings.listen, _get_host(settings.listen), settings.listen.rpartition(":")[2]
    if not address.startswith("unix:") and not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise InputError(f"cannot listen on {address}: give HOST:PORT, such as 127.0.0.1:50051, or unix:PATH")
    try:
        is_local = host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        is_local = False
    if not is_local and len(settings.token_text or "") < _MIN_TOKEN_LENGTH:
        raise InputError(
            f"cannot listen on {address}: anything but loopback needs a FOLDLINE_TOKEN of {_MIN_TOKEN_LENGTH} "
            "characters or more"
        )
    if bool(settings.tls_certificate) != bool(settings.tls_key):
        raise InputError("TLS needs both FOLDLINE_TLS_CERTIFICATE and FOLDLINE_TLS_KEY")


def _bind_ports(server: grpc.aio.Server, health_server: grpc.aio.Server, settings: Settings) -> None:
    address, host = settings.listen, _get_host(settings.listen)
    try:
        if settings.tls_key and settings.tls_certificate and not address.startswith("unix:"):
            pair = settings.tls_key.read_bytes(), settings.tls_certificate.read_bytes()
            server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            server.add_insecure_port(address)
        if settings.own_address != address:
            server.add_insecure_port(settings.own_address)
        if settings.health_port:
            health_server.add_insecure_port(address := f"{host}:{settings.health_port}")
    except RuntimeError as error:
        cause = ", or do the TLS key and certificate not match" * bool(settings.tls_key)
        raise SetupError(f"cannot listen on {address}; is another server using it{cause}?") from error
    if settings.metrics_port:
        serve_metrics(host, settings.metrics_port)


async def run_server(services: Iterable[Service], settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT, or until a service fails to warm up."""
    services = list(services)
    names = [service.api_name for service in services]
    server = grpc.aio.server(interceptors=[Interceptor(services, settings.token_text)], options=SERVER_OPTIONS)
    health_server, checks = grpc.aio.server(options=SERVER_OPTIONS), health.aio.HealthServicer()
    for grpc_server in (server, health_server):
        health_pb2_grpc.add_HealthServicer_to_server(checks, grpc_server)
    reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    for name in ["", *names]:
        await checks.set(name, _Status.NOT_SERVING)

    async def warm_service(service: Service) -> None:
        ready = _READY.labels(service.api_name.rpartition(".")[2].removesuffix("Service").lower())
        await service.warm_up()
        ready.set(1)
        await checks.set(service.api_name, _Status.SERVING)

    async def warm_and_maintain() -> None:
        await asyncio.gather(*map(warm_service, services))
        await checks.set("", _Status.SERVING)
        _logger.info("ready on %s: %s", settings.listen, ", ".join(names))
        await asyncio.gather(stop.wait(), *(service.run_maintenance() for service in services))

    stop = create_stop_event()
    try:
        _bind_ports(server, health_server, settings)
        for service in services:
            service.add_to_server(server)
            await service.start_service()
        await server.start()
        if settings.health_port:
            await health_server.start()
        running = asyncio.create_task(warm_and_maintain())
        await asyncio.wait([running, asyncio.create_task(stop.wait())], return_when=asyncio.FIRST_COMPLETED)

        await checks.enter_graceful_shutdown()
        for service in services:
            await service.start_draining()
        failure = running.exception() if running.done() else None
        await server.stop(0 if failure else settings.drain_seconds)
        if failure:
            raise failure
    finally:
        for service in services:
            service.close()
