"""Running many jobs. A finished target is skipped, equal ones are computed once, and one failure stops no other."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Iterable, Sequence
from copy import replace
from functools import partial
from pathlib import Path

from foldline.core.files import format_os_error
from foldline.core.target import Target
from foldline.errors import FoldlineError
from foldline.formats.targets import InvalidRecord
from foldline.pipeline.concurrency import gather_or_cancel
from foldline.pipeline.fingerprint import compute_digest
from foldline.pipeline.inputs import InputFiles
from foldline.pipeline.presets import PRESET_PLANS
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.runner import FinishedJob, JobRunner
from foldline.pipeline.spec import JobSpec
from foldline.results.output_directory import OutputDirectory
from foldline.results.summary import SUMMARY_FILES, update_summary

_UNFINISHED = "the command was stopped before this target had finished"
_STREAMED_JOBS_AHEAD = 3  # whose inputs and outputs are in memory at once


class BatchObserver:
    """Receives the events of a batch, and by default ignores them. `key` identifies a job."""

    def add_jobs(self, specs: dict[int, JobSpec]) -> None:
        """Note jobs that are going to run."""

    def update_job(self, key: int, progress: JobProgress) -> None:
        """Note that a job has started a stage."""

    def end_job(self, key: int) -> None:
        """Note that a job has succeeded or failed."""

    def show_message(self, message: str) -> None:
        """Tell the user one line."""


def list_output_files(spec: JobSpec) -> dict[str, str | None]:
    """Return the files that a job is sure to write, each with its hash if that is known in advance."""
    model_count, suffixes = 0, ("pdb",) if spec.refine else ("pdb", "cif", "confidence.json")
    if spec.predict:
        names = ["msa.a3m", "restraints.npz", "disorder.tsv", "report.html", "result.json"]
        model_count = PRESET_PLANS[spec.predict.preset].model_count
    elif spec.fold:
        names, model_count = ["report.html", "result.json"], spec.fold.models
    elif spec.refine:
        names, model_count = ["result.json"], spec.refine.options.plan.model_count
    else:
        names = ["msa.a3m", "search.json"] if spec.search else ["restraints.npz"]
    names += [f"model_{rank + 1}.{suffix}" for rank in range(model_count) for suffix in suffixes]
    hashes: dict[str, str | None] = dict.fromkeys(names)
    if "msa.a3m" in hashes and len(spec.task.msas) == 1:
        hashes["msa.a3m"] = spec.task.msas[0].sha256
    return hashes


class Batch:
    """Jobs of one task, each of which fills an output directory."""

    def __init__(self, runner: JobRunner, inputs: InputFiles, observer: BatchObserver, overwrite: bool = False) -> None:
        self._runner, self._inputs, self._observer, self._overwrite = runner, inputs, observer, overwrite
        self._outcomes: dict[str, tuple[Target, str]] = {}  # by name: the error, or "" for a success
        self._used_templates, self._has_started = set[str](), False

    async def run_jobs(
        self,
        jobs: Sequence[tuple[JobSpec, Path]],
        summary_directory: Path | None = None,
        invalid_records: Sequence[InvalidRecord] = (),
    ) -> None:
        """Check every directory, run the jobs, and then raise FoldlineError if any failed.

        The summary in `summary_directory` also lists `invalid_records` as failed.
        """
        has_reference = any(spec.predict and spec.predict.reference for spec, _ in jobs)
        needs_summary = has_reference or len(jobs) > 1 or bool(invalid_records)
        if summary_directory and needs_summary:
            summary = OutputDirectory(summary_directory, input_paths=self._inputs.paths)
            summary.check_files(dict.fromkeys(SUMMARY_FILES))
        async with self._runner.open_session():
            fingerprint = await self._runner.compute_fingerprint(jobs[0][0]) if jobs else ""
            groups = await asyncio.to_thread(self._group_pending_jobs, jobs, fingerprint)
            for record in invalid_records:
                target = Target(record.name, record.sequence, header=record.header, source_file=record.source_file)
                self._outcomes[record.name] = target, record.message
                self._observer.show_message(f"{record}; skipped")
            for spec, path in jobs:
                for note in (*spec.target.notes, *spec.target.describe_replacements()):
                    self._observer.show_message(f"{spec.target.name}: {note}")
                if not self._outcomes[spec.target.name][1]:
                    self._observer.show_message(f"{spec.target.name}: skipped, as {path} holds its result")
            self._observer.add_jobs({key: spec for group in groups for key, spec, _, _ in group})
            pending_count, waiting = sum(map(len, groups)), iter(groups)

            async def run_groups() -> None:
                for group in waiting:
                    job_id = ""
                    for job in group:
                        job_id = await self._run_job(*job, job_id) or job_id

            try:
                await gather_or_cancel(run_groups() for _ in groups[: self._runner.max_concurrent_jobs])
            finally:
                outcomes = list(self._outcomes.values())
                # Where no job could start, as when the server is away, nothing has changed.
                has_changed = self._has_started or not groups
                if summary_directory and has_changed and update_summary(summary_directory, outcomes, needs_summary):
                    self._observer.show_message(f"wrote {summary_directory / SUMMARY_FILES[0]} and {SUMMARY_FILES[1]}")
        errors = [f"{target.name}: {error}" for target, error in outcomes if error]
        if jobs and pending_count == len(jobs) and not errors[len(invalid_records) :]:
            self._report_unused_templates(jobs[0][0])
        if errors:
            raise FoldlineError(errors[0] if len(outcomes) == 1 else f"{len(errors)} of {len(outcomes)} targets failed")

    def _group_pending_jobs(
        self, jobs: Sequence[tuple[JobSpec, Path]], fingerprint: str
    ) -> list[list[tuple[int, JobSpec, OutputDirectory, str]]]:
        """Return the jobs that are not yet done, grouped so that those of a group differ only in their labels."""
        groups = defaultdict(list)
        for key, (spec, path) in enumerate(jobs):
            target = spec.target
            directory = OutputDirectory(path, spec.task_name, target.sequence, self._overwrite, self._inputs.paths)
            content = compute_digest(replace(spec, target=Target("", target.sequence)).model_dump_json(), fingerprint)
            # A result stays current when its FASTA file moves.
            digest = compute_digest(content, repr(replace(target, source_file="", notes=())))
            is_current = directory.has_current_result(digest)
            self._outcomes[target.name] = target, "" if is_current else _UNFINISHED
            if not is_current:
                directory.check_files(list_output_files(spec))
                groups[content].append((key, spec, directory, digest))
        return list(groups.values())

    async def _run_job(
        self, key: int, spec: JobSpec, directory: OutputDirectory, digest: str, equal_job_id: str
    ) -> str:
        """Run one job and write its files. Return its id, or "" if it failed."""
        target, observer = spec.target, self._observer

        def report_progress(progress: JobProgress) -> None:
            self._has_started = True
            observer.update_job(key, progress)

        try:
            with directory.claim_directory(list_output_files(spec)):
                job = await self._runner.run_job(spec, self._inputs, report_progress, equal_job_id)
                for warning in job.warnings:
                    if warning not in (*target.notes, *target.describe_replacements()):
                        observer.show_message(f"{target.name}: warning: {warning}")
                await asyncio.to_thread(directory.write_files, job.files, digest)
        except (FoldlineError, OSError) as error:
            if self._runner.is_fatal_error(error):
                raise
            cause, self._has_started = format_os_error(error) if isinstance(error, OSError) else str(error), True
            self._outcomes[target.name] = target, cause
            if len(self._outcomes) > 1:  # otherwise it is the error of the whole batch
                observer.show_message(f"{target.name}: {cause}")
            return ""
        finally:
            observer.end_job(key)
        self._outcomes[target.name], self._has_started = (target, ""), True
        self._used_templates |= {file.name for file in getattr(spec.task, "templates", ())} - {*job.unused_templates}
        observer.show_message(f"{target.name}: wrote {directory.path}")
        return job.id

    def _report_unused_templates(self, spec: JobSpec) -> None:
        for file in spec.task.templates if getattr(spec.task, "skip_unrelated_templates", False) else ():
            if file.name not in self._used_templates:
                self._observer.show_message(f"warning: template {file.name} aligns to no target, and was not used")


async def stream_jobs(
    runner: JobRunner, jobs: Iterable[tuple[JobSpec, InputFiles]], observer: BatchObserver
) -> AsyncGenerator[FinishedJob]:
    """Run jobs a few at a time, and yield them in order. The first failure cancels the others, and is raised."""

    async def run_job(key: int, spec: JobSpec, inputs: InputFiles) -> FinishedJob:
        try:
            job = await runner.run_job(spec, inputs, partial(observer.update_job, key))
        except FoldlineError as error:
            if runner.is_fatal_error(error):
                raise
            raise type(error)(f"{spec.target.name}: {error}") from error
        finally:
            observer.end_job(key)
        for warning in job.warnings:
            observer.show_message(f"{spec.target.name}: warning: {warning}")
        return job

    running, waiting = deque[asyncio.Task[FinishedJob]](), enumerate(jobs)
    async with runner.open_session():
        try:
            while item := await asyncio.to_thread(next, waiting, None):
                key, (spec, inputs) = item
                if key == 0:
                    await runner.compute_fingerprint(spec)
                observer.add_jobs({key: spec})
                running.append(asyncio.create_task(run_job(key, spec, inputs)))
                if len(running) >= _STREAMED_JOBS_AHEAD:
                    yield await running.popleft()
            while running:
                yield await running.popleft()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
