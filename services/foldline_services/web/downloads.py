"""A finished job's report, and its files, one at a time or as a zip archive."""

import asyncio
import io
import time
import zipfile
from collections.abc import AsyncIterator

from starlette.responses import Response, StreamingResponse

from foldline.core.sequence import sanitize_name
from foldline.errors import InputError, NotFoundError
from foldline.report.disorder_page import MAX_PAGE_PROTEINS
from foldline.results.disorder import render_disorder_jobs
from foldline_api.client import AsyncClient
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.web.responses import create_attachment_header

_REPORT_FILENAME, _DISORDER_FILENAME = "report.html", "disorder.tsv"
# The report has its own policy for scripts. The sandbox denies it the site's origin, and so the user's cookie.
_REPORT_POLICY = "sandbox allow-scripts allow-downloads allow-forms; frame-ancestors 'self'"


class _ChunkBuffer(io.RawIOBase):
    """A stream that cannot seek, so that zipfile never rewrites what was already sent."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(content))
        return len(content)

    def pop_content(self) -> bytes:
        content, self._chunks = b"".join(self._chunks), []
        return content


def _get_download_name(job: api.Job) -> str:
    return sanitize_name("_".join(job.spec.target.name.split()))


def has_report(job: api.Job) -> bool:
    """Return whether `create_report_response` has a page for `job`."""
    return _REPORT_FILENAME in job.files or (job.spec.HasField("disorder") and _DISORDER_FILENAME in job.files)


async def create_report_response(client: AsyncClient, job_id: str) -> Response:
    """Return a job's stored report, or the page of a disorder job's table."""
    job = await client.get(job_id)
    if job.spec.HasField("disorder"):
        files = {name: await client.fetch(job, name) for name in (_DISORDER_FILENAME, "disorder.json")}
        try:
            page = await asyncio.to_thread(render_disorder_jobs, [files])
        except InputError:
            page = f"<p>This job has more than {MAX_PAGE_PROTEINS:,} proteins. Download its zip file.</p>".encode()
    else:
        page = await client.fetch(job, _REPORT_FILENAME)
    return Response(page, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})


async def create_file_response(client: AsyncClient, job_id: str, filename: str) -> Response:
    """Return one of a job's files, as a download that is named after the target."""
    job = await client.get(job_id)
    headers = create_attachment_header(f"{_get_download_name(job)}_{filename}")
    return Response(await client.fetch(job, filename), media_type="application/octet-stream", headers=headers)


async def create_archive_response(client: AsyncClient, job_id: str) -> Response:
    """Return a zip archive of the job's output directory. Only one file is in memory at a time."""
    job = await client.get(job_id)
    if not job.files:
        raise NotFoundError(f"job {job.id} has no files, because it has not succeeded")
    name = _get_download_name(job)

    async def generate_archive() -> AsyncIterator[bytes]:
        with zipfile.ZipFile(buffer := _ChunkBuffer(), "w") as archive:
            for filename in sorted(job.files):
                entry = zipfile.ZipInfo(f"{name}/{filename}", time.localtime()[:6])
                entry.external_attr = 0o100644 << 16  # a regular file that everyone can read
                content = await client.fetch(job, filename)
                await asyncio.to_thread(archive.writestr, entry, content, zipfile.ZIP_DEFLATED, 1)
                yield buffer.pop_content()
        yield buffer.pop_content()

    return StreamingResponse(
        generate_archive(), media_type="application/zip", headers=create_attachment_header(f"{name}.zip")
    )
