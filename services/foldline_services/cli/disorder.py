"""`foldline disorder`: tables for a file of any size, written as the jobs end."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import aclosing, nullcontext
from itertools import islice
from pathlib import Path

from foldline.core.files import open_atomically, remove_partial_files, write_atomically
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.disorder import FORMATS
from foldline.formats.targets import InvalidRecord, expand_sources, iter_disorder_targets
from foldline.pipeline.batch import stream_jobs
from foldline.pipeline.inputs import InputFiles
from foldline.pipeline.planning import get_disorder_validator, plan_disorder_jobs, plan_ensemble_job
from foldline.pipeline.runner import JobRunner
from foldline.pipeline.spec import JobSpec
from foldline.report.disorder_page import MAX_PAGE_PROTEINS, check_page_size
from foldline.results.disorder import render_disorder_jobs
from foldline.results.output_directory import check_output_file
from foldline.results.records import MembraneRecord
from foldline_services.cli.progress import ProgressDisplay, print_message
from foldline_services.cli.running import ExecutionOptions, run_interruptibly

_MAX_MEMBRANE_MESSAGES = 10


def run_disorder(
    base: JobSpec,
    sources: Sequence[Path],
    structures: Sequence[Path],
    output: Path | None,
    events: Path | None,
    is_page: bool,
    execution: ExecutionOptions,
) -> None:
    """Write the table or page to `output` or standard output. An invalid record is reported and skipped."""
    if not (sources or structures):
        raise InputError("give a FASTA file, or --structures")
    validate, invalid_records = get_disorder_validator(base.task, bool(structures)), list[InvalidRecord]()
    paths, inputs = expand_sources(sources, print_message), InputFiles()
    records = iter_disorder_targets(paths, validate, chain=base.task.chain or None)
    jobs: Iterable[tuple[JobSpec, InputFiles]]
    if structures:
        jobs = [(plan_ensemble_job(base, structures, list(records), inputs), inputs)]
    else:
        targets: Iterable[Target] = _filter_valid_targets(records, invalid_records)
        if is_page:
            check_page_size(len(targets := list(islice(targets, MAX_PAGE_PROTEINS + 1))))
        jobs = plan_disorder_jobs(base, targets)
    for path in filter(None, (output, events)):
        check_output_file(path, [*paths, *structures, *inputs.paths])
        remove_partial_files(path.parent)
    if output and events and output.resolve() == events.resolve():
        raise InputError(f"{output} is given for both the table and the events")
    runner = execution.create_runner()
    with ProgressDisplay(is_stream=not structures) as display:
        run_interruptibly(
            _write_tables(
                runner, jobs, "html" if is_page else base.task.format, bool(structures), output, events, display
            )
        )
    if invalid_records:
        raise InputError(f"{len(invalid_records):,} of the records had no prediction; the rest were written")


def _filter_valid_targets(
    records: Iterable[Target | InvalidRecord], invalid_records: list[InvalidRecord]
) -> Iterator[Target]:
    """Report each invalid record, and append it to the list. If none is valid, the last one's error is raised."""
    reported_count, has_valid = 0, False
    for record in records:
        for invalid in invalid_records[reported_count:]:
            print_message(str(invalid))
        reported_count = len(invalid_records)
        if isinstance(record, InvalidRecord):
            invalid_records.append(record)
            continue
        has_valid = True
        for note in record.notes:
            print_message(f"{record.name}: {note}")
        yield record
    for invalid in invalid_records[reported_count:]:
        if not has_valid:
            raise InputError(str(invalid))
        print_message(str(invalid))


async def _write_tables(
    runner: JobRunner,
    jobs: Iterable[tuple[JobSpec, InputFiles]],
    format_name: str,
    is_ensemble: bool,
    output: Path | None,
    events: Path | None,
    display: ProgressDisplay,
) -> None:
    table_format, repeated_header = FORMATS.get(format_name), b""
    page_files, membrane_messages = [], list[str]()
    with open_atomically(output) if output else nullcontext(sys.stdout.buffer) as file:

        def write_content(content: bytes) -> None:
            with display.pause_display():
                file.write(content)
                file.flush()

        async with aclosing(stream_jobs(runner, jobs, display)) as finished_jobs:
            async for job in finished_jobs:
                summary = json.loads(job.files["disorder.json"])
                if table_format:
                    write_content(job.files[table_format.file].removeprefix(repeated_header))
                    repeated_header = table_format.header.encode()
                else:
                    page_files.append(job.files)
                for entry in summary["targets"][: 1 if is_ensemble else None]:
                    notices = MembraneRecord.model_validate(entry).list_notices()
                    membrane_messages += [f"{entry['name']}: {notice.message}" for notice in notices]
                if events:
                    rows = [("Frame", "Event"), *((item["frame"], item["event"]) for item in summary["events"])]
                    write_atomically(events, "".join(f"{frame}\t{event}\n" for frame, event in rows).encode())
        if page_files:
            write_content(render_disorder_jobs(page_files))
    for message in membrane_messages[:_MAX_MEMBRANE_MESSAGES]:
        print_message(message)
    if remainder := len(membrane_messages[_MAX_MEMBRANE_MESSAGES:]):
        print_message(f"and {remainder:,} more notes of signal peptides and transmembrane helices")
