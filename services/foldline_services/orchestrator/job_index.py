"""One row for each job, with its owner and a summary, so that a page of jobs costs one indexed query."""

import re
from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from foldline.errors import InputError
from foldline_api.conversion import get_enum_name
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.orchestrator.catalog import JOBS, Catalog

_DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE = 50, 200
_MAX_QUERY_LENGTH = 200
_PAGE_TOKEN_PATTERN = re.compile(r"([0-9]{1,15})_([!-~]+)")
# The site's names for tasks, where they do not contain the API's.
_TASK_KEYWORDS = {
    "predict": "prediction",
    "accuracy": "accuracy score scoring",
    "refine": "refinement",
    "fold": "folding",
}


def summarize_job(job: api.Job) -> api.Job:
    """Return a copy without the lists of files, which could make a page of jobs exceed a message's size limit."""
    summary = api.Job()
    summary.CopyFrom(job)
    summary.ClearField("files")
    if summary.spec.HasField("accuracy"):
        summary.spec.accuracy.ClearField("models")
    if summary.spec.HasField("disorder"):
        summary.spec.disorder.ClearField("structures")
    return summary


def _get_state_name(state: int) -> str:
    return get_enum_name(api.JobState, state)


def _create_row(job: api.Job) -> dict[str, object]:
    task, has_ended = job.spec.WhichOneof("task") or "", job.HasField("end_time")
    words = (job.spec.target.name, _TASK_KEYWORDS.get(task, task), _get_state_name(job.state) * has_ended)
    return {
        "owner": job.owner,
        "create_time": job.create_time.ToMilliseconds(),
        "end_time": job.end_time.ToMilliseconds() if has_ended else None,
        "search_text": " ".join(words).casefold().replace("\0", ""),  # PostgreSQL's text has no NUL
        "summary": summarize_job(job).SerializeToString(),
    }


def _create_word_filter(word: str, unfinished_states: Mapping[str, int]) -> sa.ColumnElement[bool]:
    job_ids = [job_id for job_id, state in unfinished_states.items() if word.casefold() == _get_state_name(state)]
    conditions = [JOBS.c.search_text.contains(word.casefold(), autoescape=True), JOBS.c.owner == word]
    if len(word) >= 8:  # a shorter word, such as "a1", would match many ids by chance
        conditions.append(JOBS.c.id.startswith(word.lower(), autoescape=True))
    return sa.or_(*conditions, JOBS.c.id.in_(job_ids))


class JobIndex:
    """The index of all jobs. Every method blocks."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def write_jobs(self, jobs: Sequence[api.Job]) -> None:
        """Insert or replace `jobs`, which must have an owner and a creation time."""
        rows = [_create_row(job) | {"id": job.id, "has_all_references": False} for job in jobs]
        with self._catalog.begin_transaction() as connection:
            connection.execute(JOBS.delete().where(JOBS.c.id.in_([job.id for job in jobs])))
            connection.execute(JOBS.insert(), rows)

    def remove_jobs(self, job_ids: Collection[str]) -> None:
        """Delete the rows of `job_ids`."""
        with self._catalog.begin_transaction() as connection:
            connection.execute(JOBS.delete().where(JOBS.c.id.in_(job_ids)))

    def get_end_times(self) -> dict[str, int | None]:
        """Return the end time of every job in milliseconds, by id; None where the end is not recorded."""
        with self._catalog.begin_transaction() as connection:
            return {row.id: row.end_time for row in connection.execute(sa.select(JOBS.c.id, JOBS.c.end_time))}

    def list_jobs(
        self, request: api.ListJobsRequest, owner: str | None, unfinished_states: Mapping[str, int]
    ) -> api.ListJobsResponse:
        """Return a page of the jobs of `owner`, or of everyone, newest first.

        A page token holds the last job's creation time and id, so it stays valid while jobs are added and deleted.
        `unfinished_states` gives the present state of each unfinished job, by id, for the search.
        """
        if len(request.query) > _MAX_QUERY_LENGTH:
            raise InputError(f"query: expected at most {_MAX_QUERY_LENGTH} characters, got {len(request.query):,}")
        words = request.query.replace("\0", " ").split()
        conditions = [_create_word_filter(word, unfinished_states) for word in words]
        if owner is not None:
            conditions.append(JOBS.c.owner == owner)
        if request.page_token:
            if not (match := _PAGE_TOKEN_PATTERN.fullmatch(request.page_token)):
                raise InputError("page_token: expected a token that ListJobs returned")
            conditions.append(sa.tuple_(JOBS.c.create_time, JOBS.c.id) < (int(match[1]), match[2]))
        page_size = min(request.page_size or _DEFAULT_PAGE_SIZE, _MAX_PAGE_SIZE)
        query = sa.select(JOBS.c.summary).where(*conditions).order_by(JOBS.c.create_time.desc(), JOBS.c.id.desc())
        with self._catalog.begin_transaction() as connection:
            jobs = [api.Job.FromString(summary) for summary in connection.scalars(query.limit(page_size + 1))]
        response = api.ListJobsResponse(jobs=jobs[:page_size])
        if len(jobs) > page_size:
            response.next_page_token = f"{response.jobs[-1].create_time.ToMilliseconds()}_{response.jobs[-1].id}"
        return response
