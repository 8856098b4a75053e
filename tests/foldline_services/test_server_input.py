"""What a server accepts, rejects and keeps."""

import json
import threading
from datetime import datetime
from pathlib import Path

import grpc
import numpy as np
import pytest

from foldline.errors import InputError
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from tests.foldline_services.servers import Server, find_free_port
from tests.helpers import DATA, UBIQUITIN, S, generate_family, run_foldline, run_in_process, wait_until, write_fasta

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    database = write_fasta(home / "db.fasta", relative=generate_family(UBIQUITIN, 5, np.random.default_rng(0)))
    with Server(home, "orchestrator", "search", databases=database, max_upload_mb=3) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


def test_server_info_has_version_databases_and_limits(client):
    info = client.get_server_info()
    assert run_foldline("--version").stdout == f"foldline {info.version}\n"
    assert (info.databases, info.stages, info.limits.max_upload_bytes) == (["db.fasta"], ["search"], 3 * 2**20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "quick"}, "predict.preset: expected 'fast', 'standard' or 'paper', got 'quick'"),
        ({"seed": -1}, "seed: expected greater than or equal to 0, got -1"),
        ({"deadline": 60}, "deadline: expected a datetime"),
        ({"deadline": datetime.min}, "deadline: expected a datetime"),
        ({"residues": "20-40"}, "20-40 is not a range within 1-30"),
        ({"restraints": "absent.npz"}, "absent.npz: No such file"),
        ({"no_templates": True, "templates": DATA / "ubiquitin_model.pdb"}, "no_templates: cannot be combined"),
    ],
)
def test_bad_client_option_raises_input_error(client, options, message):
    with pytest.raises(InputError, match=message):
        client.predict(S, **options)


def test_unknown_database_and_bad_deadline_create_no_job(client):
    job_count = len(list(client.jobs()))
    with pytest.raises(InputError, match=r"no database named 'uniref'; it has db\.fasta"):
        client.search(S, databases=["uniref"])
    with pytest.raises(InputError, match="deadline: expected a time"):
        client.submit(api.JobSpec(target={"sequence": S}, search={}, deadline={"seconds": 2**60}))
    assert len(list(client.jobs())) == job_count


def test_raw_request_gets_the_commands_residue_replacement(client):
    job = client.wait(client.submit(api.JobSpec(target={"sequence": f"{S.lower()}U*"}, search={})))
    target = json.loads(client.fetch(job, "search.json"))["target"]
    assert (target["sequence"], target["replaced_residues"][0]["name"]) == (f"{S}C", "selenocysteine")
    assert job.warnings == ["U (selenocysteine) at position 31 is modelled as C."]


def test_changed_server_database_invalidates_finished_target(server):
    Path("t.fasta").write_text(UBIQUITIN)
    arguments = ("search", "t.fasta", "-o", "out", "--server", server.address)
    assert ["skipped" in run_in_process(*arguments).stderr for _ in range(2)] == [False, True]
    write_fasta(server.home / "db.fasta", relative=generate_family(UBIQUITIN, 9, np.random.default_rng(0)))
    assert "skipped" not in run_in_process(*arguments).stderr
    assert json.loads(Path("out/t/search.json").read_text())["msa_depths"][0] == 10


def test_server_computes_equal_sequences_once(server):
    Path("t.fasta").write_text(f">a\n{S}\n>b\n{S[::-1]}\n>c\n{S}\n")
    call_count = server.get_metric("foldline_rpc_handled_total", method="Search")
    assert run_in_process("search", "t.fasta", "-o", "out", "--server", server.address).returncode == 0
    assert server.get_metric("foldline_rpc_handled_total", method="Search") == call_count + 2
    assert json.loads(Path("out/c/search.json").read_text())["target"]["name"] == "c"


def test_jobs_list_escapes_control_characters(server, client):
    client.wait(client.search(S, name="a\x1b[2J\x07b"))
    assert "\ta\\x1b[2J\\x07b\t" in run_in_process("jobs", "list", "--server", server.address).stdout


def test_cancelled_upload_is_not_stored(server):
    files_before, is_released = set(server.home.glob("artifacts/*/*")), threading.Event()

    def send_chunks():
        yield api.UploadArtifactRequest(chunk=b"the first half")
        is_released.wait()

    call = OrchestratorServiceStub(server.channel).UploadArtifact.future(send_chunks())
    wait_until(lambda: server.get_metric("foldline_rpc_in_flight", method="UploadArtifact"))
    call.cancel()
    is_released.set()
    wait_until(lambda: not server.get_metric("foldline_rpc_in_flight", method="UploadArtifact"))
    with pytest.raises(grpc.FutureCancelledError):
        call.result()
    assert set(server.home.glob("artifacts/*/*")) == files_before


def test_damaged_job_database_is_named(home):
    home.mkdir()
    (home / "jobs.sqlite").write_text("not a database" * 100)
    result = run_foldline("serve", "orchestrator", "--listen", f"127.0.0.1:{find_free_port()}")
    assert result.stderr == f"foldline: the job database {home}/jobs.sqlite cannot be used: file is not a database\n"
