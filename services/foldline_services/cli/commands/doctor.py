"""The commands that check, prepare and clean a machine."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from foldline.allatom.engine import DEFAULT_ENGINE
from foldline_services.cli.options import Databases, Engine

app = typer.Typer()


@app.command("doctor", epilog="Example: foldline doctor --database uniprot_sprot.fasta.gz")
def check_installation(
    database: Databases = None,
    engine: Engine = DEFAULT_ENGINE,
    server: Annotated[
        str | None, Option(metavar="ADDRESS", help="Check that this orchestrator answers, and not this machine.")
    ] = None,
) -> None:
    """Check that this machine can predict, and say how to fix what it lacks. Nothing is downloaded."""
    from foldline_services.cli.doctor import list_machine_checks, list_server_checks, run_checks

    run_checks(list_server_checks(server) if server else list_machine_checks(database, engine))


@app.command("download", epilog="Example: foldline download esm2")
def download_language_model(
    output_directory: Annotated[Path, Argument(metavar="DIR", help="The directory to write to.")],
) -> None:
    """Fetch ESM-2 (2.6 GB) into a directory, for a machine without a network. Nothing else is ever fetched."""
    from foldline.nn.esm_files import download_esm_files

    download_esm_files(output_directory)
    print(f"wrote {output_directory}; set FOLDLINE_ESM to that directory, or to its copy on the offline machine")


@app.command("clean", epilog="Example: foldline clean --dry-run")
def clean_cache(
    dry_run: Annotated[bool, Option("--dry-run", help="Show the sizes, and delete nothing.")] = False,
) -> None:
    """Show and free the cache of local runs. A server's jobs, and what a running command needs, are kept."""
    from foldline.pipeline.cache import LocalCache, measure_directory
    from foldline.pipeline.settings import PipelineSettings

    cache = LocalCache(PipelineSettings.from_environment().home)
    cache_bytes = measure_directory(cache.directory)
    print(f"{cache.directory}: {cache_bytes / 1e6:,.1f} MB of cache")
    if other_bytes := measure_directory(cache.home) - cache_bytes:
        print(f"{cache.home}: {other_bytes / 1e6:,.1f} MB of stored jobs, which are kept; see `foldline jobs delete`")
    if not dry_run:
        print(f"freed {cache.evict_files(max_bytes=0) / 1e6:,.1f} MB")
