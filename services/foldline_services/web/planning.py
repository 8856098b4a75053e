"""From a job request to job specs, through the functions that the command calls. This module adds no check.

Those functions read paths and stop at the first error. So the request's texts are written to a temporary directory,
and after an error each file is checked alone, to report every invalid one.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import replace
from pathlib import Path

from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.targets import InvalidRecord, iter_disorder_targets, read_target_set
from foldline.pipeline.inputs import AlignmentSource, InputFiles, add_template, match_alignments
from foldline.pipeline.planning import (
    get_disorder_validator,
    plan_disorder_jobs,
    plan_model_jobs,
    plan_sequence_jobs,
)
from foldline.pipeline.spec import JobSpec, create_spec, format_label
from foldline_services.web.form_errors import FormError
from foldline_services.web.job_requests import DisorderRequest, JobRequest, ModelRequest, PredictRequest, TextFile

type PlannedJob = tuple[JobSpec, InputFiles]

_MAX_FILENAME_LENGTH = 60  # characters of up to 4 bytes, within a file system's 255


def _ignore_warning(message: str) -> None:
    """The library warns only about directories, and a request has none."""


class JobPlanner:
    """Plans the jobs of one request. Their input files are in `directory`, which must outlive the submission."""

    def __init__(self, directory: Path, errors: FormError) -> None:
        self._directory, self._errors = directory, errors
        self._sources: list[tuple[Path, str, str]] = []  # each file's path, field and displayed name

    def plan_jobs(self, request: JobRequest) -> list[PlannedJob]:
        """Return the jobs of `request`, or raise the FormError with the messages of every invalid field added."""
        match request:
            case PredictRequest():
                jobs = self._plan_predictions(request)
            case DisorderRequest():
                jobs = self._plan_disorder(request)
            case ModelRequest():
                jobs = self._plan_models(request)
        self._errors.raise_if_invalid()
        return [(self._apply_options(spec, request, len(jobs)), inputs) for spec, inputs in jobs]

    def _apply_options(self, spec: JobSpec, request: JobRequest, job_count: int) -> JobSpec:
        name = request.name if request.name and job_count == 1 else f"{request.name} {spec.target.name}".strip()
        source_file = next((name for path, _, name in self._sources if str(path) == spec.target.source_file), "")
        target = replace(spec.target, name=format_label(name), source_file=source_file)
        return replace(spec, seed=request.seed, target=target)

    def _write_files(self, field: str, files: Iterable[TextFile]) -> list[Path]:
        paths = []
        for file in files:
            name = format_label(file.name)
            filename = re.sub(r"[/\\\0]", "_", name)[-_MAX_FILENAME_LENGTH:].lstrip(".") or "target"
            (path := self._directory / str(len(self._sources)) / filename).parent.mkdir()
            path.write_bytes(file.text.encode(errors="replace"))
            self._sources.append((path, field, name))
            paths.append(path)
        return paths

    def _write_sequences(self, request: PredictRequest | DisorderRequest) -> list[Path]:
        paths = self._write_files("sequences", [TextFile(text=request.sequences)] if request.sequences.strip() else [])
        paths += self._write_files("sequence_files", request.sequence_files)
        if not paths and not self._errors.has_messages("sequences", "sequence_files"):
            self._errors.add_message("sequences", "paste a protein sequence, or upload a file of sequences")
        return paths

    def _add_message(self, message: str, default_field: str) -> None:
        """Record `message` for the field of the file that it starts with, under the name that the user knows."""
        if match := re.match(rf"{re.escape(str(self._directory))}/([0-9]+)/", message):
            path, field, name = self._sources[int(match[1])]
            self._errors.add_message(field, (name + message.removeprefix(str(path))).removeprefix(": "))
        else:
            self._errors.add_message(default_field, message)

    @contextmanager
    def _collect_errors(self, default_field: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._add_message(str(error), default_field)

    def _plan_predictions(self, request: PredictRequest) -> list[PlannedJob]:
        target_set, inputs = read_target_set(self._write_sequences(request)), InputFiles()
        for record in target_set.invalid_records:
            self._add_message(str(record), "sequences")
        msas, templates = self._write_files("msas", request.msas), self._write_files("templates", request.templates)
        if not self._errors.has_messages():
            with self._collect_errors("msas"):
                base = create_spec("predict", {"preset": request.preset})
                specs = plan_sequence_jobs(base, target_set, inputs, _ignore_warning, msas=msas, templates=templates)
                return [(spec, inputs) for spec in specs]
        for path in msas:
            with self._collect_errors("msas"):
                if self._errors.has_messages("sequences", "sequence_files"):  # it may belong to an invalid target
                    AlignmentSource(path, inputs)
                else:
                    match_alignments([path], target_set.targets, inputs, _ignore_warning)
        for path in templates:
            with self._collect_errors("templates"):
                add_template(path, inputs)
        return []

    def _plan_disorder(self, request: DisorderRequest) -> list[PlannedJob]:
        base, targets = create_spec("disorder", {"method": request.method}), list[Target]()
        with self._collect_errors("sequences"):
            validate = get_disorder_validator(base.task, has_structures=False)
            for record in iter_disorder_targets(self._write_sequences(request), validate):
                if isinstance(record, InvalidRecord):
                    self._add_message(str(record), "sequences")
                else:
                    targets.append(record)
        return list(plan_disorder_jobs(base, targets))

    def _plan_models(self, request: ModelRequest) -> list[PlannedJob]:
        models, msas = self._write_files("models", request.models), self._write_files("msas", request.msas)
        inputs, options = InputFiles(), {"chain": request.chain}
        if not models and not self._errors.has_messages("models"):
            self._errors.add_message("models", "upload a model, as a PDB or mmCIF file")
        if not self._errors.has_messages():
            with self._collect_errors("models"):
                groups = [[model] for model in models] if request.task == "refine" else [models]
                plans = (plan_model_jobs(request.task, group, msas, inputs, options) for group in groups)
                return [(spec, inputs) for plan in plans for spec, _ in plan]
        for path in msas:
            with self._collect_errors("msas"):
                AlignmentSource(path, inputs)
        for path in models:
            with self._collect_errors("models"):
                plan_model_jobs(request.task, [path], [], inputs, options)
        return []
