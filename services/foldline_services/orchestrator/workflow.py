"""The library's pipeline as a durable workflow.

DBOS matches steps by position, which would tie a stored job to one stage order. So its steps serve as an append-only
log: a job that resumes reads the log, skips past its positions, and looks each request up by hash. Steps without a
hash, as releases up to 0.6.0 wrote them, are ignored, and such a job starts again from its spec.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextvars import Context

from dbos import DBOS, DBOSConfiguredInstance

from foldline.core.artifacts import ArtifactStore
from foldline.core.value import Value
from foldline.errors import FoldlineError
from foldline.pipeline.progress import JobProgress, StageTracker
from foldline.pipeline.resumable import Json, ResumableExecutor
from foldline.pipeline.spec import JobSpec
from foldline.pipeline.workflow import run_pipeline
from foldline_api.conversion import dump_message, from_message, parse_message, to_message
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.orchestrator import metrics
from foldline_services.orchestrator.job_registry import JobRegistry
from foldline_services.orchestrator.jobs import PROGRESS_EVENT, enforce_deadline
from foldline_services.orchestrator.stage_client import StageClient
from foldline_services.orchestrator.worker_pool import JobUsage
from foldline_services.runtime.identity import ADMINISTRATOR


class DurableExecutor(ResumableExecutor):
    """One job's StageExecutor over gRPC. Each call is a recorded step."""

    def __init__(self, stages: StageClient, store: ArtifactStore, job: api.Job) -> None:
        super().__init__(store)
        self._stages, self._job, self._usage, self._call_count = stages, job, JobUsage(job.owner), 0
        self._responses: dict[str, Json] = {}  # by request hash
        self.seconds_at_stages = 0.0  # with some task running, or waiting for a worker

    async def read_log(self) -> tuple[int, JobProgress]:
        """Load the recorded responses. Return the job's last step position, and the progress that it had made."""
        reused_steps = await DBOS.list_workflow_steps_async(id_) if (id_ := self._job.spec.reuse_job_id) else []
        steps = await DBOS.list_workflow_steps_async(self._job.id)
        outputs = [step["output"] for step in (*reused_steps, *steps) if isinstance(step["output"], dict)]
        self._responses = {output["request_hash"]: output["response"] for output in outputs if "request_hash" in output}
        if not steps:
            return 0, JobProgress()
        progress = (await DBOS.get_all_events_async(self._job.id)).get(PROGRESS_EVENT, {})
        return steps[-1]["function_id"], JobProgress.model_validate(progress)

    async def load_step(self, key: str) -> Json | None:
        """Return the response that is recorded under `key`, if any."""
        if (response := self._responses.get(key)) and self._job.spec.reuse_job_id:
            # Recorded for this job too, so that deleting the other one keeps the artifacts.
            await self._record_step(key, lambda: asyncio.sleep(0, response))
        return response

    async def run_step(self, key: str, request: Value, compute: Callable[[], Awaitable[Json]]) -> Json:
        """Return the response of `compute`, once it is recorded under `key`."""
        return (await self._record_step(key, compute))["response"]

    @DBOS.step(name="call_stage", preemptible=True)
    async def _record_step(self, key: str, compute: Callable[[], Awaitable[Json]]) -> Json:
        return {"request_hash": key, "response": await compute()}

    async def send_request(self, request: Value, is_exclusive: bool) -> Value:
        """Call the stage service, within the job's deadline."""
        self.seconds_at_stages -= time.monotonic() * (self._call_count == 0)
        self._call_count += 1
        try:
            async with enforce_deadline(self._job.spec):
                return await self._stages.call_stage(request, self._usage, is_exclusive)
        except FoldlineError:
            if self._stages.is_draining:
                await asyncio.Future()  # the job is not at fault: leave it unfinished, for the next start to resume
            raise
        finally:
            self._call_count -= 1
            self.seconds_at_stages += time.monotonic() * (self._call_count == 0)


@DBOS.dbos_class("Pipeline")
class JobWorkflow(DBOSConfiguredInstance):
    """The workflow of every job. Stored jobs refer to its class, instance and workflow by the names given here."""

    def __init__(self, stages: StageClient, store: ArtifactStore, registry: JobRegistry) -> None:
        self._stages, self._store, self._registry = stages, store, registry
        super().__init__("pipeline")

    @DBOS.workflow(name="job")
    async def run_job(self, stored_spec: Json) -> Json:
        """Run a job to its end, and return its Job message as JSON."""
        job = api.Job(id=DBOS.workflow_id, spec=parse_message(stored_spec, api.JobSpec))
        job.owner = DBOS.authenticated_user or ADMINISTRATOR.name

        async def publish_progress(progress: JobProgress) -> None:
            await DBOS.set_event_async(PROGRESS_EVENT, dump_message(message := to_message(progress, api.Job)))
            message.MergeFrom(job)
            self._registry.update_progress(message)

        async with self._registry.acquire_slot(job):
            start_time, executor = time.monotonic(), DurableExecutor(self._stages, self._store, job)
            # In a context of its own: within the workflow's, a query would be recorded as a step.
            last_position, progress = await asyncio.create_task(executor.read_log(), context=Context())
            for _ in range(last_position):
                DBOS.reserve_step()
            tracker = StageTracker(publish_progress, progress.finished_stages)
            output = await run_pipeline(job.id, from_message(job.spec, JobSpec), executor, tracker)
            metrics.RUNNING_SECONDS.inc(seconds := time.monotonic() - start_time)
            metrics.OWN_SECONDS.inc(seconds - executor.seconds_at_stages)
        for part in (output, tracker):
            job.MergeFrom(to_message(part, api.Job))
        if "result.json" in output.files:
            best = json.loads(await executor.read_artifact(output.files["result.json"]))["models"][0]
            job.mean_plddt, job.has_violations = best["mean_plddt"], bool(best["faults"])
        return dump_message(job)
