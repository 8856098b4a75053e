"""What a command shows while its jobs run: a live line on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, ProgressColumn, SpinnerColumn, Task, TimeElapsedColumn, track
from rich.text import Text

from foldline.pipeline.batch import BatchObserver
from foldline.pipeline.forecast import Forecast
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.spec import JobSpec
from foldline_services.cli.terminal import escape_control_characters

_STREAM_LOG_INTERVAL_SECONDS = 10
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track_progress[Item](items: Sequence[Item], description: str) -> Iterable[Item]:
    """Iterate over `items`, with a progress bar on a terminal."""
    return track(items, description, console=console, disable=not console.is_terminal or not items)


def print_message(message: str) -> None:
    """Print one line to standard error."""
    console.print(escape_control_characters(message))


def format_remaining_time(seconds: float) -> str:
    """Return a rounded time, such as "about 3 min left"."""
    if seconds < 57.5:
        return f"about {max(5 * round(seconds / 5), 5)} s left"
    return f"about {seconds / 60:.0f} min left" if seconds < 5400 else f"about {seconds / 3600:,.1f} h left"


class _StatusColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(task.fields["format_status"](), no_wrap=True, overflow="ellipsis")


class ProgressDisplay(BatchObserver):
    """Shows jobs on standard error. For a stream of unknown length it has no forecast, and logs at intervals."""

    def __init__(self, is_stream: bool = False) -> None:
        self._is_stream, self._forecast, self._log_time = is_stream, Forecast(time.monotonic()), time.monotonic()
        self._names, self._stages, self._ended_count = dict[int, str](), dict[int, str](), 0
        columns = SpinnerColumn(), MofNCompleteColumn(), TimeElapsedColumn(), _StatusColumn()
        self._live = Progress(*columns, console=console, transient=True, disable=not console.is_interactive)
        self._line = self._live.add_task("", total=None, format_status=self._format_status)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_interactive:  # elsewhere it would print an empty line
            self._live.stop()

    @contextmanager
    def pause_display(self) -> Iterator[None]:
        """Hide the live line during output that may go to the same terminal."""
        self.__exit__()
        try:
            yield
        finally:
            self._live.start()

    def _format_remaining_time(self) -> str:
        seconds = self._forecast.estimate_remaining_seconds(time.monotonic())
        return "" if self._is_stream else format_remaining_time(seconds)

    def _format_status(self) -> str:
        return f"{self._format_remaining_time()}  {', '.join(list(self._stages.values())) or 'waiting'}".lstrip()

    def add_jobs(self, specs: dict[int, JobSpec]) -> None:
        """Count the jobs, and add them to the forecast."""
        self._names |= {key: escape_control_characters(spec.target.name) for key, spec in specs.items()}
        if not self._is_stream:
            self._forecast.add_jobs(specs)
            self._live.update(self._line, total=len(self._names))

    def update_job(self, key: int, progress: JobProgress) -> None:
        """Show a job's new stage."""
        self._forecast.update_job(key, progress, time.monotonic())
        if progress.stage and self._stages.get(key) != (line := f"{self._names[key]}: {progress.stage}"):
            self._stages[key] = line
            if not (self._is_stream or console.is_interactive):
                console.print(f"[{self._ended_count}/{len(self._names)}] {line}, {self._format_remaining_time()}")

    def end_job(self, key: int) -> None:
        """Count a job as ended."""
        self._forecast.remove_job(key)
        self._stages.pop(key, None)
        self._ended_count += 1
        self._live.update(self._line, completed=self._ended_count)
        is_due = time.monotonic() - self._log_time >= _STREAM_LOG_INTERVAL_SECONDS
        if self._is_stream and is_due and not console.is_interactive:
            self._log_time = time.monotonic()
            console.print(f"[{self._ended_count}] {self._names[key]}: ended")

    def show_message(self, message: str) -> None:
        """Print one line above the live one."""
        print_message(message)
