"""Which waiting job starts next."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count


@dataclass(eq=False)
class _SlotRequest:
    job_id: str
    owner: str
    is_long: bool
    arrival_index: int
    holds_slot: bool = False
    is_granted: asyncio.Event = field(default_factory=asyncio.Event)


class JobQueue:
    """Runs `slot_count` jobs at once, of which long targets get at most half, and shares the slots among owners.

    A free slot goes to the owner with the fewest running jobs, and each owner's jobs start in order of arrival. An
    owner with no running job never waits: the job starts beyond `slot_count`, and competes only for workers.
    """

    def __init__(self, slot_count: int) -> None:
        self._slot_count, self._long_slot_count = slot_count, max(slot_count // 2, 1)
        self._waiting: dict[str, list[_SlotRequest]] = {}  # by owner; the owner whose job started last is at the end
        self._running_counts, self._long_running_count = Counter[str](), 0
        self._arrival_indices = count()
        self._positions: dict[str, int] | None = None

    @asynccontextmanager
    async def acquire_slot(self, job_id: str, owner: str, is_long: bool) -> AsyncIterator[None]:
        """Wait until the job may run, and hold its slot until the block ends."""
        request = _SlotRequest(job_id, owner, is_long, next(self._arrival_indices))
        self._waiting.setdefault(owner, []).append(request)
        self._start_jobs()
        try:
            await request.is_granted.wait()
            yield
        finally:
            if request.holds_slot:
                self._running_counts[owner] -= 1
                self._long_running_count -= is_long
            elif not request.is_granted.is_set():
                self._remove_request(request)
            self._start_jobs()

    def dismiss_job(self, job_id: str, owner: str) -> None:
        """End the wait of a cancelled job without giving it a slot, so that it no longer counts in any position."""
        for request in [item for item in self._waiting.get(owner, ()) if item.job_id == job_id]:
            self._remove_request(request)
            self._positions = None
            request.is_granted.set()

    def get_position(self, job_id: str) -> int:
        """Return a waiting job's position, from 1, if owners alternate and nothing else arrives; or else 0."""
        if self._positions is None:
            keys = sorted(
                (self._running_counts[owner] + index, request.arrival_index, request.job_id)
                for owner, requests in self._waiting.items()
                for index, request in enumerate(requests)
            )
            self._positions = {key[-1]: position for position, key in enumerate(keys, 1)}
        return self._positions.get(job_id, 0)

    def _remove_request(self, request: _SlotRequest) -> None:
        self._waiting[request.owner].remove(request)
        if not self._waiting[request.owner]:
            del self._waiting[request.owner]

    def _find_startable_request(self, owner: str) -> _SlotRequest | None:
        requests = self._waiting[owner]
        if not self._running_counts[owner]:
            return requests[0]
        if self._running_counts.total() >= self._slot_count:
            return None
        has_long_slot = self._long_running_count < self._long_slot_count
        return next((request for request in requests if has_long_slot or not request.is_long), None)

    def _start_jobs(self) -> None:
        self._positions = None
        while candidates := list(filter(None, map(self._find_startable_request, self._waiting))):
            request = min(candidates, key=lambda candidate: self._running_counts[candidate.owner])
            self._waiting[request.owner] = self._waiting.pop(request.owner)
            self._remove_request(request)
            self._running_counts[request.owner] += 1
            self._long_running_count += request.is_long
            request.holds_slot = True
            request.is_granted.set()
