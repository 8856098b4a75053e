"""The servers behind one address, and the fair scheduling of tasks on them.

Tasks wait here, not at a server, so a pod that has just started finds work at once and item that leaves strands none.
"""

import asyncio
import socket
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import grpc

from foldline.errors import FoldlineError
from foldline_api.transport import CHANNEL_OPTIONS

_DNS_SCHEME = "dns:///"  # each address of such a name is a server of its own, as in a headless Service
_IDLE_POLL_SECONDS, _BUSY_POLL_SECONDS, _RESOLVE_SECONDS, _BACKOFF_SECONDS = 0.02, 0.25, 1.0, 0.5  # seconds


class NoWorkerError(FoldlineError):
    """No server was reachable within the timeout."""


@dataclass(eq=False)
class Worker:
    """One stage server."""

    channel: grpc.aio.Channel
    capacity: dict[str, int] = field(default_factory=dict)  # by method, once it has reported it
    running: Counter[str] = field(default_factory=Counter)
    is_reserved: bool = False  # for one exclusive task
    is_listed: bool = True
    backoff_end_time: float = 0

    def is_connected(self) -> bool:
        """Return whether the server is listed and reachable."""
        return self.is_listed and self.channel.get_state(try_to_connect=True) == grpc.ChannelConnectivity.READY

    def start_backoff(self) -> None:
        """Give the server no task for a moment, after a failed call."""
        self.backoff_end_time = time.monotonic() + _BACKOFF_SECONDS


@dataclass(eq=False)
class JobUsage:
    """Worker usage of one job, or of all jobs of one owner, by RPC method."""

    owner: str = ""
    running: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


@dataclass(eq=False)
class _WorkerRequest:
    method: str
    usage: JobUsage
    is_exclusive: bool
    granted: asyncio.Future[Worker] = field(default_factory=asyncio.Future)
    start_time: float = field(default_factory=time.monotonic)


