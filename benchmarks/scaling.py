"""Two folding workers against one, the orchestrator's share of a `standard` run, and from that run's task times,
a simulated cluster of 100 folding pods.
"""

from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import numpy as np
import psutil
import simpy
import typer

from benchmarks.deployment import start_deployment
from benchmarks.targets import list_casp_targets
from foldline.formats.text import read_text
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from tests.foldline_services.servers import wait_for_job

# A `standard` job without templates: each batch of tasks, and the service that takes it.
JOB = (
    ("search", "Search", 1),
    ("geometry", "PredictGeometry", 1),
    ("disorder", "PredictDisorder", 1),
    ("folding", "FoldBackbone", 20),
    *[("accuracy", "EstimateAccuracy", 1)] * 2,
    ("trrefine", "RefineGeometry", 1),
    ("folding", "FoldBackbone", 20),
    *[("accuracy", "EstimateAccuracy", 1)] * 2,
    ("accuracy", "ClusterModels", 1),
    ("trrefine", "CorrectModels", 1),
    ("folding", "Relax", 5),
    ("accuracy", "EstimateAccuracy", 1),
    ("accuracy", "WriteResult", 1),
)
STAGES = ("search", "geometry", "disorder", "accuracy", "trrefine")


def simulate_cluster(seconds: dict[str, float], pods: dict[str, int], concurrent_jobs: int, hours: float = 2) -> None:
    """Simulate a queue that is never empty. `seconds` has each task's time, and the orchestrator's for one task."""
    world, rng, busy, ended = simpy.Environment(), np.random.default_rng(0), defaultdict(float), []
    resources = {name: simpy.Resource(world, count) for name, count in (pods | {"orchestrator": 1}).items()}

    def run_task(service: str, method: str) -> Generator:
        for name, mean in (("orchestrator", seconds["orchestrator"]), (service, seconds[method])):
            with resources[name].request() as request:
                yield request
                yield world.timeout(length := rng.gamma(4, mean / 4))  # targets differ
                busy[name] += length

    def run_jobs() -> Generator:
        while True:
            for service, method, count in JOB:
                yield world.all_of([world.process(run_task(service, method)) for _ in range(count)])
            ended.append(world.now)

    for _ in range(concurrent_jobs):
        world.process(run_jobs())
    world.run(3600 * hours)
    use = sorted(
        ((busy[name] / world.now / resource.capacity, name) for name, resource in resources.items()), reverse=True
    )
    print(f"{pods}, {concurrent_jobs} jobs at once: {len(ended) / hours:,.0f} jobs an hour")
    print("   busy:", ", ".join(f"{name} {fraction:.0%}" for fraction, name in use))


def main(shared: Path, target: str = "T1078") -> None:
    (chosen,) = (item for item in list_casp_targets(shared) if item.name == target)
    with start_deployment() as parts:
        others, folding = parts.start_server(*STAGES), parts.start_server("folding", workers=1, warm_engine=True)
        with parts.start_orchestrator(others, folding) as server, Client(server.address) as client:
            task = api.PredictTask(msas=[client.upload(read_text(chosen.msa).encode())])
            before = sum(psutil.Process(server.process.pid).cpu_times()[:2])
            job = wait_for_job(client, client.submit(api.JobSpec(target={"sequence": chosen.sequence}, predict=task)))
            spent = sum(psutil.Process(server.process.pid).cpu_times()[:2]) - before
            orchestration_seconds, running_seconds = (
                server.get_metric(f"foldline_{name}_seconds_total") for name in ("orchestration", "job_running")
            )
        print(
            f"standard, {len(chosen.sequence)} residues: {running_seconds:.1f} s, "
            f"of which orchestration {orchestration_seconds / running_seconds:.1%}"
        )
        print(f"   the orchestrator's CPU time, its watcher included: {spent:.1f} s, {spent / running_seconds:.1%}")
        seconds = {"orchestrator": spent / sum(count for *_, count in JOB)}
        for service, method, _ in JOB:
            stage = folding if service == "folding" else others
            total, calls = (
                stage.get_metric(f"foldline_rpc_seconds_{part}", method=method) for part in ("sum", "count")
            )
            seconds[method] = total / calls
        print("seconds a task:", {name: round(value, 3) for name, value in seconds.items()}, flush=True)

        times = []
        for workers in (folding, parts.start_server("folding", workers=2)):
            with parts.start_orchestrator(others, workers) as server, Client(server.address) as client:
                for count in (2, 45):  # the first is to warm up
                    task = api.FoldTask(restraints=job.files["restraints.npz"], models=count, skip_relax=True)
                    folded = wait_for_job(client, client.submit(api.JobSpec(target=job.spec.target, fold=task)))
            times.append(folded.finished_stages[0].seconds)
        print(f"45 backbones: one worker {times[0]:.2f} s, two {times[1]:.2f} s, ratio {times[0] / times[1]:.2f}")

    simulate_cluster(seconds, dict.fromkeys(STAGES, 1) | {"folding": 100}, 16)
    simulate_cluster(
        seconds, {"search": 1, "geometry": 20, "disorder": 2, "accuracy": 10, "trrefine": 4, "folding": 100}, 128
    )


if __name__ == "__main__":
    typer.run(main)
