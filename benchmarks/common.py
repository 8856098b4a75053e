"""Helpers that the benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import grpc
import numpy as np
import psutil
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from foldline.core.geometry import Geometry
from foldline.folding.protocol import COMBINATION_COUNT, BackboneSampler
from foldline.formats.pairing import pair_with_native
from foldline.formats.traces import read_trace
from foldline.structure.backbone import CA
from foldline.structure.compare import Comparison, compare_coordinates
from foldline.training.corpus import read_corpus, select_held_out_chains

FOLDLINE = str(Path(sys.executable).with_name("foldline"))


@contextmanager
def use_temporary_home() -> Iterator[Path]:
    """Yield a temporary directory, with FOLDLINE_HOME inside it."""
    with tempfile.TemporaryDirectory() as directory:
        os.environ["FOLDLINE_HOME"] = f"{directory}/home"
        yield Path(directory)


def run_foldline(*arguments: object) -> None:
    """Run a `foldline` command, which must succeed."""
    subprocess.run([FOLDLINE, *map(str, arguments)], check=True)


@contextmanager
def start_server(*arguments: object) -> Iterator[tuple[psutil.Popen, str]]:
    """Yield a warm `foldline serve` process and its address."""
    with use_temporary_home() as scratch:
        address = f"unix:{scratch}/socket"
        server = psutil.Popen([FOLDLINE, "serve", *arguments, "--listen", address], stderr=subprocess.DEVNULL)
        try:
            with grpc.insecure_channel(address) as channel:
                updates = HealthStub(channel).Watch(HealthCheckRequest(), wait_for_ready=True, timeout=600)
                next(update for update in updates if update.status == HealthCheckResponse.SERVING)
            yield server, address
        finally:
            server.terminate()
            server.wait()


def measure_process(process: psutil.Popen, finished: Callable[[], bool]) -> tuple[float, float]:
    """Return the seconds until `finished`, and the peak resident memory in GB of the process and its descendants."""
    start, peak = time.monotonic(), 0
    while not finished():
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(item.memory_info().rss for item in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    return time.monotonic() - start, peak / 1e9


def score_model(model: Path, native: Path) -> Comparison:
    """Compare a model file with a native file."""
    trace = read_trace(native)
    return compare_coordinates(pair_with_native(read_trace(model), trace), trace.coordinates)


def generate_test_sequences(shared: Path, length: int) -> Iterator[str]:
    """Yield distinct sequences of this length, cut from test chains, or joined from several if none is so long."""
    chains = [chain for chain in read_corpus(shared / "data/structures") if "X" not in chain.sequence]
    fitting = select_held_out_chains(chains, "test", range(length, length + 40)) or select_held_out_chains(
        chains, "test", range(150, 300)
    )
    sequences = deque(chain.sequence for chain in sorted(fitting, key=lambda item: len(item.sequence)))
    for number in count():
        sequence, rounds = "".join(sequences)[:length], number // len(sequences)
        yield "A" * rounds + sequence[rounds:]
        sequences.rotate(-1)


def fold_best_backbone(sequence: str, geometry: Geometry) -> np.ndarray:
    """Return the (L, 3) CA trace that `fast` would relax."""
    sampler = BackboneSampler(sequence, geometry)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        backbones = pool.map(lambda number: sampler.fold_backbone(0, number), range(COMBINATION_COUNT))
    return min(backbones, key=lambda backbone: backbone.energy).coordinates[:, CA]
