"""`foldline jobs`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from foldline_services.cli.options import Output, Overwrite
from foldline_services.cli.terminal import escape_control_characters

if TYPE_CHECKING:
    from foldline_api.client import Client
    from foldline_api.v1.orchestrator_pb2 import Job

app = typer.Typer(rich_markup_mode=None, help="Manage a server's jobs.")
JobId = Annotated[str, Argument(metavar="ID", help="From `jobs list`.")]
Server = Annotated[str | None, Option(metavar="ADDRESS", help="The orchestrator.  [default: 127.0.0.1:50051]")]


def _create_client(server: str | None) -> Client:
    from foldline_api.client import Client

    return Client(server) if server else Client()


def _print_job(job: Job) -> None:
    from foldline.formats.disorder import escape_cell
    from foldline_api.conversion import get_enum_name
    from foldline_api.v1.orchestrator_pb2 import JobState

    cells = (
        job.id,
        job.create_time.ToDatetime().isoformat(timespec="seconds") + "Z",
        job.spec.WhichOneof("task") or "",
        escape_cell(job.spec.target.name),
        get_enum_name(JobState, job.state),
        job.error or job.stage,
    )
    print(*map(escape_control_characters, cells), sep="\t", flush=True)


@app.command("list", epilog="Example: foldline jobs list --server 127.0.0.1:50051")
def list_jobs(server: Server = None) -> None:
    """Print each job's id, time, task, target, state, and stage or error; newest first."""
    with _create_client(server) as client:
        for job in client.jobs():
            _print_job(job)


@app.command("watch", epilog="Example: foldline jobs watch ID")
def watch_job(job_id: JobId, server: Server = None) -> None:
    """Print the job at each change, until it has ended."""
    from foldline_api.client import require_success

    with _create_client(server) as client:
        for job in client.watch(job_id):
            _print_job(job)
    require_success(job)


@app.command("fetch", epilog="Example: foldline jobs fetch ID -o out")
def fetch_job(job_id: JobId, output: Output, overwrite: Overwrite = False, server: Server = None) -> None:
    """Write a finished job's files into DIR."""
    with _create_client(server) as client:
        client.download(job_id, output, overwrite=overwrite)


@app.command("cancel", epilog="Example: foldline jobs cancel ID")
def cancel_job(job_id: JobId, server: Server = None) -> None:
    """Stop a job and its tasks."""
    with _create_client(server) as client:
        _print_job(client.cancel(job_id))


@app.command("delete", epilog="Example: foldline jobs delete ID")
def delete_job(job_id: JobId, server: Server = None) -> None:
    """Delete a job that has ended, with its files."""
    with _create_client(server) as client:
        client.delete(job_id)
