"""`foldline tokens`. It opens the orchestrator's database directly, so it also works while no server runs."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from foldline_services.orchestrator.tokens import TokenStore

app = typer.Typer(
    rich_markup_mode=None,
    help="Manage users' tokens. Run it with the orchestrator's FOLDLINE_HOME or FOLDLINE_JOB_DATABASE.",
)
_UserName = Annotated[str, Argument(metavar="NAME", help="The user, who owns the jobs that the token submits.")]


@contextmanager
def _open_token_store() -> Iterator[TokenStore]:
    from foldline_services.orchestrator.catalog import Catalog
    from foldline_services.orchestrator.tokens import TokenStore
    from foldline_services.runtime.settings import load_settings

    with closing(Catalog(load_settings())) as catalog:
        yield TokenStore(catalog)


@app.command("create", epilog="Example: foldline tokens create alice")
def create_token(
    user_name: _UserName,
    is_administrator: Annotated[bool, Option("--admin", help="Give access to all jobs, without limits.")] = False,
) -> None:
    """Print a new token. After the first, the server requires a token from everyone."""
    with _open_token_store() as tokens:
        print(tokens.create_token(user_name, is_administrator))
    print(f"This is the token of {user_name}. It is stored hashed, and cannot be shown again.", file=sys.stderr)


@app.command("list", epilog="Example: foldline tokens list")
def list_tokens() -> None:
    """Print each token's user, role, creation time and state."""
    with _open_token_store() as tokens:
        for record in tokens.list_tokens():
            role = "administrator" if record.user.is_administrator else "user"
            state = "revoked" if record.is_revoked else "active"
            print(record.user.name, role, f"{record.create_time:%Y-%m-%dT%H:%M:%SZ}", state, sep="\t")


@app.command("revoke", epilog="Example: foldline tokens revoke alice")
def revoke_token(user_name: _UserName) -> None:
    """Make a user's token invalid at once. The user's jobs remain."""
    with _open_token_store() as tokens:
        tokens.revoke_token(user_name)
