"""The command line."""

import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer
from typer import Option

from foldline_services.cli.commands import disorder, doctor, export, jobs, models, operating, tokens, training, web
from foldline_services.cli.status import exit_immediately, run_command

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for module in (models, disorder, export, operating, web, doctor, training):
    app.add_typer(module.app)
app.add_typer(jobs.app, name="jobs")
app.add_typer(tokens.app, name="tokens")


@app.callback(invoke_without_command=True)
def _show_version_or_help(
    context: typer.Context, show_version: Annotated[bool, Option("--version", help="Print the version.")] = False
) -> None:
    """Foldline predicts a protein's structure from its sequence."""
    if context.invoked_subcommand is None:
        print(f"foldline {version('foldline')}" if show_version else context.get_help())


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its core logs errors that Foldline reports itself
    try:
        status = run_command(lambda: app(prog_name="foldline", standalone_mode=False))
    except typer.TyperException as error:
        print("foldline:", " ".join(error.format_message().split()), file=sys.stderr)
        status = 2
    # After a local run, a network may still be computing for a job that was cancelled.
    (exit_immediately if "foldline.pipeline.local" in sys.modules else sys.exit)(status)
