"""The commands that set up and run a server."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from foldline_services.cli.options import (
    Databases,
    MsaServer,
    Output,
    Workers,
)
from foldline_services.cli.status import exit_immediately, run_command

app = typer.Typer()
_MetricsPort = Annotated[int | None, Option(metavar="PORT", help="Serve Prometheus metrics on this port.")]

database_app = typer.Typer(rich_markup_mode=None, help="Make databases to search.")
app.add_typer(database_app, name="database")


class ServiceName(StrEnum):
    """A service that `serve` can run."""

    search = "search"
    geometry = "geometry"
    folding = "folding"
    accuracy = "accuracy"
    trrefine = "trrefine"
    refinement = "refinement"
    disorder = "disorder"
    orchestrator = "orchestrator"


@database_app.command(
    "build", epilog="Example: foldline database build uniprot_sprot.fasta.gz my_structures/ -o my_database"
)
def build_search_database(
    inputs: Annotated[
        list[Path], Argument(metavar="FILE...", help="FASTA, PDB or mmCIF files, or directories of them.")
    ],
    output: Output,
    hhsuite: Annotated[bool, Option("--hhsuite", help="For HHblits and HHsearch; needs HH-suite and MMseqs2.")] = False,
    workers: Workers = None,
) -> None:
    """Build a database of sequences, of templates or of both, for --database DIR."""
    from foldline.search.build import build_database
    from foldline_services.cli.progress import console, track_progress
    from foldline_services.runtime.settings import load_settings

    threads = load_settings(workers=workers).workers
    built = build_database(inputs, output, hhsuite, threads, lambda paths: track_progress(paths, "reading structures"))
    for reason in built.skipped_files:
        console.print(f"skipped {reason}")
    console.print(f"wrote {output}: {built.sequence_count:,} sequences, {built.chain_count:,} template chains")


@app.command("serve", epilog="Example: foldline serve --listen 127.0.0.1:50051 --metrics-port 9090")
def serve_services(
    services: Annotated[list[ServiceName] | None, Argument(metavar="[SERVICE]...", help="By default, all.")] = None,
    listen: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="HOST:PORT or unix:PATH. Beyond loopback, set FOLDLINE_TOKEN.  [default: 127.0.0.1:50051]",
        ),
    ] = None,
    metrics_port: _MetricsPort = None,
    databases: Databases = None,
    msa_server: MsaServer = None,
    workers: Workers = None,
    engine: Annotated[
        str | None, Option(metavar="NAME", help="The all-atom engine of jobs that name none.  [default: tmol]")
    ] = None,
) -> None:
    """Run gRPC services: search, geometry, folding, accuracy, trrefine, refinement, disorder, orchestrator."""
    from foldline_services.hosting import SERVICES, host_services
    from foldline_services.runtime.settings import load_settings

    settings = load_settings(
        listen=listen,
        metrics_port=metrics_port,
        workers=workers,
        databases=databases or None,
        msa_server=msa_server,
        engine=engine,
    )
    exit_immediately(run_command(lambda: host_services(services or SERVICES, settings)))


@app.command("gateway", epilog="Example: foldline gateway --listen 0.0.0.0:8080 --server 127.0.0.1:50051")
def serve_gateway(
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="[default: 127.0.0.1:8080]")] = None,
    server: Annotated[
        str | None, Option(metavar="ADDRESS", help="The orchestrator.  [default: 127.0.0.1:50051]")
    ] = None,
    metrics_port: _MetricsPort = None,
) -> None:
    """Take targets from a web form and e-mail their models, for CAMEO and CASP.

    It needs the variables FOLDLINE_GATEWAY_SECRET (or _NETWORKS), _MAIL_DOMAINS, _MAIL_FROM and _SMTP_HOST.
    """
    from foldline_services.gateway.server import run_gateway
    from foldline_services.gateway.settings import load_gateway_settings

    settings = load_gateway_settings(listen=listen, server=server, metrics_port=metrics_port)
    exit_immediately(run_command(lambda: run_gateway(settings)))
