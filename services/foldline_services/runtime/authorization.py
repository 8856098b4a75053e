"""Deciding who makes a call, from its metadata."""

import hmac
from collections.abc import Iterable, Mapping
from copy import replace
from typing import Any

from foldline.errors import AccessError
from foldline_api.transport import USER_KEY, create_auth_metadata
from foldline_services.runtime.identity import ADMINISTRATOR, PROCESS_TOKEN, Caller, validate_user_name
from foldline_services.runtime.service import Service


def _is_equal(token: str, expected_token: str | None) -> bool:
    return bool(expected_token) and hmac.compare_digest(token.encode(), str(expected_token).encode())


class Authorizer:
    """Accepts the administrator's token for every service, and a user's token only for a service that has users.

    A server that has neither kind of token treats every caller as the administrator.
    """

    def __init__(self, services: Iterable[Service], administrator_token: str | None) -> None:
        create_auth_metadata(administrator_token)  # rejects a token that no client could send
        self._administrator_token = administrator_token
        self._user_service = next((service for service in services if service.has_users), Service())

    async def identify_caller(self, metadata: Mapping[str, Any], service: Service | None) -> Caller:
        """Return the caller of `service`, or raise AccessError. A `service` of None is gRPC's reflection."""
        token = metadata.get("authorization", "").removeprefix("Bearer ")
        caller = await self._find_caller(token, is_stage=service is not None and not service.has_users)
        if caller is None:
            raise AccessError("the token is missing, wrong or revoked; give yours as FOLDLINE_TOKEN")
        if USER_KEY not in metadata:
            return caller
        if not caller.is_administrator:
            raise AccessError("only an administrator can make a call as another user")
        validate_user_name(user_name := metadata[USER_KEY].decode(errors="backslashreplace"))
        return Caller(user_name)

    async def _find_caller(self, token: str, is_stage: bool) -> Caller | None:
        if _is_equal(token, self._administrator_token) or (is_stage and _is_equal(token, PROCESS_TOKEN)):
            return ADMINISTRATOR
        # A stage reads any artifact by its hash, so it must not serve users.
        if token and not is_stage and (user := await self._user_service.find_token_user(token)):
            return user
        if self._administrator_token or await self._user_service.has_user_tokens():
            return None
        return replace(ADMINISTRATOR, is_anonymous=True)
