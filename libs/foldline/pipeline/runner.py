"""The JobRunner protocol, through which batches and the API run whole jobs, here or on a server."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from foldline.pipeline.inputs import InputFiles
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.spec import JobSpec

type ProgressCallback = Callable[[JobProgress], None]


@dataclass(frozen=True)
class FinishedJob:
    """A successful job, with the content of its files."""

    id: str
    files: dict[str, bytes]
    warnings: tuple[str, ...]
    unused_templates: tuple[str, ...]


class JobRunner(Protocol):
    """Runs jobs within a session."""

    max_concurrent_jobs: int

    def open_session(self) -> AbstractAsyncContextManager[object]:
        """Return the context within which the other methods are called."""

    async def compute_fingerprint(self, spec: JobSpec) -> str:
        """Check that such a job can run, and return a hash of what its result depends on beside the spec."""

    async def run_job(
        self, spec: JobSpec, inputs: InputFiles, on_progress: ProgressCallback, equal_job_id: str = ""
    ) -> FinishedJob:
        """Run a job to its end, or raise FoldlineError. Cancelling the call cancels the job.

        `equal_job_id` names a job of this session with the same sequence and inputs, whose steps are then reused.
        """

    def is_fatal_error(self, error: Exception) -> bool:
        """Return whether one job's error would recur for every other job."""
