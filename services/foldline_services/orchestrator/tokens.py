"""Users' named tokens. Only their hashes are stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from foldline.errors import InputError, NotFoundError
from foldline_services.orchestrator.catalog import TOKENS, Catalog
from foldline_services.runtime.identity import Caller, validate_user_name

_IS_ACTIVE = TOKENS.c.revoke_time.is_(None)


@dataclass(frozen=True)
class TokenRecord:
    """What is known of a token, apart from its hash."""

    user: Caller
    create_time: datetime
    is_revoked: bool


def _hash_token(token: str) -> str:
    """A token has 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()


class TokenStore:
    """Creates, verifies and revokes tokens. A user has at most one active token. Every method blocks."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def create_token(self, user_name: str, is_administrator: bool = False) -> str:
        """Return a new token for `user_name`. It cannot be retrieved later."""
        validate_user_name(user_name)
        token = f"foldline_{secrets.token_hex(32)}"
        with self._catalog.begin_transaction() as connection:
            if connection.scalar(sa.select(sa.exists().where(TOKENS.c.user_name == user_name, _IS_ACTIVE))):
                raise InputError(f"user {user_name!r} already has a token; revoke it first to replace it")
            connection.execute(
                TOKENS.insert().values(
                    sha256=_hash_token(token),
                    user_name=user_name,
                    is_administrator=is_administrator,
                    create_time=time.time_ns() // 10**6,
                )
            )
        return token

    def revoke_token(self, user_name: str) -> None:
        """Make the user's token invalid. The user's jobs remain, for a later token of that name."""
        update = TOKENS.update().where(TOKENS.c.user_name == user_name, _IS_ACTIVE)
        with self._catalog.begin_transaction() as connection:
            if not connection.execute(update.values(revoke_time=time.time_ns() // 10**6)).rowcount:
                raise NotFoundError(f"user {user_name!r} has no active token")

    def list_tokens(self) -> list[TokenRecord]:
        """Return every token, revoked ones included, oldest first."""
        with self._catalog.begin_transaction() as connection:
            return [
                TokenRecord(
                    Caller(row.user_name, row.is_administrator),
                    datetime.fromtimestamp(row.create_time / 1000, UTC),
                    row.revoke_time is not None,
                )
                for row in connection.execute(TOKENS.select().order_by(TOKENS.c.create_time))
            ]

    def find_user(self, token: str) -> Caller | None:
        """Return the user of `token`, if it is active."""
        with self._catalog.begin_transaction() as connection:
            row = connection.execute(TOKENS.select().where(TOKENS.c.sha256 == _hash_token(token), _IS_ACTIVE)).first()
        return Caller(row.user_name, row.is_administrator) if row else None

    def has_tokens(self) -> bool:
        """Return whether a token was ever created. Revoking the last one must not open the server to everyone."""
        with self._catalog.begin_transaction() as connection:
            return connection.execute(TOKENS.select().limit(1)).first() is not None
