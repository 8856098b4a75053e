"""Submitting the jobs of a request."""

import asyncio
import hashlib
import tempfile
from pathlib import Path

from foldline.core.artifacts import find_artifacts
from foldline.errors import BusyError, FoldlineError
from foldline_api.client import AsyncClient
from foldline_api.conversion import to_message
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.web.form_errors import FormError
from foldline_services.web.job_requests import JobRequest
from foldline_services.web.planning import JobPlanner


async def submit_request(client: AsyncClient, request: JobRequest, errors: FormError) -> list[api.Job]:
    """Start the jobs of `request`; or start none, and raise `errors` with the messages of every invalid field added."""
    with tempfile.TemporaryDirectory(prefix="foldline-web-") as directory:
        planned_jobs = await asyncio.to_thread(JobPlanner(Path(directory), errors).plan_jobs, request)
        limit = (await client.get_user(include_usage=True)).max_unfinished_jobs
        if 0 < limit < len(planned_jobs):
            raise BusyError(f"these are {len(planned_jobs):,} jobs, and a user may have {limit:,} unfinished jobs")
        inputs_by_artifact = {artifact: inputs for spec, inputs in planned_jobs for artifact in find_artifacts(spec)}
        for artifact, inputs in inputs_by_artifact.items():
            await client.upload(await asyncio.to_thread(inputs.read_content, artifact))
    specs = [to_message(spec, api.JobSpec) for spec, _ in planned_jobs]
    jobs: list[api.Job] = []
    for spec in specs:
        # The spec is part of the id, so a corrected form starts its changed jobs and repeats none of the others.
        key = request.request_id.encode(errors="replace") + spec.SerializeToString(deterministic=True)
        try:
            jobs.append(await client.submit(spec, hashlib.sha256(key).hexdigest() if request.request_id else None))
        except FoldlineError as error:
            if not jobs:
                raise
            progress = f"{len(jobs):,} of {len(specs):,} jobs were submitted, but not {spec.target.name} and later ones"
            raise type(error)(f"{progress}: {error}") from error
    return jobs


async def rerun_job(client: AsyncClient, job_id: str, seed: int | None = None) -> api.Job:
    """Start a new job with the inputs of `job_id`, without its deadline, and with `seed` if that is given."""
    spec = (await client.get(job_id)).spec
    spec.ClearField("deadline")
    spec.ClearField("reuse_job_id")
    spec.seed = spec.seed if seed is None else seed
    return await client.submit(spec)
