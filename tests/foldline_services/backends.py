"""A real PostgreSQL and a real S3 server, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from foldline.errors import FoldlineError
from foldline_api.store import ObjectArtifactStore
from tests.foldline_services.servers import Daemon, find_free_port

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Postgres(Daemon):
    def __init__(self, postgres):
        self._directory, self._programs, self._port = (
            Path(tempfile.mkdtemp()),
            Path(postgres).resolve().parent,
            find_free_port(),
        )
        self.url = f"postgresql://foldline@127.0.0.1:{self._port}/postgres"
        options = {"cwd": self._directory, **QUIET}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self._directory, options.setdefault("user", "nobody"))
        subprocess.run([self._programs / "initdb", "-N", "-U", "foldline", "data"], check=True, **options)
        super().__init__(
            [postgres, "-D", "data", "-h", "127.0.0.1", "-p", self._port, "-k", self._directory], **options
        )

    def is_ready(self):
        return subprocess.call([self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self._port)]) == 0

    def __exit__(self, *_):
        self.kill_process()
        shutil.rmtree(self._directory)


class Bucket(Daemon):
    """It puts its endpoint and keys in `environment`, which must be this process's."""

    url = "s3://foldline/artifacts"

    def __init__(self, weed, directory, environment):
        ports = {
            f"-{part}.port{kind}": find_free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        environment.update(
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{ports['-s3.port']}",
            AWS_ACCESS_KEY_ID="foldline",
            AWS_SECRET_ACCESS_KEY="for tests",
        )
        directory.mkdir()
        options = ["-ip=127.0.0.1", "-s3", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=30"]
        options += ["-master.electionTimeout=500ms", "-master.heartbeatInterval=50ms"]
        command = [weed, "server", f"-dir={directory}", *options, *(f"{name}={port}" for name, port in ports.items())]
        super().__init__(command, cwd=directory, **QUIET)

    def is_ready(self):
        with suppress(FoldlineError):
            return bool(ObjectArtifactStore(self.url, timeout_seconds=1).write_artifact(b"ready"))
