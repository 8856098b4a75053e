"""Who makes a call. The interceptor determines it, and the orchestrator enforces ownership with it."""

import secrets
from contextvars import ContextVar
from dataclasses import dataclass

from foldline.errors import InputError

MAX_USER_NAME_LENGTH = 200


@dataclass(frozen=True)
class Caller:
    """A user. An anonymous caller is the administrator of a server that has no token."""

    name: str
    is_administrator: bool = False
    is_anonymous: bool = False


# The holder of FOLDLINE_TOKEN, and the owner of the jobs that were stored before there were users.
ADMINISTRATOR = Caller("administrator", is_administrator=True)
# Without FOLDLINE_TOKEN, an orchestrator sends this to the stages of its own process, which users must not call.
PROCESS_TOKEN = secrets.token_hex(32)
CURRENT_CALLER = ContextVar[Caller]("caller")


def validate_user_name(name: str) -> None:
    """Raise InputError unless `name` can own jobs."""
    if not (0 < len(name) <= MAX_USER_NAME_LENGTH and name.isprintable() and name == name.strip()):
        raise InputError(f"user name: expected 1 to {MAX_USER_NAME_LENGTH} printable characters, got {name[:60]!r}")
    if name.casefold() == ADMINISTRATOR.name:
        raise InputError(f"user name: {name!r} is reserved for the holder of FOLDLINE_TOKEN")
