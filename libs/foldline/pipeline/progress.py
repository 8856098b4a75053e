"""A job's progress through its stages, and its output."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from copy import replace
from dataclasses import dataclass

from foldline.core.artifacts import Artifact
from foldline.core.files import format_os_error
from foldline.core.value import Value
from foldline.errors import FoldlineError


class StageTime(Value):
    """The wall-clock time of a finished stage."""

    stage: str
    seconds: float = 0


class JobProgress(Value):
    """The stage under way, and those that have finished."""

    stage: str = ""
    finished_stages: tuple[StageTime, ...] = ()


@dataclass(frozen=True)
class JobOutput:
    """What a successful job produced."""

    files: dict[str, Artifact]
    warnings: tuple[str, ...]
    unused_templates: tuple[str, ...]  # the names of the given templates that were not used


class StageTracker:
    """Times a job's stages, and reports the start of each."""

    def __init__(
        self, on_progress: Callable[[JobProgress], Awaitable[None]], earlier_times: Sequence[StageTime] = ()
    ) -> None:
        """`earlier_times` are those of a job's previous attempt. Its finished stages keep them when it resumes."""
        self._on_progress, self._earlier_times = on_progress, earlier_times
        self.finished_stages: tuple[StageTime, ...] = ()

    @asynccontextmanager
    async def track_stage(self, name: str) -> AsyncIterator[None]:
        """Run a block as the stage `name`. An error is raised with that name, and leaves the stage unfinished."""
        await self._on_progress(JobProgress(stage=name, finished_stages=self.finished_stages))
        start_time = time.monotonic()
        try:
            yield
        except Exception as error:
            cause = format_os_error(error) if isinstance(error, OSError) else str(error) or type(error).__name__
            raise FoldlineError(f"{name} failed: {cause}") from error
        stage_time, index = StageTime(stage=name, seconds=time.monotonic() - start_time), len(self.finished_stages)
        if index < len(self._earlier_times) and self._earlier_times[index].stage == name:
            stage_time = replace(stage_time, seconds=self._earlier_times[index].seconds)
        self.finished_stages += (stage_time,)

    def sum_stage_seconds(self) -> dict[str, float]:
        """Return the total time of each stage name, as a stage may run twice."""
        totals = defaultdict[str, float](float)
        for stage_time in self.finished_stages:
            totals[stage_time.stage] += stage_time.seconds
        return {stage: round(seconds, 2) for stage, seconds in totals.items()}
