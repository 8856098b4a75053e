"""The orchestrator's gRPC API."""

import asyncio
import io
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib.metadata import version

import grpc
from dbos import DBOS, DBOSContextSetAuth, SetWorkflowID
from filelock import FileLock, Timeout

from foldline.core.artifacts import Artifact, find_artifacts
from foldline.core.sequence import MAX_DISORDER_LENGTH, MAX_LENGTH, MIN_LENGTH
from foldline.errors import FoldlineError, InputError, NotFoundError, SetupError, TooLargeError
from foldline.pipeline.fingerprint import compute_digest, compute_installation_fingerprint
from foldline.pipeline.operations import ListDatabasesRequest, ListDatabasesResponse
from foldline.pipeline.spec import MAX_FILES, MAX_MODELS, MAX_NAME_LENGTH, JobSpec
from foldline.pipeline.validation import check_database_names, complete_spec
from foldline_api.conversion import dump_message, from_message, to_message
from foldline_api.store import ObjectArtifactStore
from foldline_api.transport import split_chunks
from foldline_api.v1 import common_pb2
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.orchestrator_pb2_grpc import add_OrchestratorServiceServicer_to_server
from foldline_services.orchestrator import database
from foldline_services.orchestrator.access import AccessPolicy, derive_job_id
from foldline_services.orchestrator.artifact_references import UPLOAD_JOB_ID
from foldline_services.orchestrator.catalog import Catalog
from foldline_services.orchestrator.job_index import summarize_job
from foldline_services.orchestrator.job_records import JobRecords
from foldline_services.orchestrator.job_registry import JobRegistry
from foldline_services.orchestrator.jobs import ENDED, get_job, get_jobs
from foldline_services.orchestrator.scaler import run_scaler
from foldline_services.orchestrator.stage_client import StageClient
from foldline_services.orchestrator.tokens import TokenStore
from foldline_services.orchestrator.worker_pool import JobUsage
from foldline_services.orchestrator.workflow import JobWorkflow
from foldline_services.runtime.identity import CURRENT_CALLER, Caller
from foldline_services.runtime.service import Context, Service
from foldline_services.runtime.settings import Settings

_WATCH_INTERVAL_SECONDS, _DATABASE_QUERY_TIMEOUT_SECONDS = 0.05, 10
_CONCURRENT_VALIDATIONS = 3  # more threads would only keep the interpreter from answering status calls


