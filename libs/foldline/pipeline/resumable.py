"""The part of an executor that makes a job resumable: steps keyed by request hash, and recovery of lost work."""

import asyncio
import hashlib
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from foldline.core.artifacts import Artifact, ArtifactStore, find_artifacts
from foldline.core.value import Value
from foldline.errors import FoldlineError, NotFoundError, WorkerLostError
from foldline.pipeline.executor import OPERATIONS, StageExecutor

type Json = dict[str, Any]

# After the first loss the task runs alone, so by the last it is the task that kills its worker, and no other.
_MAX_WORKER_LOSSES = 5
_MAX_ARTIFACT_RETRIES = 3


class ResumableExecutor(StageExecutor):
    """One job's executor. A request that was answered before is answered from its record, whatever the order."""

    def __init__(self, store: ArtifactStore) -> None:
        self.store = store
        self._producers: dict[Artifact, Value] = {}  # the request that created each artifact
        self._repairs: dict[Artifact, asyncio.Task[None]] = {}

    @abstractmethod
    async def send_request(self, request: Value, is_exclusive: bool) -> Value:
        """Run one attempt at an operation. An exclusive attempt should have its worker to itself."""

    @abstractmethod
    async def load_step(self, key: str) -> Json | None:
        """Return the response that is recorded under `key`, if any."""

    @abstractmethod
    async def run_step(self, key: str, request: Value, compute: Callable[[], Awaitable[Json]]) -> Json:
        """Return the response of `compute`, once it is recorded under `key`."""

    async def execute_request(self, request: Value) -> Any:
        """Return the recorded response if its artifacts are still stored, and otherwise run the operation."""
        operation = OPERATIONS[type(request)]
        key = hashlib.sha256(f"{operation.name}\n{request.model_dump_json()}".encode()).hexdigest()

        async def compute_response() -> Json:
            return (await self._send_with_recovery(request)).model_dump(mode="json")

        record = await self.load_step(key)
        if record is None or not await asyncio.to_thread(all, map(self.store.has_artifact, find_artifacts(record))):
            record = await self.run_step(key, request, compute_response)
        response = operation.response_type.model_validate(record)
        for artifact in set(find_artifacts(response)).difference(find_artifacts(request)):
            self._producers.setdefault(artifact, request)
        return response

    async def read_artifact(self, artifact: Artifact) -> bytes:
        """Return the content of an operation's output, which is recomputed if it was lost."""
        return await self._retry_on_lost_input(
            lambda: asyncio.to_thread(self.store.read_artifact, artifact), [artifact]
        )

    async def _send_with_recovery(self, request: Value) -> Value:
        return await self._retry_on_lost_input(lambda: self._retry_on_worker_loss(request), find_artifacts(request))

    async def _retry_on_worker_loss(self, request: Value) -> Value:
        for loss_count in range(_MAX_WORKER_LOSSES):
            try:
                return await self.send_request(request, loss_count > 0)
            except WorkerLostError as error:
                cause = str(error)
        raise FoldlineError(f"{cause} ({_MAX_WORKER_LOSSES} times, on one task)")

    async def _retry_on_lost_input[Result](
        self, attempt: Callable[[], Awaitable[Result]], inputs: Iterable[Artifact]
    ) -> Result:
        inputs = set(inputs)
        for _ in range(_MAX_ARTIFACT_RETRIES):
            try:
                return await attempt()
            except NotFoundError:
                for artifact in (recomputable := inputs & self._producers.keys()):
                    # Many tasks miss one input at the same time, and they share its repair.
                    if artifact not in self._repairs or self._repairs[artifact].done():
                        self._repairs[artifact] = asyncio.create_task(self._repair_artifact(artifact))
                await asyncio.gather(*(self._repairs[artifact] for artifact in recomputable))
        return await attempt()

    async def _repair_artifact(self, artifact: Artifact) -> None:
        try:
            await asyncio.to_thread(self.store.read_artifact, artifact)
        except NotFoundError:
            await self._send_with_recovery(self._producers[artifact])
