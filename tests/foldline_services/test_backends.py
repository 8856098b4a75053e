"""Jobs on PostgreSQL and a bucket, with separate servers that share no folder; and on a disk that fills."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from foldline.errors import FoldlineError, NotFoundError
from foldline_api.client import Client
from foldline_api.store import ObjectArtifactStore
from foldline_api.v1 import orchestrator_pb2 as api
from tests.foldline_services.backends import Bucket, Postgres
from tests.foldline_services.servers import Server, create_fold_spec, get_model_files, wait_for_job
from tests.helpers import FOLDLINE, wait_until


def test_job_survives_crash_of_each_component(program, ubiquitin, tmp_path):
    with (
        patch.dict(os.environ),
        Bucket(program("weed"), tmp_path / "bucket", os.environ) as bucket,
        Postgres(program("postgres")) as postgres,
        Server(tmp_path / "a", "folding", store=bucket.url, workers=1) as folding,
        Server(tmp_path / "b", "accuracy", store=bucket.url) as accuracy,
        Server(
            tmp_path / "c",
            "orchestrator",
            store=bucket.url,
            job_database=postgres.url,
            folding_address=folding.address,
            accuracy_address=accuracy.address,
        ) as orchestrator,
        Client(orchestrator.address) as client,
    ):
        job = client.submit(create_fold_spec(client, ubiquitin, models=80))
        for component in (folding, orchestrator, bucket, postgres):  # folding goes on while the last is away
            done = folding.get_metric("foldline_rpc_handled_total", code="OK")
            wait_until(lambda: folding.get_metric("foldline_rpc_handled_total", code="OK") > done + 1)  # noqa: B023
            assert client.get(job.id).stage == "folding"
            component.kill_process()
            component.start_process()
            wait_until(component.is_ready)
        disturbed = wait_for_job(client, job)
        assert get_model_files(disturbed) == get_model_files(wait_for_job(client, client.submit(job.spec)))
        assert client.fetch(disturbed, "model_80.pdb").count(b" CA ") == 76
        assert not list(tmp_path.glob("?/artifacts")) + list(tmp_path.glob("?/*.sqlite"))

        bucket.kill_process()
        with pytest.raises(FoldlineError, match="the artifact store s3://foldline/artifacts cannot be used"):
            ObjectArtifactStore(bucket.url, timeout_seconds=0.3).write_artifact(b"x")


def test_full_disk_fails_job_and_next_job_runs(ubiquitin, tmp_path):
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mounted += [f'mount -t tmpfs -o size=40m tmpfs "{tmp_path}" && exec "$@"', "sh"]
    if subprocess.call([*mounted, "true"]):
        pytest.skip("needs to mount a small file system, in a namespace of its own")
    with (
        Server(tmp_path, "orchestrator", "folding", "accuracy", program=[*mounted, FOLDLINE]) as server,
        Client(server.address) as client,
    ):
        spec, filler = (
            create_fold_spec(client, ubiquitin, models=20),
            Path(f"/proc/{server.process.pid}/root{tmp_path}/filler"),
        )
        job = client.submit(spec)
        wait_until(lambda: client.get(job.id).stage)
        with suppress(OSError):
            filler.write_bytes(bytes(40 * 2**20))
        failed = wait_for_job(client, job)
        assert (failed.state, dict(failed.files)) == (api.JOB_STATE_FAILED, {})
        assert "No space left" in failed.error or "disk is full" in failed.error
        with pytest.raises(FoldlineError, match="No space left"):
            client.upload(bytes(2**20))

        filler.unlink()
        job = wait_for_job(client, client.submit(spec))
        assert all(client.fetch(job, name) for name in get_model_files(job))


def test_jobs_expire_after_retention_time(hairpin, tmp_path):
    with (
        Server(tmp_path, "orchestrator", "folding", "accuracy", retention_days=2 / 86400) as server,
        Client(server.address) as client,
    ):
        job = wait_for_job(client, client.submit(create_fold_spec(client, hairpin)))
        assert list(tmp_path.glob(f"artifacts/*/{job.files['model_1.pdb'].sha256}"))
        wait_until(lambda: not list(client.jobs()))
        assert not list(tmp_path.glob("artifacts/*/*"))
        with pytest.raises(NotFoundError):
            client.get(job.id)
