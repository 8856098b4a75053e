"""What the HTTP servers, the site and the gateway, share: types of settings, and checks of addresses."""

import ipaddress
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyNetwork, SecretStr, ValidationError
from pydantic_settings import BaseSettings

from foldline.errors import InputError

# A request that has one of these came through a reverse proxy.
FORWARDING_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


def require_pattern(pattern: str | re.Pattern[str], description: str) -> AfterValidator:
    """Return a validator that rejects a value that does not match `pattern`, with "expected `description`"."""

    def validate_value(value: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(pattern, value if isinstance(value, str) else value.get_secret_value()):
            raise ValueError(f"expected {description}")
        return value

    return AfterValidator(validate_value)


def split_listen_address(address: str) -> tuple[str, int]:
    """Return the host, without an IPv6 address's brackets, and the port of HOST:PORT."""
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def is_loopback_host(host: str) -> bool:
    """Return whether `host` is "localhost" or a loopback IP address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _split_list(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _strip_line_ending(value: Any) -> Any:
    return value.rstrip("\r\n") if isinstance(value, str) else value


# For a tuple field of a class whose configuration has enable_decoding=False.
COMMA_SEPARATED = BeforeValidator(_split_list)
Networks = Annotated[tuple[IPvAnyNetwork, ...], COMMA_SEPARATED]
Port = Annotated[int, Field(ge=1, le=65535)]
ListenAddress = Annotated[str, require_pattern(r".+:[0-9]{1,5}", "HOST:PORT, such as 127.0.0.1:8080")]
# A value that was read from a file may end with a line ending.
SingleLineSecret = Annotated[SecretStr, BeforeValidator(_strip_line_ending)]
UrlSafeSecret = Annotated[
    SingleLineSecret, require_pattern(r"[A-Za-z0-9_-]{16,}", "16 or more letters, digits, - and _")
]


def load_prefixed_settings[T: BaseSettings](settings_class: type[T], **overrides: Any) -> T:
    """Read `settings_class` from the environment and from the `overrides` that are not None.

    Raises InputError, which names every invalid variable.
    """
    try:
        return settings_class(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        messages: dict[str, str] = {}
        for detail in error.errors():
            name = settings_class.model_config["env_prefix"] + str(detail["loc"][0]).upper()
            messages.setdefault(name, detail["msg"].removeprefix("Value error, "))
        raise InputError("; ".join(f"{name}: {message}" for name, message in messages.items())) from None
