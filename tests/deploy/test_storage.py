"""The chart's store, backup and restore: their containers' commands, run on loopback with SeaweedFS and PostgreSQL."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import grpc
import psutil
import psycopg
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import from_url

from foldline_api.client import Client
from tests.deploy.rendering import get_containers, get_pod_specs, get_variables
from tests.foldline_services.backends import Postgres
from tests.foldline_services.servers import Daemon, Server, find_free_port
from tests.helpers import UBIQUITIN

POD_ADDRESS = "127.0.0.2"  # stands for the pod's own address, which other pods can reach
MSA = f">query\n{UBIQUITIN}\n>homolog\n{UBIQUITIN.replace('K', 'R')}\n".encode()


def open_bucket(url, **options):
    retry_config = {"max_retries": 1, "retry_timeout": timedelta(seconds=1)}
    return from_url(url, client_options={"allow_http": True}, retry_config=retry_config, **options)


def read_objects(url):
    bucket = open_bucket(url)
    return {entry["path"]: bytes(bucket.get(entry["path"]).bytes()) for entry in bucket.list().collect()}


class ChartStore(Daemon):
    """The store's container, with free ports and with its volumes under `directory`."""

    def __init__(self, weed, objects, directory):
        for name, content in objects["Secret", "r-foldline-store-grpc"]["data"].items():
            (directory / name).write_bytes(base64.b64decode(content))
        pod_spec = get_pod_specs(objects)["store"]
        variables = {
            name: (value or "from-the-Secret").replace("/grpc-tls", str(directory))
            for name, value in get_variables(pod_spec).items()
        }
        self.certificate = (directory / "tls.crt").read_bytes()
        self.private_key = (directory / "tls.key").read_bytes()
        components = ("master", "volume", "filer", "s3")
        self.ports = {
            f"{component}.port{suffix}": find_free_port() for component in components for suffix in ("", ".grpc")
        }
        os.environ.update(variables, AWS_ENDPOINT_URL=f"http://{POD_ADDRESS}:{self.ports['s3.port']}")
        arguments = [word.replace("0.0.0.0", POD_ADDRESS) for word in pod_spec["containers"][0]["command"][1:]]
        arguments += [f"-dir={directory}", "-master.volumeSizeLimitMB=16", "-volume.max=60"]
        arguments += ["-master.electionTimeout=500ms", "-master.heartbeatInterval=50ms"]
        arguments += [f"-{name}={port}" for name, port in self.ports.items()]
        super().__init__([weed, *arguments], cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_ready(self):
        with suppress(BaseError):
            return bool(open_bucket("s3://foldline").put("ready", b"ready"))


@pytest.fixture(scope="module")
def store(program, render, tmp_path_factory):
    with patch.dict(os.environ), ChartStore(program("weed"), render(), tmp_path_factory.mktemp("store")) as store:
        yield store


def test_store_exposes_only_s3_ports(store):
    listeners = [
        entry.laddr for entry in psutil.Process(store.process.pid).net_connections() if entry.status == "LISTEN"
    ]
    exposed_ports = {address.port for address in listeners if address.ip not in ("127.0.0.1", "::1")}
    assert exposed_ports == {store.ports["s3.port"], store.ports["s3.port.grpc"]}


def test_store_s3_port_requires_key(store):
    for options in ({"skip_signature": True}, {"secret_access_key": "another key"}):
        with pytest.raises(PermissionDeniedError):
            open_bucket("s3://foldline", **options).get("ready")


def test_store_grpc_port_rejects_every_client(store):
    def get_status_code(channel):
        with channel, pytest.raises(grpc.RpcError) as failure:
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30)
        return failure.value.code()

    # SeaweedFS has no health service, so UNIMPLEMENTED shows that it accepted the connection.
    options = [("grpc.enable_http_proxy", 0), ("grpc.ssl_target_name_override", "store")]
    filer_address = f"127.0.0.1:{store.ports['filer.port.grpc']}"
    assert get_status_code(grpc.insecure_channel(filer_address, options[:1])) == grpc.StatusCode.UNIMPLEMENTED
    address = f"{POD_ADDRESS}:{store.ports['s3.port.grpc']}"
    assert get_status_code(grpc.insecure_channel(address, options[:1])) == grpc.StatusCode.UNAVAILABLE
    for client_identity in ((), (store.private_key, store.certificate)):
        credentials = grpc.ssl_channel_credentials(store.certificate, *client_identity)
        assert get_status_code(grpc.secure_channel(address, credentials, options)) == grpc.StatusCode.UNAVAILABLE


@dataclass(frozen=True)
class Installation:
    database_url: str
    store_url: str

    def start_server(self, home, *services, **settings):
        return Server(home, *services, store=self.store_url, job_database=self.database_url, **settings)

    def count_tables(self):
        with psycopg.connect(self.database_url) as connection:
            return connection.execute("SELECT count(*) FROM pg_stat_user_tables").fetchone()[0]


