"""The clients of the orchestrator: AsyncClient for asyncio, and Client, which is the same but blocks."""

# ruff: noqa: ASYNC109 (a blocking caller has no asyncio.timeout)

import hashlib
import os
import uuid
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from copy import copy, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from foldline.errors import FoldlineError, InputError
from foldline_api.blocking import make_blocking_generator, make_blocking_method
from foldline_api.connection import AsyncConnection, Connection, UnreachableError
from foldline_api.transport import DEFAULT_ADDRESS, split_chunks
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.common_pb2 import Artifact

# The library's modules are imported where they are used, so that a program that only watches jobs starts quickly.
if TYPE_CHECKING:
    from foldline.core import artifacts
    from foldline.core.target import Target
    from foldline.pipeline.presets import Preset
    from foldline.pipeline.spec import DisorderFormat, DisorderMethod, RefinementEffort, RefinementProtocol

__all__ = ["AsyncClient", "Client", "File", "Files", "JobError", "JobOptions", "UnreachableError", "require_success"]

# A path, the content itself, or something that the server has: an upload, or a file of a job.
File = str | os.PathLike[str] | bytes | Artifact
Files = File | Iterable[File]
_FILE_TYPES = (str, os.PathLike, bytes, Artifact)


class JobOptions(TypedDict, total=False):
    """What every stage's call takes. They mean what they do in JobSpec and SubmitJobRequest."""

    name: str
    seed: int
    engine: str
    databases: list[str]
    deadline: datetime
    request_id: str
    no_templates: bool
    residues: str  # a range such as "19-147", which keeps its numbering


class JobError(FoldlineError):
    """A job that failed, was cancelled, or has yet to end. It is in `job`."""

    job: api.Job


def require_success(job: api.Job) -> api.Job:
    """Return `job` if it has succeeded, and otherwise raise JobError."""
    if job.state == api.JOB_STATE_SUCCEEDED:
        return job
    state = "was cancelled" if job.state == api.JOB_STATE_CANCELLED else "has not ended"
    error = JobError(job.error or f"job {job.id} {state}")
    error.job = job
    raise error


def _get_job_id(job: api.Job | str) -> str:
    return job if isinstance(job, str) else job.id


def _list_files(files: Files) -> Iterable[Any]:
    return files if isinstance(files, Iterable) and not isinstance(files, _FILE_TYPES) else [files]


def _read_utf8(path: Path) -> bytes:
    from foldline.formats.text import prefix_errors, read_text

    with prefix_errors(path):
        return read_text(path).encode()


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _select_residues(sequence: str, residues: str) -> Target:
    from foldline.core.sequence import parse_residue_range
    from foldline.formats.targets import parse_target_set  # it imports every reader

    target_set = parse_target_set(sequence, residue_range=parse_residue_range(str(residues)))
    target_set.raise_if_invalid()
    return target_set.targets[0]