class WorkerPool:
    """Grants workers so that owners share them equally, and the jobs of one owner share that part equally."""

    def __init__(
        self, address: str, credentials: grpc.ChannelCredentials | None, connect_timeout_seconds: float
    ) -> None:
        self.address, self._credentials, self._connect_timeout_seconds = address, credentials, connect_timeout_seconds
        self.is_multi_host = address.startswith(_DNS_SCHEME)
        self.workers: dict[str, Worker] = {}
        self._waiting: dict[str, dict[JobUsage, deque[_WorkerRequest]]] = defaultdict(dict)
        self._exclusive_requests = deque[_WorkerRequest]()
        self._clocks: dict[str, float] = defaultdict(float)
        self._owner_usages = defaultdict[str, JobUsage](JobUsage)
        self._owner_clocks: dict[str, float] = defaultdict(float)
        self._polling_task: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def acquire_worker(self, method: str, usage: JobUsage, is_exclusive: bool) -> AsyncIterator[Worker]:
        """Wait for a worker with spare capacity. An exclusive task has the whole server, so it can harm no other."""
        request = _WorkerRequest(method, usage, is_exclusive)
        # A new job starts at the usage of the running ones, so it gets no credit for the time before it came.
        usage.seconds[method] = max(usage.seconds[method], self._clocks[method])
        owner_seconds = self._owner_usages[usage.owner].seconds
        owner_seconds[method] = max(owner_seconds[method], self._owner_clocks[method])
        (self._exclusive_requests if is_exclusive else self._waiting[method].setdefault(usage, deque())).append(request)
        self.dispatch_requests()
        if not request.granted.done() and (self._polling_task is None or self._polling_task.done()):
            self._polling_task = asyncio.create_task(self._poll_workers())
        try:
            await request.granted
            request.start_time = time.monotonic()
            yield request.granted.result()
        finally:
            if not request.granted.cancelled() and not request.granted.exception():
                self._release_worker(request)

    def _release_worker(self, request: _WorkerRequest) -> None:
        worker = request.granted.result()
        worker.running[request.method] -= 1
        worker.is_reserved = False
        for usage in (request.usage, self._owner_usages[request.usage.owner]):
            usage.running[request.method] -= 1
            usage.seconds[request.method] += time.monotonic() - request.start_time
        self.dispatch_requests()

    def _grant_worker(self, request: _WorkerRequest, worker: Worker) -> None:
        if not request.granted.done():  # or else it was cancelled
            worker.running[request.method] += 1
            worker.is_reserved = request.is_exclusive
            for usage in (request.usage, self._owner_usages[request.usage.owner]):
                usage.running[request.method] += 1
            request.granted.set_result(worker)

    def dispatch_requests(self) -> None:
        """Grant spare capacity to the waiting requests."""
        now = time.monotonic()
        available = [
            item
            for item in self.workers.values()
            if not item.is_reserved and now >= item.backoff_end_time and item.is_connected()
        ]
        available.sort(key=lambda worker: worker.running.total())
        for request in list(self._exclusive_requests)[: len(available)]:
            worker = available.pop(0)  # it takes nothing new until it is empty
            if request.granted.done() or not worker.running.total():
                self._exclusive_requests.remove(request)
                self._grant_worker(request, worker)
        for method, queues in self._waiting.items():
            while queues and (
                eligible := [item for item in available if item.running[method] < item.capacity.get(method, 1)]
            ):
                usage = min(queues, key=partial(self._get_priority, method))
                self._owner_clocks[method] = min(self._owner_usages[item.owner].seconds[method] for item in queues)
                self._clocks[method] = min(item.seconds[method] for item in queues)
                self._grant_worker(queues[usage].popleft(), min(eligible, key=lambda worker: worker.running.total()))
                if not queues[usage]:
                    del queues[usage]

    def _get_priority(self, method: str, usage: JobUsage) -> list[tuple[int, float]]:
        """Return a job's sort key. Worker time breaks ties, so that a long target's tasks do not delay short ones."""
        return [(item.running[method], item.seconds[method]) for item in (self._owner_usages[usage.owner], usage)]

    def _list_waiting_requests(self) -> list[_WorkerRequest]:
        queues = (self._exclusive_requests, *(queue for by_job in self._waiting.values() for queue in by_job.values()))
        return [request for queue in queues for request in queue if not request.granted.done()]

    async def _poll_workers(self) -> None:
        """While requests wait, discover servers, and fail the requests if none is reachable within the timeout."""
        resolve_time, connected_time = -_RESOLVE_SECONDS, time.monotonic()
        while self._exclusive_requests or any(self._waiting.values()):
            if time.monotonic() - resolve_time >= _RESOLVE_SECONDS:
                await self._resolve_workers()
                resolve_time = time.monotonic()
            if any(worker.is_connected() for worker in self.workers.values()):
                connected_time = time.monotonic()
            elif time.monotonic() - connected_time > self._connect_timeout_seconds:
                for request in self._list_waiting_requests():
                    if time.monotonic() - request.start_time > self._connect_timeout_seconds:
                        request.granted.set_exception(NoWorkerError())
                if not self._list_waiting_requests():
                    self._exclusive_requests.clear()
                    self._waiting.clear()
            self.dispatch_requests()
            # A task that ends dispatches the next by itself.
            await asyncio.sleep(
                _BUSY_POLL_SECONDS
                if any(item.running.total() for item in self.workers.values())
                else _IDLE_POLL_SECONDS
            )

    async def _resolve_workers(self) -> None:
        targets, options = {self.address}, CHANNEL_OPTIONS
        if self.is_multi_host:
            name = self.address.removeprefix(_DNS_SCHEME)
            host, _, port = name.rpartition(":")
            try:
                addresses = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
            except OSError:
                return  # no pod is ready, or DNS is down; the channels know which of the last ones still answer
            hosts = {str(entry[4][0]) for entry in addresses}
            targets = {f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host in hosts}
            options = (*options, ("grpc.default_authority", name))  # type: ignore[assignment]
        for target in targets - self.workers.keys():
            self.workers[target] = Worker(
                grpc.aio.secure_channel(target, self._credentials, options)
                if self._credentials
                else grpc.aio.insecure_channel(target, options)
            )
        for target, worker in list(self.workers.items()):
            worker.is_listed = target in targets
            if not worker.is_listed and not worker.running.total():
                await self.workers.pop(target).channel.close()