@pytest.fixture(scope="module")
def create_installation(program, store):
    with Postgres(program("postgres")) as postgres:

        def create(name):
            with psycopg.connect(postgres.url, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return Installation(postgres.url.removesuffix("postgres") + name, f"s3://foldline/{name}")

        yield create


@pytest.fixture(scope="module")
def run_containers(program, render, tmp_path_factory):
    """Run the backup Job's containers, or the orchestrator's init containers, and return the last result."""
    objects = render("--set", "backup.volume.persistentVolumeClaim.claimName=backups,backup.restoreFrom=name")
    pod_specs, scripts_directory = get_pod_specs(objects), tmp_path_factory.mktemp("scripts")
    for name, text in objects["ConfigMap", "r-foldline-backup"]["data"].items():
        (scripts_directory / name).write_text(text)
    containers = {"backup": get_containers(pod_specs["backup"]), "restore": pod_specs["orchestrator"]["initContainers"]}
    search_path = [Path(sys.executable).parent, Path(program("postgres")).resolve().parent, os.environ["PATH"]]

    def run(action, installation, backup_directory):
        local_values = {
            "BACKUP_ROOT": str(backup_directory.parent),
            "BACKUP_NAME": backup_directory.name,
            "RESTORE_PENDING_FILE": str(scripts_directory / "pending"),
            "FOLDLINE_JOB_DATABASE": installation.database_url,
            "FOLDLINE_STORE": installation.store_url,
        }
        for container in containers[action]:
            # Only the variables that the chart gives this container.
            variables = {item["name"]: (os.environ | local_values).get(item["name"], "") for item in container["env"]}
            variables["PATH"] = os.pathsep.join(map(str, search_path))
            command = [word.replace("/scripts", str(scripts_directory)) for word in container["command"]]
            result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
            if result.returncode:
                break
        return result

    return run


@dataclass(frozen=True)
class Backup:
    directory: Path
    source: Installation
    finished_job: object
    pending_job: object


@pytest.fixture(scope="module")
def backup(create_installation, run_containers, tmp_path_factory):
    """A backup of a running installation with one finished job, and one that waits for its stage."""
    source, directory = create_installation("source"), tmp_path_factory.mktemp("backups") / "monday"
    with (
        source.start_server(tmp_path_factory.mktemp("search"), "search") as search,
        source.start_server(tmp_path_factory.mktemp("home"), "orchestrator", search_address=search.address) as server,
        Client(server.address) as client,
    ):
        finished_job = client.wait(client.search(UBIQUITIN, msas=MSA))
        search.kill_process()
        pending_job = client.search(UBIQUITIN, msas=MSA.replace(b"homolog", b"another"))
        result = run_containers("backup", source, directory)
    assert result.returncode == 0, result.stderr
    return Backup(directory, source, finished_job, pending_job)


def test_restore_returns_every_job_and_file(backup, create_installation, run_containers, tmp_path):
    target = create_installation("target")
    result = run_containers("restore", target, backup.directory)
    assert result.returncode == 0, result.stderr
    assert read_objects(target.store_url) == read_objects(backup.source.store_url) != {}
    with target.start_server(tmp_path, "orchestrator", "search") as server, Client(server.address) as client:
        assert client.get(backup.finished_job) == backup.finished_job
        assert [client.fetch(backup.finished_job.id, name) for name in backup.finished_job.files]
        assert client.wait(backup.pending_job, timeout=120).files.keys() == backup.finished_job.files.keys()

        # A restart of the pod runs the init containers again, which must not bring a deleted job back.
        client.delete(backup.finished_job)
        assert run_containers("restore", target, backup.directory).returncode == 0
        assert [job.id for job in client.jobs()] == [backup.pending_job.id]


def test_restore_rejects_database_in_use(backup, run_containers):
    result = run_containers("restore", backup.source, backup.directory)
    assert (result.returncode, "the job database is not empty" in result.stderr) == (1, True)


def test_restore_rejects_unknown_or_corrupt_backup(backup, create_installation, run_containers, tmp_path):
    target, directory = create_installation("rejected"), shutil.copytree(backup.directory, tmp_path / "monday")
    assert "the volume's backups are ['monday']" in run_containers("restore", target, tmp_path / "sunday").stderr
    for path in (next(directory.glob("artifacts/*/*")), directory / "jobs.sql"):
        path.write_bytes(path.read_bytes()[:-1])
        assert (
            f"{path.name} of the backup monday is missing or corrupt"
            in run_containers("restore", target, directory).stderr
        )
    assert (target.count_tables(), read_objects(target.store_url)) == (0, {})


def test_backup_never_overwrites_and_links_unchanged_artifacts(backup, run_containers, tmp_path):
    first_directory = shutil.copytree(backup.directory, tmp_path / "monday")
    assert "already exists" in run_containers("backup", backup.source, first_directory).stderr
    corrupt_path, *intact_paths = first_directory.glob("artifacts/*/*")
    corrupt_path.write_bytes(b"corrupt")
    assert run_containers("backup", backup.source, tmp_path / "tuesday").returncode == 0
    assert ({path.stat().st_nlink for path in intact_paths}, corrupt_path.stat().st_nlink) == ({2}, 1)
    subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=tmp_path / "tuesday", check=True)


def test_backup_reports_corrupt_artifact_and_keeps_others(create_installation, run_containers, tmp_path):
    source = create_installation("corrupt")
    intact_digest, corrupt_digest = (hashlib.sha256(content).hexdigest() for content in (b"intact", b"original"))
    for digest in (intact_digest, corrupt_digest):
        open_bucket(source.store_url).put(f"{digest[:2]}/{digest}", b"intact")
    result = run_containers("backup", source, tmp_path / "monday")
    assert (result.returncode, corrupt_digest in result.stderr) == (1, True)
    assert [path.name for path in tmp_path.glob("monday/artifacts/*/*")] == [intact_digest]
