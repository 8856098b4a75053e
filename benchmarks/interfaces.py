"""Time and peak memory of each feature through each interface, on test chains.

Cold is a command with no process running. Warm is a server that has done the feature once, on another sequence.
No job finds any of its tasks in the store.
"""

import json
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import grpc
import psutil
import typer

from benchmarks.common import FOLDLINE, generate_test_sequences, measure_process, start_server, use_temporary_home
from foldline.folding.protocol import BackboneSampler
from foldline.formats.models import write_pdb
from foldline.formats.restraints import read_restraints
from foldline.structure.atoms import make_backbone_atoms
from foldline_api.client import Client
from foldline_api.transport import CHANNEL_OPTIONS, split_chunks
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.orchestrator_pb2_grpc import OrchestratorServiceStub

FEATURES = ("search", "geometry", "fold", "accuracy", "disorder", "fast", "standard", "refine")
INTERFACES = ("cold", "command", "client", "grpc")


@dataclass(frozen=True)
class Inputs:
    sequence: str
    directory: Path

    @classmethod
    def create_inputs(cls, sequence: str, feature: str, directory: Path, client: Client) -> Inputs:
        """Restraints and models come from a mutant, so that the server has never seen the sequence itself."""
        (directory / "t.fasta").write_text(sequence)
        if feature in ("fold", "accuracy", "refine"):
            mutant = sequence[:-1] + "GA"[sequence[-1] == "G"]
            client.download(client.wait(client.geometry(mutant)), directory)
            with (directory / "restraints.npz").open("rb") as file:
                backbone = (
                    BackboneSampler(sequence, read_restraints(file, len(sequence)).geometry)
                    .fold_backbone(0, 2)
                    .coordinates
                )
            (directory / "model.pdb").write_bytes(
                write_pdb(make_backbone_atoms(sequence, backbone), 0 * backbone[:, 0, 0])
            )
        return cls(sequence, directory)

    def get_arguments(self, feature: str) -> list[str]:
        special = {
            "fold": "fold restraints.npz t.fasta -o out",
            "accuracy": "accuracy model.pdb",
            "refine": "refine model.pdb -o out",
            "disorder": "disorder t.fasta",
        }
        if feature in ("fast", "standard"):
            return f"predict t.fasta -o out --preset {feature}".split()
        return special.get(feature, f"{feature} t.fasta -o out").split()


def run_with_client(client: Client, feature: str, inputs: Inputs) -> Iterable[api.Job]:
    if feature in ("fast", "standard"):
        job = client.predict(inputs.sequence, preset=feature)
    elif feature == "fold":
        job = client.fold(inputs.sequence, inputs.directory / "restraints.npz")
    else:
        job = getattr(client, feature)(
            inputs.directory / "model.pdb" if feature in ("accuracy", "refine") else inputs.sequence
        )
    yield from client.watch(job)
    client.download(job.id, inputs.directory / "out")


def run_with_stub(stub: OrchestratorServiceStub, feature: str, inputs: Inputs) -> Iterable[api.Job]:
    def upload_file(name: str) -> object:
        pieces = split_chunks((inputs.directory / name).read_bytes())
        return stub.UploadArtifact(api.UploadArtifactRequest(chunk=item) for item in pieces).artifact

    tasks: dict[str, Callable[[], dict]] = {
        "fast": lambda: {"predict": {"preset": api.PRESET_FAST}},
        "standard": lambda: {"predict": {}},
        "fold": lambda: {"fold": {"restraints": upload_file("restraints.npz")}},
        "accuracy": lambda: {"accuracy": {"models": [{"content": upload_file("model.pdb")}]}},
        "refine": lambda: {"refine": {"model": {"content": upload_file("model.pdb")}}},
    }
    spec = api.JobSpec(target={"sequence": inputs.sequence}, **tasks.get(feature, lambda: {feature: {}})())
    job = stub.SubmitJob(api.SubmitJobRequest(spec=spec)).job
    for reply in stub.WatchJob(api.WatchJobRequest(id=job.id)):
        yield (job := reply.job)
    assert job.state == api.JOB_STATE_SUCCEEDED, job.error
    for name in job.files:
        list(stub.FetchFile(api.FetchFileRequest(job_id=job.id, name=name)))


def measure_job(server: psutil.Popen, updates: Iterable[api.Job]) -> str:
    """Return the total seconds, and each stage's seconds and peak server memory in GB, as text."""
    peaks, job, done = defaultdict(float), api.Job(), threading.Event()

    def sample_memory() -> None:
        while not done.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                used = sum(item.memory_info().rss for item in (server, *server.children(recursive=True))) / 1e9
                peaks[job.stage] = max(peaks[job.stage], used)

    threading.Thread(target=sample_memory, daemon=True).start()
    start = time.monotonic()
    for update in updates:
        job = update
    seconds = time.monotonic() - start
    done.set()
    sampled = {stage: f" {peak:.1f} GB" for stage, peak in peaks.items()}  # a brief stage may fall between samples
    stages = (f"{item.stage} {item.seconds:.1f} s{sampled.get(item.stage, '')}" for item in job.finished_stages)
    return f"{seconds:.1f} s; {', '.join(stages)}"


def run_with_command(feature: str, inputs: Inputs, *options: object) -> str:
    command = [FOLDLINE, *inputs.get_arguments(feature), *options]
    process = psutil.Popen(command, cwd=inputs.directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    seconds, memory = measure_process(process, lambda: process.poll() is not None)
    assert not process.returncode, command
    results = [json.loads(path.read_text())["stage_seconds"] for path in inputs.directory.glob("out/**/result.json")]
    return f"{seconds:.1f} s, {memory:.1f} GB; {results[0] if results else ''}"


def main(
    shared: Path,
    swissprot: Path,
    length: list[int] = [60, 150, 400, 1000],  # noqa: B006
    feature: list[str] = list(FEATURES),  # noqa: B006
    interface: list[str] = list(INTERFACES),  # noqa: B006
) -> None:
    """Only `search` has a database. The others run from the sequence alone."""
    for searches in sorted({name == "search" for name in feature}):
        database = ("--database", swissprot.absolute()) * searches
        with start_server(*database) as (server, address), Client(address) as client:
            stub = OrchestratorServiceStub(grpc.insecure_channel(address, CHANNEL_OPTIONS))
            names, sequences = (
                [name for name in feature if (name == "search") == searches],
                generate_test_sequences(shared, 30),
            )
            for name in names if interface != ["cold"] else ():
                with use_temporary_home() as scratch:
                    list(run_with_client(client, name, Inputs.create_inputs(next(sequences), name, scratch, client)))
            for size in length:
                sequences = generate_test_sequences(shared, size)
                for name, interface_name in ((name, interface_name) for name in names for interface_name in interface):
                    with use_temporary_home() as scratch:
                        inputs = Inputs.create_inputs(next(sequences), name, scratch, client)
                        if interface_name in ("cold", "command"):
                            measurement = run_with_command(
                                name, inputs, *(database if interface_name == "cold" else ("--server", address))
                            )
                        else:
                            updates = (
                                run_with_client(client, name, inputs)
                                if interface_name == "client"
                                else run_with_stub(stub, name, inputs)
                            )
                            measurement = measure_job(server, updates)
                    print(f"{name}, {size}, {interface_name}: {measurement}", flush=True)


if __name__ == "__main__":
    typer.run(main)
