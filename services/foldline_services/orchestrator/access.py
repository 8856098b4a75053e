"""What a caller may read and how much it may use. An administrator may read everything, and has no limits."""

import asyncio
import uuid
from collections.abc import Collection

from foldline.core.artifacts import Artifact
from foldline.errors import BusyError, TooLargeError
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.orchestrator.artifact_references import ArtifactReferences
from foldline_services.orchestrator.job_registry import JobRegistry
from foldline_services.orchestrator.jobs import create_not_found_error
from foldline_services.runtime.identity import ADMINISTRATOR, Caller
from foldline_services.runtime.settings import Settings


def derive_job_id(caller: Caller, request_id: str) -> str:
    """Return the id of a new job. Each user has its own request ids, and the administrator keeps those of 0.6.0."""
    if not request_id:
        return str(uuid.uuid4())
    is_administrator = caller.name == ADMINISTRATOR.name
    namespace = uuid.NAMESPACE_OID if is_administrator else uuid.uuid5(uuid.NAMESPACE_X500, caller.name)
    return str(uuid.uuid5(namespace, request_id))


class AccessPolicy:
    """Another user's job or artifact gets the same error as one that does not exist."""

    def __init__(self, settings: Settings, registry: JobRegistry, references: ArtifactReferences) -> None:
        self._settings, self._registry, self._references = settings, registry, references
        self._max_stored_bytes = settings.max_user_storage_mb * 2**20

    async def get_job(self, caller: Caller, job_id: str) -> api.Job:
        """Return a job that `caller` may see, or raise NotFoundError. Do not modify the result."""
        job = await self._registry.get_job(job_id)
        if not caller.is_administrator and job.owner != caller.name:
            raise create_not_found_error(job_id)
        return job

    async def check_artifacts(self, caller: Caller, artifacts: Collection[Artifact]) -> None:
        """Raise NotFoundError unless `caller` has uploaded each of `artifacts`, or has a job with it."""
        if not caller.is_administrator and artifacts:
            sizes = await asyncio.to_thread(
                self._references.get_sizes, {item.sha256 for item in artifacts}, caller.name
            )
            for artifact in artifacts:
                if artifact.sha256 not in sizes:
                    artifact.verify_content(None)

    async def check_storage(self, caller: Caller, upload: Artifact | None = None) -> None:
        """Raise TooLargeError if `caller` stores more than the limit, or would with `upload`."""
        if caller.is_administrator:
            return
        known_sizes = await asyncio.to_thread(
            self._references.get_sizes, [upload.sha256] if upload else [], caller.name
        )
        if known_sizes:
            return
        stored_bytes = await asyncio.to_thread(self._references.get_stored_bytes, caller.name)
        if (total := stored_bytes + (upload.size if upload else 0)) > self._max_stored_bytes:
            raise TooLargeError(
                f"your jobs and uploads {'would ' * bool(upload)}take {total / 2**20:,.1f} MB, more than the limit of "
                f"{self._settings.max_user_storage_mb:,} MB; delete finished jobs to free space"
            )

    def check_job_count(self, caller: Caller) -> None:
        """Raise BusyError if `caller` may not add an unfinished job. Others' jobs never block a user's first."""
        own_count, settings = self._registry.count_unfinished_jobs(caller.name), self._settings
        if not caller.is_administrator and own_count >= settings.max_user_jobs:
            raise BusyError(f"you have the limit of {settings.max_user_jobs:,} unfinished jobs; wait for one to end")
        if own_count and self._registry.count_unfinished_jobs() >= settings.max_jobs:
            raise BusyError(f"the queue is full, with {settings.max_jobs:,} jobs; try again later")

    async def describe_user(self, caller: Caller, include_usage: bool) -> api.User:
        """Return `caller` as a message. An administrator's job count is that of all users."""
        user = api.User(name=caller.name, is_administrator=caller.is_administrator, is_anonymous=caller.is_anonymous)
        if include_usage:
            user.unfinished_job_count = self._registry.count_unfinished_jobs(
                None if user.is_administrator else user.name
            )
            user.stored_bytes = await asyncio.to_thread(self._references.get_stored_bytes, caller.name)
            if not caller.is_administrator:
                user.max_unfinished_jobs, user.max_stored_bytes = self._settings.max_user_jobs, self._max_stored_bytes
        return user
