"""The pool against real gRPC servers, and the scaler's policy."""

import asyncio
import socket
from collections import Counter
from contextlib import asynccontextmanager

import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline_services.orchestrator.scaler import ScalingPolicy
from foldline_services.orchestrator.worker_pool import JobUsage, NoWorkerError, WorkerPool
from foldline_services.runtime.settings import Settings
from tests.foldline_services.servers import find_free_port


@asynccontextmanager
async def run_grpc_server(address):
    server = grpc.aio.server()
    server.add_insecure_port(address)
    await server.start()
    yield
    await server.stop(None)


async def hold_worker(pool, usage, seconds, is_exclusive=False):
    async with pool.acquire_worker("Task", usage, is_exclusive) as worker:
        await asyncio.sleep(seconds)
        return worker, worker.running.total()


def test_long_tasks_do_not_delay_short_job():
    async def run():
        async with run_grpc_server(address := f"127.0.0.1:{find_free_port()}"):
            pool, long, short = WorkerPool(address, None, 30), JobUsage(), JobUsage()
            longs = [asyncio.create_task(hold_worker(pool, long, 0.3)) for _ in range(20)]
            await longs[0]
            await asyncio.gather(*(hold_worker(pool, short, 0.001) for _ in range(20)))
            return sum(task.done() for task in longs)

    assert asyncio.run(run()) <= 5


def test_new_worker_receives_waiting_tasks(monkeypatch):
    port, hosts = find_free_port(), ["127.0.0.1"]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (host, port)) for host in hosts])

    async def run():
        async with run_grpc_server(f"127.0.0.1:{port}"), run_grpc_server(f"127.0.0.2:{port}"):
            pool, usage = WorkerPool(f"dns:///folding:{port}", None, 30), JobUsage()
            tasks = [asyncio.create_task(hold_worker(pool, usage, 0.1)) for _ in range(40)]
            await tasks[0]
            hosts.append("127.0.0.2")
            return Counter(worker for worker, _ in await asyncio.gather(*tasks))

    counts = asyncio.run(run())
    assert len(counts) == 2
    assert min(counts.values()) > 5


def test_exclusive_task_reserves_worker():
    async def run():
        async with run_grpc_server(address := f"127.0.0.1:{find_free_port()}"):
            pool, usage = WorkerPool(address, None, 30), JobUsage()
            (await hold_worker(pool, usage, 0))[0].capacity["Task"] = 4
            return [
                load for _, load in await asyncio.gather(*(hold_worker(pool, usage, 0.02, n == 6) for n in range(20)))
            ]

    loads = asyncio.run(run())
    assert (max(loads), loads[6]) == (4, 1)


def test_acquire_worker_times_out_without_server():
    with pytest.raises(NoWorkerError):
        asyncio.run(hold_worker(WorkerPool(f"127.0.0.1:{find_free_port()}", None, 0.2), JobUsage(), 0))


def test_scaler_scales_up_immediately_and_down_after_cooldown():
    policy, replicas, seen = ScalingPolicy(Settings(scale_max=10, scale_cooldown_seconds=60)), 2, []
    for now, tasks in ((0, 0), (61, 0), (70, 40), (80, 12), (129, 0), (131, 0), (141, 0)):
        seen.append(replicas := policy.compute_replica_count(now, replicas, tasks, workers_per_pod=2))
    assert seen == [2, 1, 10, 10, 10, 3, 1]


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 10**4)), min_size=1))
def test_scaler_stays_within_bounds(samples):
    policy = ScalingPolicy(Settings(scale_min=2, scale_max=7, scale_cooldown_seconds=3))
    assert all(
        2 <= policy.compute_replica_count(now, current, tasks, 1) <= 7 for now, (current, tasks) in enumerate(samples)
    )
