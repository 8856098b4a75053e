import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from urllib.request import ProxyHandler, build_opener

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from foldline.formats.restraints import write_restraints
from foldline_api.transport import CHANNEL_OPTIONS
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.common_pb2 import Target
from tests.helpers import FOLDLINE, wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Daemon:
    """A process that can be killed, with its children, and started again."""

    def __init__(self, command, **options):
        self._command, self._options = list(map(str, command)), options
        self.start_process()

    def start_process(self):
        self.process = subprocess.Popen(self._command, **self._options)

    def kill_process(self):
        if self.process.returncode is not None:  # its id may be another's by now
            return
        with suppress(psutil.NoSuchProcess):
            family = [parent := psutil.Process(self.process.pid), *parent.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            wait_until(lambda: not any(map(get_command_line, family)))
        self.process.wait()

    def __enter__(self):
        with ExitStack() as unready:
            unready.push(self)
            wait_until(lambda: self.process.poll() is not None or self.is_ready())
            assert self.process.poll() is None
            unready.pop_all()
        return self

    def __exit__(self, *_):
        self.kill_process()


class Server(Daemon):
    """A real `foldline serve` process on a loopback port."""

    def __init__(self, home, *services, address=None, program=(FOLDLINE,), **settings):
        self.home, self.address, self.metrics_port = home, address or f"127.0.0.1:{find_free_port()}", find_free_port()
        self.services, self.program = services, program
        settings = {"home": home, "warm_engine": False, "workers": 2, "metrics_port": self.metrics_port} | settings
        environment = os.environ | {f"FOLDLINE_{name.upper()}": str(value) for name, value in settings.items()}
        probed = f"127.0.0.1:{settings['health_port']}" if "health_port" in settings else self.address
        self.channel = grpc.insecure_channel(probed, CHANNEL_OPTIONS)
        super().__init__([*program, "serve", *services, "--listen", self.address], env=environment)

    def is_ready(self):
        return self.get_health() == "SERVING"

    def __exit__(self, *_):
        self.channel.close()
        self.kill_process()

    def get_metric(self, name, **labels):
        url = f"http://{self.address.rpartition(':')[0]}:{self.metrics_port}/metrics"
        return parse_metric(build_opener(ProxyHandler({})).open(url).read().decode(), name, **labels)

    def get_health(self, service=""):
        with suppress(grpc.RpcError):
            reply = health_pb2_grpc.HealthStub(self.channel).Check(health_pb2.HealthCheckRequest(service=service))
            return health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status)


def parse_metric(text, name, **labels):
    """The sum of the samples that have these labels."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def get_command_line(process):
    """Empty once the process has ended."""
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def list_relax_workers(server):
    return [
        child for child in psutil.Process(server.process.pid).children() if "relax_worker" in get_command_line(child)
    ]


def create_fold_spec(client, protein, models=1, relax=False):
    task = api.FoldTask(
        restraints=client.upload(write_restraints(protein.geometry)), models=models, skip_relax=not relax
    )
    return api.JobSpec(target=Target(name="t", sequence=protein.sequence), fold=task)


def wait_for_job(client, job):
    *_, last = client.watch(job.id)
    return last


def get_model_files(job):
    """Its files but those that hold times."""
    assert job.state == api.JOB_STATE_SUCCEEDED, job.error
    return {name: artifact for name, artifact in job.files.items() if name not in ("result.json", "report.html")}