class OrchestratorService(Service):
    """Accepts jobs, runs them through the stage services, and serves their results."""

    api_name = "foldline.v1.OrchestratorService"
    add_to_server = add_OrchestratorServiceServicer_to_server
    has_users = True

    def __init__(self, settings: Settings, store: ObjectArtifactStore) -> None:
        self._settings, self._store = settings, store
        self._stages, self._upload_locks = StageClient(settings), defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._validation_slots, self._acceptance_lock = asyncio.Semaphore(_CONCURRENT_VALIDATIONS), asyncio.Lock()
        # All servers have one executor id, and would resume each other's jobs.
        self._home_lock = FileLock(settings.home / "server.lock", blocking=False)

    async def start_service(self) -> None:
        """Open the database, and resume its unfinished jobs."""
        try:
            self._home_lock.acquire()
        except Timeout as error:
            raise SetupError(f"another orchestrator is using {self._settings.home}") from error
        await asyncio.to_thread(database.wait_for_database, self._settings)
        catalog = Catalog(self._settings)
        self._tokens, self._records = TokenStore(catalog), JobRecords(catalog, self._store)
        self._registry = JobRegistry(self._settings, self._records)
        self._access = AccessPolicy(self._settings, self._registry, self._records.references)
        self._workflow = JobWorkflow(self._stages, self._store, self._registry)
        database.launch_workflow_engine(self._settings)
        await self._registry.restore_jobs(database.EXECUTOR_ID)

    async def run_maintenance(self) -> None:
        """Run the retention policy, and the scaler if there is one."""
        scaler = [run_scaler(self._settings, self._stages)] if self._settings.scale_deployment else []
        await asyncio.gather(self._records.run_retention(self._settings.retention_days), *scaler)

    async def start_draining(self) -> None:
        """End the watch streams, and leave unfinished the jobs whose calls fail from now on."""
        self._stages.is_draining = True

    async def find_token_user(self, token: str) -> Caller | None:
        """Return the user whose active token this is."""
        return await asyncio.to_thread(self._tokens.find_user, token)

    async def has_user_tokens(self) -> bool:
        """Return whether any user's token was ever created."""
        return await asyncio.to_thread(self._tokens.has_tokens)

    async def _list_databases(self) -> ListDatabasesResponse | None:
        """Return None while the search service does not answer."""
        if "search" not in self._stages.addresses:
            return ListDatabasesResponse(databases=(), fingerprint="")
        with suppress(TimeoutError, FoldlineError):
            async with asyncio.timeout(_DATABASE_QUERY_TIMEOUT_SECONDS):
                return await self._stages.call_stage(ListDatabasesRequest(), JobUsage())
        return None

    async def GetServerInfo(self, request: api.GetServerInfoRequest, context: Context) -> api.GetServerInfoResponse:
        """Return the version, databases and limits."""
        settings, search = self._settings, await self._list_databases()
        installation = await asyncio.to_thread(compute_installation_fingerprint, None)
        return api.GetServerInfoResponse(
            version=version("foldline"),
            databases=search.databases if search else (),
            stages=list(self._stages.addresses),
            engine=settings.engine,
            fingerprint=compute_digest(installation, settings.engine, search.fingerprint) if search else "",
            limits=api.ServerLimits(
                min_sequence_length=MIN_LENGTH,
                max_sequence_length=MAX_LENGTH,
                max_disorder_sequence_length=MAX_DISORDER_LENGTH,
                max_models=MAX_MODELS,
                max_files=MAX_FILES,
                max_upload_bytes=settings.max_upload_mb * 2**20,
                max_unfinished_jobs=settings.max_jobs,
            ),
        )

    async def GetUser(self, request: api.GetUserRequest, context: Context) -> api.GetUserResponse:
        """Return the caller."""
        return api.GetUserResponse(user=await self._access.describe_user(CURRENT_CALLER.get(), request.include_usage))

    async def UploadArtifact(
        self, requests: AsyncIterator[api.UploadArtifactRequest], context: Context
    ) -> api.UploadArtifactResponse:
        """Store an input file."""
        content = io.BytesIO()
        async for request in requests:
            content.write(request.chunk)
            if content.tell() > self._settings.max_upload_mb * 2**20:
                raise TooLargeError(f"the upload is larger than the limit of {self._settings.max_upload_mb:,} MB")
        # The stream of a cancelled call ends like a complete one. Sending on such a call cancels this handler.
        await context.send_initial_metadata(())
        caller, artifact = CURRENT_CALLER.get(), await asyncio.to_thread(Artifact.from_content, content.getvalue())
        async with self._upload_locks[caller.name]:  # so that concurrent uploads cannot exceed the limit together
            await self._access.check_storage(caller, artifact)
            await asyncio.to_thread(self._store.write_artifact, content.getvalue())
            await asyncio.to_thread(self._records.references.add_references, caller.name, UPLOAD_JOB_ID, [artifact])
        return api.UploadArtifactResponse(artifact=to_message(artifact, common_pb2.Artifact))

    async def SubmitJob(self, request: api.SubmitJobRequest, context: Context) -> api.SubmitJobResponse:
        """Check a job and start it."""
        if len(request.request_id) > MAX_NAME_LENGTH:
            raise InputError(f"request_id: longer than {MAX_NAME_LENGTH} characters")
        try:
            request.spec.deadline.ToJsonString()
        except ValueError as error:
            raise InputError(f"deadline: expected a time in the years 1 to 9999 ({error})") from error
        caller, spec = CURRENT_CALLER.get(), from_message(request.spec, JobSpec)
        await self._access.check_artifacts(caller, list(find_artifacts(spec)))
        spec = await self._validate_spec(spec)
        message = to_message(spec, api.JobSpec)
        deadline = request.spec.deadline if request.spec.HasField("deadline") else None
        message.MergeFrom(
            api.JobSpec(
                deadline=deadline,
            )
        )
        if request.spec.reuse_job_id:
            with suppress(NotFoundError):
                message.reuse_job_id = (await self._access.get_job(caller, request.spec.reuse_job_id)).id
        # A client that disconnects must not leave a job in the database and out of the registry.
        job = await asyncio.shield(self._accept_job(caller, derive_job_id(caller, request.request_id), message))
        if from_message(job.spec, JobSpec) != spec or job.spec.deadline != message.deadline:
            raise InputError(f"request_id: it was used for another job, {job.id}")
        return api.SubmitJobResponse(job=job)

    async def _validate_spec(self, spec: JobSpec) -> JobSpec:
        async with self._validation_slots:
            spec = await asyncio.to_thread(complete_spec, spec, self._store, self._settings.engine)
        if missing := next((stage for stage in spec.stages if stage not in self._stages.addresses), None):
            advice = f"serve it too, or set FOLDLINE_{missing.upper()}_ADDRESS"
            raise SetupError(f"this server has no {missing} service; {advice}")
        if spec.databases and "search" in spec.stages and (search := await self._list_databases()):
            check_database_names(spec.databases, search.databases)
        return spec

    async def _accept_job(self, caller: Caller, job_id: str, spec: api.JobSpec) -> api.Job:
        async with self._acceptance_lock:
            with suppress(NotFoundError):
                return await self._access.get_job(caller, job_id)
            self._access.check_job_count(caller)
            await self._access.check_storage(caller)
            async with self._registry.register_job(job_id, caller.name, spec):
                with SetWorkflowID(job_id), DBOSContextSetAuth(caller.name, None):
                    await DBOS.start_workflow_async(self._workflow.run_job, dump_message(spec))
            return await self._registry.get_job(job_id)

    async def GetJob(self, request: api.GetJobRequest, context: Context) -> api.GetJobResponse:
        """Return a job's current state."""
        response = api.GetJobResponse(job=await self._access.get_job(CURRENT_CALLER.get(), request.id))
        response.job.queue_position = self._registry.queue.get_position(request.id)
        return response

    async def WatchJob(self, request: api.WatchJobRequest, context: Context) -> AsyncIterator[api.WatchJobResponse]:
        """Send a job now and at each change, until it has ended."""
        sent = None
        while not self._stages.is_draining:
            job = await self._access.get_job(CURRENT_CALLER.get(), request.id)
            if job is not sent and job != sent:
                yield api.WatchJobResponse(job=job)
            if (sent := job).state in ENDED:
                return
            await asyncio.sleep(_WATCH_INTERVAL_SECONDS)
        await context.abort(grpc.StatusCode.UNAVAILABLE, "the server is stopping")

    async def ListJobs(self, request: api.ListJobsRequest, context: Context) -> api.ListJobsResponse:
        """Return one page of jobs, newest first."""
        caller, live_jobs = CURRENT_CALLER.get(), self._registry.jobs
        owner, states = (
            None if caller.is_administrator else caller.name,
            {job.id: job.state for job in live_jobs.values()} if request.query else {},
        )
        page = await asyncio.to_thread(self._records.index.list_jobs, request, owner, states)
        # The index holds a job as it was submitted until its end is recorded.
        for job in page.jobs:
            if not job.HasField("end_time"):
                for current in [live_jobs[job.id]] if job.id in live_jobs else await get_jobs([job.id]):
                    job.CopyFrom(summarize_job(current))
                    job.queue_position = self._registry.queue.get_position(job.id)
        return page

    async def CancelJob(self, request: api.CancelJobRequest, context: Context) -> api.CancelJobResponse:
        """Stop a job, unless it has ended."""
        await self._access.get_job(CURRENT_CALLER.get(), request.id)
        if (await get_job(request.id)).state not in ENDED:
            await DBOS.cancel_workflow_async(request.id)
            if request.id not in self._registry.jobs:  # left unfinished by a local command of an earlier release
                await self._registry.record_ended_job(request.id)
        await self._registry.remove_finished_job(request.id)
        return api.CancelJobResponse(job=await get_job(request.id))

    async def DeleteJob(self, request: api.DeleteJobRequest, context: Context) -> api.DeleteJobResponse:
        """Delete a job that has ended."""
        await self._access.get_job(CURRENT_CALLER.get(), request.id)
        if (await get_job(request.id)).state not in ENDED:
            raise SetupError(f"job {request.id} has not ended; cancel it first")
        await self._registry.remove_finished_job(request.id)
        await asyncio.shield(self._records.delete_jobs([request.id]))
        return api.DeleteJobResponse()

    async def FetchFile(self, request: api.FetchFileRequest, context: Context) -> AsyncIterator[api.FetchFileResponse]:
        """Send one of a finished job's files."""
        job = await self._access.get_job(CURRENT_CALLER.get(), request.job_id)
        if request.name not in job.files:
            raise NotFoundError(f"job {job.id} has no file {request.name!r}")
        content = await asyncio.to_thread(self._store.read_artifact, Artifact(job.files[request.name].sha256))
        for chunk in split_chunks(content):
            yield api.FetchFileResponse(chunk=chunk)
