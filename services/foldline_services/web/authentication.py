"""Identifying the user of a request. The orchestrator verifies tokens and enforces ownership."""

import hmac
import ipaddress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from foldline.errors import AccessError, InputError, SetupError
from foldline_api.client import AsyncClient
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.runtime.setting_types import FORWARDING_HEADERS
from foldline_services.web.settings import WebSettings

TOKEN_COOKIE = "foldline_token"
PROXY_SECRET_HEADER = "X-Foldline-Proxy-Secret"
_MISSING_TOKEN_MESSAGE = "sign in, or send your token as the header 'Authorization: Bearer TOKEN'"


@dataclass(frozen=True)
class UserSession:
    """A user, and a client that makes every call as that user."""

    client: AsyncClient
    user: api.User


async def _get_session(request: Request) -> UserSession:
    return request.state.session  # set by GuardMiddleware


Session = Annotated[UserSession, Depends(_get_session)]


class Authenticator:
    """Creates the session of a request from its bearer token, its sign-in proxy's header or its cookie."""

    def __init__(self, client: AsyncClient, settings: WebSettings) -> None:
        self._client, self._settings = client, settings

    async def authenticate_request(self, request: Request) -> UserSession:
        """Return the request's session, or raise AccessError."""
        # A sign-in proxy may forward its own bearer token, so its header takes precedence.
        if user_name := self._get_proxy_user_name(request):
            return await self._create_proxy_session(user_name)
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = request.cookies.get(TOKEN_COOKIE, "")
        return await self.authenticate_token(request, token.strip())

    async def authenticate_token(self, request: Request, token: str) -> UserSession:
        """Return the session of `token`, or raise AccessError.

        An orchestrator without any token treats every caller as its administrator. That is passed on only to a
        direct request from this machine.
        """
        try:
            client = self._client.copy_with_credentials(token)
            user = await client.get_user()
        except (AccessError, InputError) as error:
            raise AccessError("the token is unknown or revoked" if token else _MISSING_TOKEN_MESSAGE) from error
        is_forwarded = any(name in request.headers for name in FORWARDING_HEADERS)
        if user.is_anonymous and (is_forwarded or self._settings.user_header or not self._settings.is_loopback_only):
            raise AccessError("this server has no tokens; its operator can create one with `foldline tokens create`")
        return UserSession(client, user)

    async def validate_configuration(self) -> None:
        """Raise SetupError if the site is reachable beyond loopback and has no way to identify users."""
        if self._settings.user_header:
            await self._create_proxy_session(None)
            return
        try:
            await self._client.copy_with_credentials("").get_user()
        except AccessError:
            return
        if not self._settings.is_loopback_only:
            raise SetupError(
                f"cannot serve {', '.join((self._settings.listen, *self._settings.hosts))} without users: run "
                "`foldline tokens create NAME`, or configure a sign-in proxy with FOLDLINE_WEB_USER_HEADER"
            )

    def _get_proxy_user_name(self, request: Request) -> str | None:
        settings = self._settings
        if not settings.user_header or len(names := request.headers.getlist(settings.user_header)) != 1:
            return None
        if settings.proxy_secret and not hmac.compare_digest(
            request.headers.get(PROXY_SECRET_HEADER, "").encode(), settings.proxy_secret.get_secret_value().encode()
        ):
            return None
        address = ipaddress.ip_address(request.client.host if request.client else "0.0.0.0")
        if settings.proxy_networks and not any(address in network for network in settings.proxy_networks):
            return None
        # Starlette decodes headers as Latin-1, and proxies send UTF-8.
        return names[0].encode("latin-1").decode(errors="backslashreplace").strip()

    async def _create_proxy_session(self, user_name: str | None) -> UserSession:
        token = self._settings.administrator_token
        is_administrator = user_name in self._settings.administrators
        client = self._client.copy_with_credentials(
            token.get_secret_value() if token else "", None if is_administrator else user_name
        )
        try:
            user = await client.get_user()
            if user_name is None and not user.is_administrator:
                raise AccessError
        except AccessError as error:
            raise SetupError("a sign-in proxy requires the administrator's token as FOLDLINE_TOKEN") from error
        return UserSession(client, user)
