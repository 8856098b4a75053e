"""Keeping the catalog equal to the workflow database, and deleting jobs and artifacts from both."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from itertools import batched

from dbos import DBOS

from foldline.core.artifacts import Artifact, find_artifacts
from foldline_api.conversion import dump_message
from foldline_api.store import ObjectArtifactStore
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.orchestrator.artifact_references import ArtifactReferences
from foldline_services.orchestrator.catalog import Catalog
from foldline_services.orchestrator.job_index import JobIndex
from foldline_services.orchestrator.jobs import ENDED, UNFINISHED, get_jobs

_PAGE_SIZE = 200
_CLOCK_SKEW = timedelta(seconds=5)  # between the store and the database
_MAX_UPLOAD_AGE, _MAX_INTERVAL = timedelta(days=1), timedelta(hours=1)
_logger = logging.getLogger(__name__)


def _to_milliseconds(time: datetime) -> int:
    return round(1000 * time.timestamp())


class JobRecords:
    """The job index and the artifact references. Both can be rebuilt from the workflow database, apart from uploads."""

    def __init__(self, catalog: Catalog, store: ObjectArtifactStore) -> None:
        self.index, self.references, self._store = JobIndex(catalog), ArtifactReferences(catalog), store
        self._lock = asyncio.Lock()  # so that recording a job cannot restore the rows of one that is being deleted

    async def synchronize_index(self) -> None:
        """Index the jobs that an earlier release stored, or whose latest change a crash kept from the index."""
        end_times = await asyncio.to_thread(self.index.get_end_times)
        statuses = await DBOS.list_workflows_async(load_input=False, load_output=False)
        stale_ids = [
            item.workflow_id for item in statuses if item.status in UNFINISHED or not end_times.get(item.workflow_id)
        ]
        if new_count := sum(job_id not in end_times for job_id in stale_ids):
            _logger.info("indexing %d stored jobs", new_count)
        for page in batched(stale_ids, _PAGE_SIZE, strict=False):
            await asyncio.to_thread(self.index.write_jobs, await get_jobs(page))
        for job_id in end_times.keys() - {status.workflow_id for status in statuses}:
            await asyncio.to_thread(self.remove_job, job_id)

    def add_job(self, job: api.Job) -> None:
        """Index a new job, and reference its inputs. This blocks."""
        self.index.write_jobs([job])
        self.references.add_references(job.owner, job.id, find_artifacts(dump_message(job.spec)))

    def remove_job(self, job_id: str) -> None:
        """Remove the rows of a job that the workflow database lacks. This blocks."""
        self.references.remove_job_references(job_id, 0)
        self.index.remove_jobs([job_id])

    async def record_job(self, job_id: str) -> set[Artifact]:
        """Return a job's artifacts, intermediate ones included. If it has ended, record them and its final state."""
        async with self._lock:
            artifacts = set[Artifact]()
            for job in await get_jobs([job_id]):
                steps = [step["output"] for step in await DBOS.list_workflow_steps_async(job_id)]
                # A map whose keys are user text, such as template names, can look like a reference.
                artifacts = {
                    item for item in find_artifacts([dump_message(job), steps]) if isinstance(item.sha256, str)
                }
                if job.state in ENDED:
                    await asyncio.to_thread(self.index.write_jobs, [job])
                    await asyncio.to_thread(self.references.add_references, job.owner, job_id, artifacts, True)
            return artifacts

    async def _record_incomplete_jobs(self, ignored_ids: Collection[str] = ()) -> set[str]:
        """Record the jobs whose references are incomplete, and return the hashes of their artifacts."""
        job_ids = set(await asyncio.to_thread(self.references.list_incomplete_job_ids)).difference(ignored_ids)
        return {artifact.sha256 for job_id in job_ids for artifact in await self.record_job(job_id)}

    async def _delete_unreferenced(self, write_times: Mapping[str, datetime], deleted_ids: Collection[str]) -> None:
        """Delete those artifacts, given by hash, that nothing references and nothing wrote after their time."""
        if not write_times:
            return
        used_hashes = await self._record_incomplete_jobs(deleted_ids)
        used_hashes.update(await asyncio.to_thread(self.references.get_sizes, write_times))
        for sha256 in write_times.keys() - used_hashes:
            # A later write is by a task whose result is not yet recorded.
            await asyncio.to_thread(self._store.delete_artifact, Artifact(sha256), write_times[sha256] + _CLOCK_SKEW)

    async def delete_jobs(self, job_ids: Collection[str]) -> None:
        """Delete a few hundred jobs that have ended, and the artifacts that only they have."""
        write_times: dict[str, datetime] = {}
        for job in sorted(await get_jobs(job_ids), key=lambda job: job.end_time.ToMilliseconds()):
            await self.record_job(job.id)
            hashes = await asyncio.to_thread(
                self.references.remove_job_references, job.id, job.end_time.ToMilliseconds()
            )
            write_times |= dict.fromkeys(hashes, job.end_time.ToDatetime(UTC))
        await self._delete_unreferenced(write_times, job_ids)
        async with self._lock:  # last, so that an interrupted deletion can be repeated
            await DBOS.delete_workflows_async(list(job_ids))
            for job_id in job_ids:
                await asyncio.to_thread(self.remove_job, job_id)

    async def _delete_expired_jobs(self, limit: datetime) -> None:
        end_times = await asyncio.to_thread(self.index.get_end_times)
        job_ids = [job_id for job_id, time in end_times.items() if time and time < _to_milliseconds(limit)]
        for page in batched(job_ids, _PAGE_SIZE, strict=False):
            await self.delete_jobs(page)
            _logger.info("deleted %d jobs that ended before %s", len(page), limit.isoformat())

    async def run_retention(self, retention_days: float | None) -> None:
        """For ever, delete the jobs that ended `retention_days` ago, if that is set, and unused uploads after a day."""
        retention = timedelta(days=retention_days) if retention_days else timedelta.max
        while True:
            try:
                await self._record_incomplete_jobs()  # after an upgrade, this spares the first deletion the work
                if retention_days:
                    await self._delete_expired_jobs(datetime.now(UTC) - retention)
                limit = datetime.now(UTC) - min(retention, _MAX_UPLOAD_AGE)
                hashes = await asyncio.to_thread(self.references.remove_old_uploads, _to_milliseconds(limit))
                await self._delete_unreferenced(dict.fromkeys(hashes, limit), ())
            except Exception as error:
                _logger.warning("could not delete old jobs and uploads: %s", error)
            await asyncio.sleep(min(retention, _MAX_INTERVAL).total_seconds())
