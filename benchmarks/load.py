"""Waves of 1,000 submissions from 50 clients. Each is sent twice, and its job's status is asked for between."""

import asyncio
import time
import uuid
from collections import Counter

import grpc
import numpy as np
import psutil
import typer

from benchmarks.deployment import start_deployment
from foldline_api.client import Client
from foldline_api.transport import CHANNEL_OPTIONS
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from tests.helpers import UBIQUITIN, wait_until

# The quickest job, which is the most work for the orchestrator.
SPEC = api.JobSpec(target={"sequence": UBIQUITIN}, search={}, no_templates=True)


async def run_client(address: str, accepted: list[str], refused: Counter[str], latencies: list[float]) -> None:
    async with grpc.aio.insecure_channel(address, (*CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1))) as channel:
        stub = OrchestratorServiceStub(channel)
        for _ in range(20):
            request = api.SubmitJobRequest(spec=SPEC, request_id=str(uuid.uuid4()))
            try:
                accepted.append(job_id := (await stub.SubmitJob(request)).job.id)
            except grpc.aio.AioRpcError as error:
                refused[f"{error.code().name}: {error.details()}"] += 1
                continue
            for queried_id in (job_id, accepted[0]):  # its own, and one that has probably ended
                start = time.monotonic()
                await stub.GetJob(api.GetJobRequest(id=queried_id))
                latencies.append(time.monotonic() - start)
            assert (await stub.SubmitJob(request)).job.id == job_id


async def run_wave(address: str) -> list[str]:
    accepted, refused, latencies, start = list[str](), Counter[str](), list[float](), time.monotonic()
    await asyncio.gather(*(run_client(address, accepted, refused, latencies) for _ in range(50)))
    median, slow = np.percentile(latencies, [50, 99]) * 1000
    print(f"{len(accepted)} accepted in {time.monotonic() - start:.0f} s, refused {dict(refused)}")
    print(f"  {len(latencies)} status calls: median {median:.0f} ms, 99th percentile {slow:.0f} ms")
    return accepted


def main(waves: int = 2, max_jobs: int = 500) -> None:
    with start_deployment() as parts:
        server, accepted = parts.start_orchestrator(parts.start_server("search"), max_jobs=max_jobs), list[str]()
        for _ in range(waves):
            accepted += asyncio.run(run_wave(server.address))
            wait_until(lambda: not server.get_metric("foldline_jobs"), poll_interval_seconds=1)
            print(
                f"  the orchestrator holds {psutil.Process(server.process.pid).memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )
        with Client(server.address) as client:
            jobs = list(client.jobs())
    once = sorted(job.id for job in jobs) == sorted(accepted)
    print(f"each accepted once: {once}; {dict(Counter(api.JobState.Name(job.state) for job in jobs))}")


if __name__ == "__main__":
    typer.run(main)
