"""Running a command's jobs on a server."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from foldline.core.artifacts import Artifact, find_artifacts
from foldline.errors import AccessError, BusyError, FoldlineError, SetupError
from foldline.pipeline.fingerprint import compute_digest
from foldline.pipeline.inputs import InputFiles
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.runner import FinishedJob, ProgressCallback
from foldline.pipeline.spec import JobSpec
from foldline.pipeline.validation import check_database_names
from foldline_api.client import AsyncClient, UnreachableError
from foldline_api.conversion import from_message, to_message
from foldline_api.v1 import orchestrator_pb2 as api

_MAX_WATCHED_JOBS = 16  # enough that a long target does not keep finished ones from their directories


class RemoteRunner:
    """A JobRunner for the orchestrator at `address`. `databases` are names of its own."""

    max_concurrent_jobs = 128  # enough to keep a server busy; the rest wait here, where Ctrl-C costs nothing

    def __init__(self, address: str, databases: Sequence[str] = ()) -> None:
        self._client, self._databases = AsyncClient(address), databases
        self._uploaded, self._unfinished_ids = set[Artifact](), set[str]()
        self._submission_lock, self._watch_slots = asyncio.Lock(), asyncio.Semaphore(_MAX_WATCHED_JOBS)
        self._job_ended = asyncio.Event()

    @asynccontextmanager
    async def open_session(self) -> AsyncIterator[None]:
        """Keep the connection open. At the end, cancel the jobs that are unfinished, if the server can be reached."""
        async with self._client:
            try:
                yield
            except UnreachableError:
                self._unfinished_ids.clear()
                raise
            finally:
                with suppress(FoldlineError):
                    async with self._submission_lock:
                        await asyncio.gather(*map(self._client.cancel, self._unfinished_ids))

    def is_fatal_error(self, error: Exception) -> bool:
        """Return whether the server is at fault, and not the job."""
        return isinstance(error, UnreachableError | AccessError | SetupError | BusyError)

    async def compute_fingerprint(self, spec: JobSpec) -> str:
        """Return a hash of the server's version, weights and databases, or a random one if it cannot tell them."""
        info = api.GetServerInfoResponse()
        try:
            info = await self._client.get_server_info()
        except FoldlineError as error:  # a server of release 0.6.0 lacks the method
            if self.is_fatal_error(error):
                raise
        if info.fingerprint:
            check_database_names(self._databases, info.databases)
        return compute_digest(info.fingerprint or str(uuid.uuid4()), self._databases)

    async def _submit_job(self, message: api.JobSpec, artifacts: set[Artifact], inputs: InputFiles) -> api.Job:
        async with self._submission_lock:  # in order, and with one file in memory at a time
            for artifact in artifacts - self._uploaded:
                await self._client.upload(await asyncio.to_thread(inputs.read_content, artifact))
            while True:
                self._job_ended.clear()
                try:
                    job = await self._submit_uninterrupted(message)
                    self._uploaded |= artifacts
                    return job
                except BusyError:
                    if not (self._unfinished_ids or self._job_ended.is_set()):
                        raise
                await self._job_ended.wait()  # the queue has space once one of this session's jobs has ended

    async def _submit_uninterrupted(self, message: api.JobSpec) -> api.Job:
        """Even if cancelled, learn the id of a job that the server accepts, so that the session cancels it."""
        submission = asyncio.create_task(self._client.submit(message))
        try:
            await asyncio.shield(submission)
        finally:
            await asyncio.wait([submission], timeout=5)
            if submission.done() and not submission.exception():
                self._unfinished_ids.add(submission.result().id)
            submission.cancel()
        return submission.result()

    async def run_job(
        self, spec: JobSpec, inputs: InputFiles, on_progress: ProgressCallback, equal_job_id: str = ""
    ) -> FinishedJob:
        """Upload the job's files, run it, and fetch its result."""
        message = to_message(spec, api.JobSpec)
        message.databases[:], message.reuse_job_id = self._databases, equal_job_id
        job = await self._submit_job(message, set(find_artifacts(spec)), inputs)
        async with self._watch_slots:
            async for job in self._client.watch(job):  # noqa: B020
                if job.state == api.JOB_STATE_RUNNING:
                    on_progress(from_message(job, JobProgress))
            self._unfinished_ids.discard(job.id)
            self._job_ended.set()
            if job.state != api.JOB_STATE_SUCCEEDED:
                raise FoldlineError(job.error or "cancelled")
            files = {name: await self._client.fetch(job, name) for name in job.files}
        return FinishedJob(job.id, files, tuple(job.warnings), tuple(job.unused_templates))
