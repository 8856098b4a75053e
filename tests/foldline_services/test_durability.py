import json
import re
import shutil
import signal
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest

from foldline.formats.models import write_pdb
from foldline.formats.restraints import write_restraints
from foldline.pipeline.codecs import decode_model
from foldline_api.client import Client
from foldline_api.store import ObjectArtifactStore
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.folding_pb2 import FoldBackboneRequest, FoldingInput, RelaxRequest
from foldline_api.v1.folding_pb2_grpc import FoldingServiceStub
from tests.foldline_services.servers import (
    Server,
    create_fold_spec,
    find_free_port,
    get_model_files,
    list_relax_workers,
    wait_for_job,
)
from tests.helpers import DATA, build_geometry, wait_until


def count_finished_tasks(home, job):
    with closing(sqlite3.connect(home / "jobs.sqlite")) as database:
        query = "select count(*) from operation_outputs where workflow_uuid = ? and function_name = 'call_stage'"
        return database.execute(query, [job.id]).fetchone()[0]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_job_resumes_after_restart_with_same_models(ubiquitin, tmp_path, stop):
    services = ("orchestrator", "folding", "accuracy")
    with Server(tmp_path, *services, workers=1, drain_seconds=0.2) as server, Client(server.address) as client:
        job = client.submit(create_fold_spec(client, ubiquitin, models=40))
        wait_until(lambda: count_finished_tasks(tmp_path, job) >= 3)
        server.process.send_signal(stop)
        server.process.wait(60)
        assert (kept := count_finished_tasks(tmp_path, job)) < 40

    with Server(tmp_path, *services, workers=2) as server, Client(server.address) as client:
        resumed = wait_for_job(client, job)
        assert resumed.state == api.JOB_STATE_SUCCEEDED
        assert server.get_metric("foldline_rpc_handled_total", method="FoldBackbone") == 40 - kept
        assert count_finished_tasks(tmp_path, job) == 42  # and one each for their accuracy and their files
        assert get_model_files(resumed) == get_model_files(wait_for_job(client, client.submit(job.spec)))


def test_job_waits_for_separate_stage_that_drains(hairpin, tmp_path):
    address = f"127.0.0.1:{find_free_port()}"
    with (
        Server(tmp_path, "orchestrator", "accuracy", folding_address=address) as server,
        Client(server.address) as client,
    ):
        job = client.submit(create_fold_spec(client, hairpin))
        with Server(tmp_path, "folding", address=address, drain_seconds=300) as folding:
            assert wait_for_job(client, job).state == api.JOB_STATE_SUCCEEDED

            stub = FoldingServiceStub(folding.channel)
            shared = FoldingInput(sequence=hairpin.sequence, restraints=job.spec.fold.restraints)
            backbone = stub.FoldBackbone(FoldBackboneRequest(input=shared)).model
            relaxing = stub.Relax.future(RelaxRequest(input=shared, backbone=backbone))
            wait_until(lambda: list_relax_workers(folding))
            folding.process.terminate()
            wait_until(lambda: folding.get_health() != "SERVING")
            assert relaxing.result().engine.startswith("tmol")
            assert folding.process.wait(60) == 0


def restore_stored_home(home):
    shutil.copytree(DATA / "home_v1/artifacts", home / "artifacts")
    with closing(sqlite3.connect(home / "jobs.sqlite")) as database:
        database.executescript((DATA / "home_v1/jobs.sql").read_text())


def test_format_1_job_opens_unchanged(tmp_path):
    restore_stored_home(tmp_path)
    with Server(tmp_path, "orchestrator") as server, Client(server.address) as client:
        (job,) = (client.get(listed.id) for listed in client.jobs())
        assert (job.state, job.spec.target.name, job.spec.fold.skip_relax) == (api.JOB_STATE_SUCCEEDED, "t", True)
        files = {name: client.fetch(job, name) for name in job.files}
    assert set(files) == {"model_1.pdb", "model_1.cif", "result.json"}
    assert json.loads(files["result.json"])["target"]["sequence"] == job.spec.target.sequence
    (model,) = (path for path in tmp_path.glob("artifacts/*/*") if zipfile.is_zipfile(path))
    atoms = decode_model(model.read_bytes(), job.spec.target.sequence)
    rewritten, stored = (
        re.findall(b"(?m)^ATOM.*", pdb) for pdb in (write_pdb(atoms, np.load(model)["lddt"]), files["model_1.pdb"])
    )
    assert rewritten == stored != []


def test_unfinished_format_1_job_resumes(hairpin, tmp_path):
    """Its recorded backbones are not in the store, and are folded again."""
    restore_stored_home(tmp_path)
    restraints = ObjectArtifactStore(tmp_path / "artifacts").write_artifact(
        write_restraints(build_geometry(hairpin.backbone[:16]))
    )
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database, database:
        (inputs,) = database.execute("select inputs from workflow_input").fetchone()
        database.execute("update workflow_input set inputs = ?", [re.sub("[0-9a-f]{64}", restraints.sha256, inputs)])
        database.execute("update workflow_status set status = 'PENDING'")
        database.execute("delete from workflow_output")
        database.execute("delete from operation_outputs where function_id > 20")
    with Server(tmp_path, "orchestrator", "folding", "accuracy") as server, Client(server.address) as client:
        job = wait_for_job(client, next(client.jobs()))
        assert (job.state, job.error) == (api.JOB_STATE_SUCCEEDED, "")
        assert client.fetch(job, "model_1.pdb").count(b" CA ") == 16
