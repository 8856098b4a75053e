"""The site's settings: FOLDLINE_WEB_HOSTS for `hosts`, and so on."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from foldline.errors import InputError
from foldline_services.runtime.setting_types import (
    COMMA_SEPARATED,
    ListenAddress,
    Networks,
    Port,
    UrlSafeSecret,
    is_loopback_host,
    require_pattern,
    split_listen_address,
)

_PREFIX = "FOLDLINE_WEB_"
_HeaderName = Annotated[str, require_pattern("[A-Za-z0-9-]+", "a header name, such as X-Forwarded-User")]
_HostName = Annotated[
    str,
    require_pattern(r"[A-Za-z0-9_.-]+", "host names without a scheme or a port, such as foldline.example.org"),
    AfterValidator(str.lower),
]


class WebSettings(BaseSettings):
    """The settings of `foldline web`."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, enable_decoding=False, hide_input_in_errors=True
    )

    listen: ListenAddress = "127.0.0.1:8000"
    server: str | None = None  # None starts the services in a child process
    metrics_port: Port | None = None
    hosts: Annotated[tuple[_HostName, ...], COMMA_SEPARATED] = ()
    max_request_mb: int = Field(default=256, ge=1)

    user_header: _HeaderName | None = None
    proxy_networks: Networks = ()
    proxy_secret: UrlSafeSecret | None = None
    administrators: Annotated[tuple[str, ...], COMMA_SEPARATED] = ()
    # Sent only on behalf of a user whom the sign-in proxy has named.
    administrator_token: SecretStr | None = Field(default=None, validation_alias="FOLDLINE_TOKEN")

    @property
    def is_loopback_only(self) -> bool:
        """Whether only this machine can reach the site. A name in `hosts` implies a reverse proxy."""
        return all(map(is_loopback_host, (split_listen_address(self.listen)[0], *self.hosts)))

    @model_validator(mode="after")
    def _validate_proxy(self) -> Self:
        has_networks = self.proxy_networks and all(network.prefixlen for network in self.proxy_networks)
        if self.user_header and not (self.proxy_secret or has_networks):
            raise InputError(
                f"{_PREFIX}USER_HEADER: also set {_PREFIX}PROXY_SECRET or {_PREFIX}PROXY_NETWORKS, "
                "or any client could send the header"
            )
        if not self.user_header and (self.proxy_secret or self.proxy_networks or self.administrators):
            raise InputError(f"{_PREFIX}USER_HEADER: required by the other settings of a sign-in proxy")
        return self
