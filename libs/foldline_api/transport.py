"""What both ends of a connection agree on."""

from collections.abc import Iterator
from pathlib import Path

import grpc

from foldline import errors

DEFAULT_ADDRESS = "127.0.0.1:50051"
MAX_UPLOAD_BYTES = 4500 * 2**20  # restraints of 2,000 residues in float64 fit
_CHUNK_BYTES = 2**20

CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),  # a proxy would see the sequences and the token
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # A machine that dies closes no connection, and a call may validly be silent for hours.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
)
SERVER_OPTIONS = (
    ("grpc.so_reuseport", 0),  # a second server on the port is then an error instead of sharing it silently
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
)

# A stage sends this when it accepts a call: how many calls of that method it works on at once.
CAPACITY_KEY = "foldline-capacity"
# This comes with an error that Foldline raised, rather than gRPC: the name of its class.
ERROR_KEY = "foldline-error"
# An administrator sends this to make a call as another user: the name, in UTF-8.
USER_KEY = "foldline-user-bin"
SERVER_LOST_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)  # of a call whose server ended
STATUS_CODES: dict[type[errors.FoldlineError], grpc.StatusCode] = {
    errors.TooLargeError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.SetupError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.AccessError: grpc.StatusCode.UNAUTHENTICATED,
    errors.WorkerLostError: grpc.StatusCode.ABORTED,
}


def convert_rpc_error(failure: grpc.RpcError) -> errors.FoldlineError:
    """Return the Foldline error that a failed call stands for."""
    class_name = {key: value for key, value in failure.trailing_metadata() or ()}.get(ERROR_KEY)  # noqa: C416
    classes = [item for item, code in STATUS_CODES.items() if code == failure.code()]
    error_class = next((item for item in classes if class_name in (None, item.__name__)), errors.FoldlineError)
    return error_class(failure.details())


def create_auth_metadata(token: str | None) -> tuple[tuple[str, str], ...]:
    """Return the call metadata that carries `token`."""
    if token and not (token.isascii() and token.isprintable()):
        raise errors.InputError("a token must be one line of ASCII characters")
    return (("authorization", f"Bearer {token}"),) if token else ()


def create_tls_credentials(ca_path: Path | str | None) -> grpc.ChannelCredentials:
    """Return credentials that trust the certificates in the PEM file `ca_path`, or without one, gRPC's public ones."""
    return grpc.ssl_channel_credentials(Path(ca_path).read_bytes() if ca_path else None)


def split_chunks(content: bytes) -> Iterator[bytes]:
    """Yield `content` in pieces that fit in a message."""
    return (content[start : start + _CHUNK_BYTES] for start in range(0, len(content), _CHUNK_BYTES))
