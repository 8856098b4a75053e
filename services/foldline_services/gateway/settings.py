"""The gateway's settings: FOLDLINE_GATEWAY_SECRET for `secret`, and so on."""

import re
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, Field, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from foldline.errors import InputError
from foldline.formats.confidence_scales import ConfidenceScale
from foldline.pipeline.settings import AbsolutePath
from foldline_api.transport import DEFAULT_ADDRESS
from foldline_services.runtime.setting_types import (
    COMMA_SEPARATED,
    ListenAddress,
    Networks,
    Port,
    SingleLineSecret,
    UrlSafeSecret,
    load_prefixed_settings,
    require_pattern,
)

_PREFIX = "FOLDLINE_GATEWAY_"
_DOMAIN_PATTERN = r"[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63}){0,8}"
# Narrower than the standard: %, ! and quotes can make a mail server relay a mail to another domain.
EMAIL_PATTERN = re.compile(
    rf"(?=[^@]{{1,64}}@)[A-Za-z0-9_][A-Za-z0-9_+=-]*(\.[A-Za-z0-9_+=-]+)*@(?P<domain>{_DOMAIN_PATTERN})"
)


_FieldNames = Annotated[tuple[str, ...], COMMA_SEPARATED, Field(min_length=1)]
_Domain = Annotated[str, require_pattern(_DOMAIN_PATTERN, "domains, such as example.org"), AfterValidator(str.lower)]
_Credential = Annotated[SingleLineSecret, require_pattern("[ -~]+", "one line of ASCII characters")]


class GatewaySettings(BaseSettings):
    """The settings of `foldline gateway`."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, enable_decoding=False, hide_input_in_errors=True
    )

    home: AbsolutePath = Field(default=user_data_path("foldline"), validation_alias="FOLDLINE_HOME")
    listen: ListenAddress = "127.0.0.1:8080"
    metrics_port: Port | None = None
    server: str = DEFAULT_ADDRESS
    poll_seconds: float = Field(default=5, gt=0)

    secret: UrlSafeSecret | None = None
    networks: Networks = ()
    mail_domains: Annotated[tuple[_Domain, ...], COMMA_SEPARATED, Field(min_length=1)]
    requests_per_hour: int = Field(default=300, ge=1)

    # The names that the form accepts for each field, in any case.
    title_fields: _FieldNames = ("TARGET", "TARGET-NAME", "TITLE")
    sequence_fields: _FieldNames = ("SEQUENCE",)
    email_fields: _FieldNames = ("REPLY-E-MAIL", "EMAIL")
    stoichiometry_fields: _FieldNames = ("STOICHIOMETRY",)

    preset: Literal["fast", "standard", "paper"] = "standard"
    scale: ConfidenceScale = ConfidenceScale.plddt
    author: Annotated[str, require_pattern(r"[A-Za-z0-9_.+-]{1,60}", "one word, such as 1234-5678-9012")] = "Foldline"

    mail_from: Annotated[str, require_pattern(EMAIL_PATTERN, "one address, such as foldline@example.org")]
    smtp_host: str
    smtp_security: Literal["starttls", "tls", "none"] = "starttls"
    smtp_port: Port | None = None
    smtp_user: _Credential | None = None
    smtp_password: _Credential | None = None

    @model_validator(mode="after")
    def _validate_security(self) -> Self:
        if not self.secret and not (self.networks and all(network.prefixlen for network in self.networks)):
            raise InputError(f"set {_PREFIX}SECRET or {_PREFIX}NETWORKS, so that not everyone can submit")
        if bool(self.smtp_user) != bool(self.smtp_password):
            raise InputError(f"a login needs both {_PREFIX}SMTP_USER and {_PREFIX}SMTP_PASSWORD")
        if self.smtp_password and self.smtp_security == "none":
            raise InputError(f"{_PREFIX}SMTP_SECURITY: none would send the password in the clear")
        return self


def load_gateway_settings(**overrides: Any) -> GatewaySettings:
    """Read the settings from the environment and from the `overrides` that are not None."""
    return load_prefixed_settings(GatewaySettings, **overrides)
