"""Running a command's jobs, in this process or on a server."""

import gc
import signal
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldline.core.sequence import parse_residue_range
from foldline.errors import InputError
from foldline.formats.targets import InvalidRecord, TargetSet, read_target_set
from foldline.pipeline.batch import Batch
from foldline.pipeline.concurrency import run_blocking
from foldline.pipeline.inputs import InputFiles
from foldline.pipeline.planning import plan_sequence_jobs
from foldline.pipeline.runner import JobRunner
from foldline.pipeline.settings import PipelineSettings
from foldline.pipeline.spec import JobSpec
from foldline.results.summary import SUMMARY_FILES
from foldline_services.cli.progress import ProgressDisplay, print_message

_GC_THRESHOLD = 200_000  # imports create millions of objects that all stay, so frequent collections only cost time


@dataclass(frozen=True)
class ExecutionOptions:
    """A server, or else the settings of a local run."""

    server: str | None
    workers: int | None = None
    databases: list[Path] | None = None
    msa_server: str | None = None

    def create_runner(self) -> JobRunner:
        """Return the runner that these options select."""
        if self.server:
            from foldline_api.remote_runner import RemoteRunner

            if self.msa_server or any(len(name.parts) != 1 for name in self.databases or ()):
                raise InputError(
                    "with --server, --database is the name of one of its databases; "
                    "give paths and --msa-server to `serve`"
                )
            return RemoteRunner(self.server, list(map(str, self.databases or ())))
        from foldline.pipeline.local import LocalRunner

        gc.set_threshold(_GC_THRESHOLD)
        overrides = {"workers": self.workers, "databases": self.databases or None, "msa_server": self.msa_server}
        return LocalRunner(PipelineSettings.from_environment(**overrides))


def run_interruptibly[Result](coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run `coroutine`. SIGTERM and SIGHUP cancel it as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, signal.default_int_handler)
    return run_blocking(coroutine)


def read_targets(
    sources: Sequence[Path], residues: str | None, chain: str | None = None, skip_invalid: bool = False
) -> TargetSet:
    """Read and check a command's targets."""
    residue_range = parse_residue_range(residues) if residues else None
    target_set = read_target_set(sources, residue_range=residue_range, chain=chain, reserved_names=SUMMARY_FILES)
    if not skip_invalid:
        target_set.raise_if_invalid()
    for warning in target_set.warnings:
        print_message(warning)
    return target_set


def run_batch(
    jobs: Sequence[tuple[JobSpec, Path]],
    inputs: InputFiles,
    execution: ExecutionOptions,
    overwrite: bool,
    summary_directory: Path | None = None,
    invalid_records: Sequence[InvalidRecord] = (),
) -> None:
    """Run jobs that each fill a directory, and show their progress."""
    runner = execution.create_runner()
    with ProgressDisplay() as display:
        run_interruptibly(Batch(runner, inputs, display, overwrite).run_jobs(jobs, summary_directory, invalid_records))


def run_sequence_jobs(
    base: JobSpec, target_set: TargetSet, output: Path, execution: ExecutionOptions, overwrite: bool, **files: Any
) -> None:
    """Run the job `base` for each target, into `output`/<target>. `files` are those of `plan_sequence_jobs`."""
    given_files = {name: value for name, value in files.items() if value}
    specs = plan_sequence_jobs(base, target_set, inputs := InputFiles(), print_message, **given_files)
    jobs = [(spec, output / spec.target.name) for spec in specs]
    run_batch(jobs, inputs, execution, overwrite, output if base.predict else None, target_set.invalid_records)
