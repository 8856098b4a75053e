"""A job as the pages and the API present it."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, Self, cast

from pydantic import BaseModel, ConfigDict

from foldline.errors import InputError
from foldline.pipeline.forecast import Forecast
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.spec import JobSpec
from foldline_api.client import AsyncClient
from foldline_api.conversion import from_message, get_enum_name
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.disorder_pb2 import DisorderMethod

type JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


def _estimate_remaining_seconds(job: api.Job) -> float | None:
    with suppress(InputError):  # ListJobs omits a scoring job's models, without which its spec is invalid
        forecast, progress = Forecast(0), from_message(job, JobProgress)
        forecast.add_jobs({0: from_message(job.spec, JobSpec)})
        elapsed_seconds = time.time() - job.start_time.ToMilliseconds() / 1000
        forecast.update_job(0, progress, min(sum(item.seconds for item in job.finished_stages), elapsed_seconds))
        return round(forecast.estimate_remaining_seconds(elapsed_seconds), 1)
    return None


class FinishedStage(BaseModel):
    """A stage that has succeeded, with its wall-clock time."""

    stage: str
    seconds: float


class JobView(BaseModel):
    """A job's description, progress and outcome."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    name: str
    owner: str
    task: str
    mode: str
    """A prediction's preset, or a disorder job's method."""
    seed: int
    residue_count: int | None
    """Null for a disorder job of several proteins."""
    state: JobState
    create_time: datetime
    queue_position: int | None
    """From 1, while the job is queued."""
    stage: str
    """The running stage, or the one at which the job failed or was cancelled."""
    finished_stages: list[FinishedStage]
    remaining_seconds: float | None
    """A rough estimate, while the job is running."""
    error: str
    warnings: list[str]
    mean_plddt: float | None
    """Of model 1, from 0 to 100."""
    has_violations: bool
    """Whether model 1 has a structure violation, such as a knot."""
    files: dict[str, int]
    """The size in bytes of each file, by name."""

    @property
    def has_ended(self) -> bool:
        """Whether the state is final."""
        return self.state not in ("queued", "running")

    @classmethod
    def from_job(cls, job: api.Job) -> Self:
        """Convert the orchestrator's message."""
        task = job.spec.WhichOneof("task") or ""
        modes = {
            "predict": get_enum_name(api.Preset, job.spec.predict.preset),
            "disorder": get_enum_name(DisorderMethod, job.spec.disorder.method),
        }
        return cls(
            id=job.id,
            name=job.spec.target.name,
            owner=job.owner,
            task=task,
            mode=modes.get(task, ""),
            seed=job.spec.seed,
            residue_count=sum(map(len, job.spec.target.sequence.split(":"))) or None,
            state=cast(JobState, get_enum_name(api.JobState, job.state)),
            create_time=job.create_time.ToDatetime(UTC),
            queue_position=job.queue_position or None,
            stage=job.stage,
            finished_stages=[FinishedStage(stage=item.stage, seconds=item.seconds) for item in job.finished_stages],
            remaining_seconds=_estimate_remaining_seconds(job) if job.HasField("start_time") else None,
            error=job.error,
            warnings=list(job.warnings),
            mean_plddt=job.mean_plddt if job.HasField("mean_plddt") else None,
            has_violations=job.has_violations,
            files={name: artifact.size for name, artifact in job.files.items()},
        )


class JobPage(BaseModel):
    """A page of jobs. `next_page_token` is empty on the last page."""

    jobs: list[JobView]
    next_page_token: str


async def list_job_views(client: AsyncClient, query: str, page_token: str, page_size: int) -> JobPage:
    """Return one page of the caller's jobs that match `query`, newest first."""
    page = await client.list_jobs(query, page_token, page_size)
    return JobPage(jobs=[JobView.from_job(job) for job in page.jobs], next_page_token=page.next_page_token)