class AsyncClient:
    """Every method raises FoldlineError, or one of its subclasses, with the server's message.

    An address that starts with grpcs:// uses TLS. `token` and `tls_ca` default to FOLDLINE_TOKEN and FOLDLINE_TLS_CA.
    A server that has answered and then goes away is waited for, for `patience` seconds.
    """

    _connection_class: type[Connection] = AsyncConnection

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        token: str | None = None,
        tls_ca: Path | str | None = None,
        patience: float = 120,
    ) -> None:
        self.address, self._connection = address, self._connection_class(address, token, tls_ca, patience)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connection. The jobs continue."""
        await self._connection.close()

    def copy_with_credentials(self, token: str, user_name: str | None = None) -> Self:
        """Return a client that shares this connection and sends `token`, never FOLDLINE_TOKEN. Do not close it.

        With an administrator's token, `user_name` makes its calls as that user.
        """
        client = copy(self)
        client._connection = self._connection.copy_with_credentials(token, user_name)
        return client

    async def _call_method(self, method: str, request: object) -> Any:
        return await self._connection.get_reply(method, lambda: request)

    async def get_server_info(self) -> api.GetServerInfoResponse:
        """Return the server's version, databases and limits."""
        return await self._call_method("GetServerInfo", api.GetServerInfoRequest())

    async def get_user(self, include_usage: bool = False) -> api.User:
        """Return the caller's name and role, and with `include_usage` its usage and limits."""
        return (await self._call_method("GetUser", api.GetUserRequest(include_usage=include_usage))).user

    async def upload(self, content: bytes) -> Artifact:
        """Store a file on the server, for a JobSpec to name."""
        reply = await self._connection.get_reply(
            "UploadArtifact", lambda: (api.UploadArtifactRequest(chunk=chunk) for chunk in split_chunks(content))
        )
        return reply.artifact

    async def submit(self, spec: api.JobSpec, request_id: str | None = None) -> api.Job:
        """Start a job. The same `request_id` returns the same job, instead of starting another."""
        if not isinstance(request_id, str | None):
            raise InputError(f"request_id: expected a string, got {type(request_id).__name__}")
        request = api.SubmitJobRequest(spec=spec, request_id=request_id or str(uuid.uuid4()))
        return (await self._call_method("SubmitJob", request)).job

    async def get(self, job_id: api.Job | str) -> api.Job:
        """Return the job's current state."""
        return (await self._call_method("GetJob", api.GetJobRequest(id=_get_job_id(job_id)))).job

    async def watch(self, job_id: api.Job | str, timeout: float | None = None) -> AsyncGenerator[api.Job]:
        """Yield the job now and at each change, until it has ended. Raise TimeoutError after `timeout` seconds."""
        request = api.WatchJobRequest(id=_get_job_id(job_id))
        async with aclosing(self._connection.stream_replies("WatchJob", lambda: request, timeout)) as replies:
            async for reply in replies:
                if reply:
                    yield reply.job

    async def wait(self, job_id: api.Job | str, timeout: float | None = None) -> api.Job:
        """Return the job once it has succeeded. Otherwise raise JobError, or TimeoutError while the job continues."""
        return require_success([job async for job in self.watch(job_id, timeout)][-1])

    async def list_jobs(self, query: str = "", page_token: str = "", page_size: int = 0) -> api.ListJobsResponse:
        """Return one page of the jobs that match `query`, newest first. ListJobsRequest describes the arguments."""
        request = api.ListJobsRequest(query=query, page_token=page_token, page_size=page_size)
        return await self._call_method("ListJobs", request)

    async def jobs(self) -> AsyncGenerator[api.Job]:
        """Yield the caller's jobs, or for an administrator all jobs, newest first."""
        request = api.ListJobsRequest()
        while True:
            page = await self._call_method("ListJobs", request)
            for job in page.jobs:
                yield job
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def cancel(self, job_id: api.Job | str) -> api.Job:
        """Stop a job. One that has ended stays as it is."""
        return (await self._call_method("CancelJob", api.CancelJobRequest(id=_get_job_id(job_id)))).job

    async def delete(self, job_id: api.Job | str) -> None:
        """Delete a job that has ended, and the artifacts that no other job has."""
        await self._call_method("DeleteJob", api.DeleteJobRequest(id=_get_job_id(job_id)))

    async def _get_job_with_files(self, job: api.Job | str) -> api.Job:
        return job if not isinstance(job, str) and job.files else await self.get(job)

    async def fetch(self, job: api.Job | str, name: str) -> bytes:
        """Return one of a finished job's files, checked against its hash."""
        job, pieces, digest = await self._get_job_with_files(job), list[bytes](), hashlib.sha256()
        request = api.FetchFileRequest(job_id=job.id, name=name)
        async for reply in self._connection.stream_replies("FetchFile", lambda: request):
            if reply is None:
                pieces, digest = [], hashlib.sha256()
            else:
                pieces.append(reply.chunk)
                digest.update(pieces[-1])
        if name in job.files and digest.hexdigest() != job.files[name].sha256:
            raise FoldlineError(f"{name} arrived damaged")
        return b"".join(pieces)

    async def download(self, job: api.Job | str, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write all of a finished job's files. Only files that Foldline wrote are replaced.

        Another sequence's result, or another task's models, are replaced only with `overwrite`.
        """
        from foldline.results.output_directory import OutputDirectory

        job = require_success(await self._get_job_with_files(job))
        files, task = {name: await self.fetch(job, name) for name in job.files}, job.spec.WhichOneof("task")
        sequence = None if task == "accuracy" else job.spec.target.sequence
        await self._connection.run_blocking(OutputDirectory(Path(folder), task, sequence, overwrite).write_files, files)

    async def _upload_file(self, file: File, is_text: bool = True) -> artifacts.Artifact:
        from foldline.core import artifacts

        if not isinstance(file, _FILE_TYPES):
            raise InputError(f"expected a path, bytes or an artifact for a file, got {type(file).__name__}")
        if not isinstance(file, bytes | Artifact):
            file = await self._connection.run_blocking(_read_utf8 if is_text else _read_bytes, Path(file))
        message = file if isinstance(file, Artifact) else await self.upload(file)
        return artifacts.Artifact(message.sha256, message.size)

    async def _upload_files(self, files: Files, is_text: bool = True) -> list[artifacts.Artifact]:
        return [await self._upload_file(file, is_text) for file in _list_files(files)]

    async def _upload_structure(self, file: File) -> dict[str, Any]:
        from foldline.pipeline.spec import format_label

        content = await self._upload_file(file)
        return {"name": "" if isinstance(file, bytes | Artifact) else format_label(Path(file).name), "content": content}

    async def _upload_structures(self, files: Files) -> list[dict[str, Any]]:
        return [await self._upload_structure(file) for file in _list_files(files)]

    async def _upload_evidence(self, msas: Files, templates: Files, restraints: Files = ()) -> dict[str, Any]:
        return {
            "msas": await self._upload_files(msas),
            "templates": await self._upload_structures(templates),
            "restraints": await self._upload_files(restraints, is_text=False),
        }

    async def _submit_task(self, task_name: str, task: dict[str, Any], sequence: str, options: JobOptions) -> api.Job:
        from foldline.pipeline.spec import create_spec
        from foldline_api.conversion import to_message

        if unknown := options.keys() - JobOptions.__optional_keys__:
            raise TypeError(f"{task_name}() got an unexpected keyword argument {min(unknown)!r}")
        fields: dict[str, Any] = dict(options)
        request_id, deadline, name = (
            fields.pop("request_id", None),
            fields.pop("deadline", None),
            fields.pop("name", ""),
        )
        target: Any = {"name": name, "sequence": sequence}
        if residues := fields.pop("residues", None):
            if task_name in ("accuracy", "refine", "disorder"):
                raise InputError(f"residues: not an option of {task_name}")
            target = replace(_select_residues(sequence, residues), name=name)
        spec = to_message(create_spec(task_name, task, target=target, **fields), api.JobSpec)
        if deadline is not None:
            try:
                spec.deadline.FromDatetime(deadline.astimezone())  # protobuf would take a time without a zone for UTC
            except (AttributeError, ValueError, OverflowError) as error:
                raise InputError(f"deadline: expected a datetime in the years 1 to 9999, got {deadline!r}") from error
        return await self.submit(spec, request_id)

    async def predict(
        self,
        sequence: str,
        *,
        preset: Preset = "standard",
        msas: Files = (),
        templates: Files = (),
        restraints: Files = (),
        reference: File | None = None,
        reference_chain: str = "",
        refinement: RefinementProtocol | None = None,
        refinement_effort: RefinementEffort | None = None,
        disorder: Literal["learned", "fast"] = "learned",
        **options: Unpack[JobOptions],
    ) -> api.Job:
        """Submit the whole pipeline, for model_1.pdb and the rest of an output directory."""
        from foldline.pipeline.spec import get_refinement_options

        task = await self._upload_evidence(msas, templates, restraints) | {
            "preset": preset,
            "reference": None if reference is None else await self._upload_structure(reference),
            "reference_chain": reference_chain,
            "refinement": get_refinement_options(refinement, refinement_effort),
            "disorder": disorder,
        }
        return await self._submit_task("predict", task, sequence, options)

    async def search(
        self, sequence: str, *, msas: Files = (), templates: Files = (), **options: Unpack[JobOptions]
    ) -> api.Job:
        """Submit a search, for msa.a3m and search.json."""
        return await self._submit_task("search", await self._upload_evidence(msas, templates), sequence, options)

    async def geometry(
        self,
        sequence: str,
        *,
        msas: Files = (),
        templates: Files = (),
        restraints: Files = (),
        **options: Unpack[JobOptions],
    ) -> api.Job:
        """Submit a prediction of distances and orientations, for restraints.npz."""
        task = await self._upload_evidence(msas, templates, restraints)
        return await self._submit_task("geometry", task, sequence, options)

    async def fold(
        self, sequence: str, restraints: File, *, models: int = 1, relax: bool = True, **options: Unpack[JobOptions]
    ) -> api.Job:
        """Submit the folding of an npz file, for model_1.pdb and on, and result.json."""
        uploaded = await self._upload_file(restraints, is_text=False)
        task = {"restraints": uploaded, "models": models or None, "skip_relax": not relax}
        return await self._submit_task("fold", task, sequence, options)

    async def accuracy(
        self,
        models: Files,
        *,
        sequence: str = "",
        msas: Files = (),
        chain: str = "",
        coarse: bool = False,
        estograms: bool = False,
        **options: Unpack[JobOptions],
    ) -> api.Job:
        """Submit the scoring of models of one sequence, by default the first's, for accuracy.json."""
        task = {
            "models": await self._upload_structures(models),
            "msas": await self._upload_files(msas),
            "chain": chain,
            "coarse": coarse,
            "estograms": estograms,
        }
        return await self._submit_task("accuracy", task, sequence, options)

    async def refine(
        self,
        model: File,
        *,
        sequence: str = "",
        msas: Files = (),
        chain: str = "",
        protocol: RefinementProtocol = "standard",
        effort: RefinementEffort = "laptop",
        **options: Unpack[JobOptions],
    ) -> api.Job:
        """Submit the refinement of anyone's model, for model_1.pdb and on, and result.json."""
        task = {
            "model": await self._upload_structure(model),
            "msas": await self._upload_files(msas),
            "chain": chain,
            "options": {"protocol": protocol, "effort": effort},
        }
        return await self._submit_task("refine", task, sequence, options)

    async def disorder(
        self,
        sequence: str = "",
        *,
        method: DisorderMethod | None = None,
        format: DisorderFormat = "tsv",
        fasta: File | None = None,
        models: int = 0,
        structures: Files = (),
        chain: str = "",
        per_structure: bool = False,
        events: bool = False,
        **options: Unpack[JobOptions],
    ) -> api.Job:
        """Submit a sequence, a FASTA file or structures, for disorder.json and a table."""
        task = {
            "method": method,
            "format": format,
            "fasta": None if fasta is None else await self._upload_file(fasta),
            "models": models,
            "structures": await self._upload_structures(structures),
            "chain": chain,
            "per_structure": per_structure,
            "events": events,
        }
        return await self._submit_task("disorder", task, sequence, options)


class _NonSuspendingClient(AsyncClient):
    _connection_class = Connection


class Client:
    """AsyncClient's arguments and methods, without `await`. Threads may share one."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        token: str | None = None,
        tls_ca: Path | str | None = None,
        patience: float = 120,
    ) -> None:
        self.address, self._inner = address, _NonSuspendingClient(address, token, tls_ca, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def copy_with_credentials(self, token: str, user_name: str | None = None) -> Self:
        """Return a client that shares this connection and sends `token`, as AsyncClient's method does."""
        client = copy(self)
        client._inner = self._inner.copy_with_credentials(token, user_name)
        return client

    close = make_blocking_method(AsyncClient.close)
    get_server_info = make_blocking_method(AsyncClient.get_server_info)
    get_user = make_blocking_method(AsyncClient.get_user)
    list_jobs = make_blocking_method(AsyncClient.list_jobs)
    upload = make_blocking_method(AsyncClient.upload)
    submit = make_blocking_method(AsyncClient.submit)
    get = make_blocking_method(AsyncClient.get)
    watch = make_blocking_generator(AsyncClient.watch)
    wait = make_blocking_method(AsyncClient.wait)
    jobs = make_blocking_generator(AsyncClient.jobs)
    cancel = make_blocking_method(AsyncClient.cancel)
    delete = make_blocking_method(AsyncClient.delete)
    fetch = make_blocking_method(AsyncClient.fetch)
    download = make_blocking_method(AsyncClient.download)
    predict = make_blocking_method(AsyncClient.predict)
    search = make_blocking_method(AsyncClient.search)
    geometry = make_blocking_method(AsyncClient.geometry)
    fold = make_blocking_method(AsyncClient.fold)
    accuracy = make_blocking_method(AsyncClient.accuracy)
    refine = make_blocking_method(AsyncClient.refine)
    disorder = make_blocking_method(AsyncClient.disorder)
