"""Twenty `kill -9`s at seeded random moments, with jobs always in flight: is any lost, and are the models the same?"""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Event

import numpy as np
import typer

from benchmarks.deployment import start_deployment
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from tests.foldline_services.servers import get_model_files, list_relax_workers, wait_for_job
from tests.helpers import S, wait_until

SPECS = [
    api.JobSpec(target={"sequence": "NLYIQWLKDGGPSSGRPPPS"}, predict={"preset": "PRESET_STANDARD"}),
    api.JobSpec(target={"sequence": S}, predict={"preset": "PRESET_FAST"}),
]


def main(kills: int = 20, seed: int = 0) -> None:
    rng, stop = np.random.default_rng(seed), Event()
    with start_deployment() as parts:
        folding = parts.start_server("folding", workers=1, warm_engine=True)
        networks = parts.start_server("search", "geometry", "disorder")
        scoring = parts.start_server("accuracy", "trrefine")
        orchestrator = parts.start_orchestrator(folding, networks, scoring)
        processes = {"orchestrator": orchestrator, "PostgreSQL": parts.postgres, "folding": folding}
        processes |= {"geometry": networks, "accuracy": scoring}

        with Client(orchestrator.address) as client, ThreadPoolExecutor() as threads:
            expected = [get_model_files(wait_for_job(client, client.submit(spec))) for spec in SPECS]

            def run_jobs_until_stopped(number: int) -> list[bool]:
                same = []
                while not stop.is_set():
                    same.append(get_model_files(wait_for_job(client, client.submit(SPECS[number]))) == expected[number])
                return same

            runs, done = (
                [threads.submit(run_jobs_until_stopped, number) for number in range(len(SPECS))],
                Counter[str](),
            )
            names = cycle([*processes, "orchestrator", "PostgreSQL", "relax process"])
            try:
                for name in rng.permutation([next(names) for _ in range(kills)]):
                    time.sleep(rng.uniform(0, 6))
                    if name in processes:
                        processes[name].kill_process()
                        processes[name].start_process()
                        wait_until(processes[name].is_ready)
                    else:
                        wait_until(lambda: list_relax_workers(folding))[0].kill()
                    done[str(name)] += 1
            finally:
                stop.set()
            same = [is_same for run in runs for is_same in run.result()]
            states = Counter(api.JobState.Name(job.state) for job in client.jobs())
    print(f"kills: {dict(done)}")
    print(f"{len(same)} jobs ran under them, {sum(same)} with the undisturbed files; all jobs: {dict(states)}")


if __name__ == "__main__":
    typer.run(main)
