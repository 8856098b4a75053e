import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from foldline.errors import BusyError, InputError, NotFoundError, SetupError, TooLargeError
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.common_pb2 import Artifact, Target
from foldline_api.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from foldline_api.v1.search_pb2 import SearchRequest
from foldline_api.v1.search_pb2_grpc import SearchServiceStub
from tests.foldline_services.servers import (
    Server,
    create_fold_spec,
    find_free_port,
    get_command_line,
    get_model_files,
    list_relax_workers,
    wait_for_job,
)
from tests.helpers import S, run_foldline, run_foldline_checked, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home") / "odd ?name% #1"
    with Server(home, "orchestrator", "search", "folding", "accuracy", max_jobs=3, max_upload_mb=5) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


def test_server_offers_health_and_reflection(server):
    names = {f"foldline.v1.{name}Service" for name in ("Orchestrator", "Search", "Folding")}
    assert {server.get_health(name) for name in names} == {"SERVING"}
    reflection = ProtoReflectionDescriptorDatabase(server.channel)
    assert names < set(reflection.get_services())
    assert reflection.FindFileContainingSymbol("foldline.v1.JobSpec").name == "foldline/v1/orchestrator.proto"


def test_search_returns_sequence_or_given_alignment(server, client):
    search = SearchServiceStub(server.channel).Search
    alone = search(SearchRequest(sequence=S))
    assert [alignment.depth for alignment in alone.alignments] == [1]
    assert "No database" in alone.notes[0]
    msa = client.upload(f">q\n{S}\n>h\n{'-' * 5}{S[5:]}\n".encode())
    assert [(one.a3m, one.depth) for one in search(SearchRequest(sequence=S, msas=[msa])).alignments] == [(msa, 2)]
    with pytest.raises(grpc.RpcError) as caught:
        search(SearchRequest(sequence=S[::-1], msas=[msa]))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_submit_watch_get_fetch_and_metrics(server, client, hairpin):
    job = wait_for_job(client, client.submit(create_fold_spec(client, hairpin, models=2)))
    assert job.state == api.JOB_STATE_SUCCEEDED
    assert job == client.get(job.id) == client.cancel(job.id)
    assert [time.stage for time in job.finished_stages] == ["folding", "accuracy", "results"]
    assert set(job.files) == {
        "result.json",
        "report.html",
        *(f"model_{n}.{end}" for n in "12" for end in ("pdb", "cif", "confidence.json")),
    }
    assert [model["rank"] for model in json.loads(client.fetch(job, "result.json"))["models"]] == [1, 2]
    with pytest.raises(NotFoundError):
        client.fetch(job, "model_3.pdb")
    with pytest.raises(NotFoundError):
        client.get("no such job")

    assert server.get_metric("foldline_rpc_handled_total", code="OK", method="FoldBackbone") >= 15
    assert server.get_metric("foldline_rpc_handled_total", code="NOT_FOUND", method="GetJob") >= 1
    assert server.get_metric("foldline_stage_seconds_count", stage="folding") >= 1
    assert server.get_metric("foldline_target_seconds") == 3 * 3600
    assert server.get_metric("foldline_oldest_job_age_seconds") == server.get_metric("foldline_jobs") == 0
    with sqlite3.connect(server.home / "jobs.sqlite") as database:
        assert database.execute("select distinct serialization from workflow_status").fetchall() == [("portable_json",)]


def test_page_token_stays_valid_after_new_jobs(server, client, hairpin):
    ids = [wait_for_job(client, client.submit(create_fold_spec(client, hairpin))).id for _ in range(3)]
    list_jobs = OrchestratorServiceStub(server.channel).ListJobs
    first = list_jobs(api.ListJobsRequest(page_size=2))
    newer = wait_for_job(client, client.submit(create_fold_spec(client, hairpin)))
    second = list_jobs(api.ListJobsRequest(page_size=1, page_token=first.next_page_token))
    assert [job.id for job in (*first.jobs, *second.jobs)] == ids[::-1]
    assert next(client.jobs()).id == newer.id


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda spec: setattr(spec.target, "sequence", S + "?"), InputError, "target.sequence: '.' at position 31"),
        (lambda spec: setattr(spec.target, "sequence", S), InputError, "fold.restraints: .* for 18 residues"),
        (lambda spec: setattr(spec.fold, "models", 1001), InputError, "fold.models"),
        (lambda spec: spec.ClearField("fold"), InputError, "one of predict"),
        (lambda spec: spec.fold.restraints.CopyFrom(Artifact(sha256="0" * 64)), NotFoundError, "not in the store"),
        (lambda spec: setattr(spec, "engine", "rosetta"), SetupError, "no engine"),
        (lambda spec: spec.predict.SetInParent(), SetupError, "no geometry service"),
    ],
)
def test_invalid_job_is_rejected_and_not_stored(client, hairpin, spoil, error, message):
    spec, before = create_fold_spec(client, hairpin), len(list(client.jobs()))
    spoil(spec)
    with pytest.raises(error, match=message):
        client.submit(spec)
    assert len(list(client.jobs())) == before


def test_cancel_stops_worker(server, client, hairpin):
    job = client.submit(create_fold_spec(client, hairpin, relax=True))
    (worker,) = wait_until(lambda: list_relax_workers(server))
    assert client.cancel(job.id).state == api.JOB_STATE_CANCELLED
    wait_until(lambda: not get_command_line(worker))
    assert not client.get(job.id).files


def test_crashing_task_fails_only_its_job(server, client, hairpin):
    job = client.submit(create_fold_spec(client, hairpin, relax=True))
    neighbour = client.submit(create_fold_spec(client, hairpin, models=30))
    for _ in range(5):
        (worker,) = wait_until(lambda: list_relax_workers(server))
        worker.kill()
        wait_until(lambda: not worker.is_running())  # noqa: B023
    job = wait_for_job(client, job)
    assert (job.state, job.stage, dict(job.files)) == (api.JOB_STATE_FAILED, "relax", {})
    assert job.error.startswith("relax failed: the relax worker died")
    assert [time.stage for time in job.finished_stages] == ["folding"]
    assert server.get_metric("foldline_job_failures_total", stage="relax") == 1
    assert wait_for_job(client, neighbour).state == api.JOB_STATE_SUCCEEDED


def test_task_is_retried_after_worker_crash(server, client, hairpin):
    job = client.submit(create_fold_spec(client, hairpin, relax=True))
    wait_until(lambda: list_relax_workers(server))[0].kill()
    assert wait_for_job(client, job).state == api.JOB_STATE_SUCCEEDED


def test_repeated_request_id_returns_same_job(client, hairpin):
    spec = create_fold_spec(client, hairpin)
    with ThreadPoolExecutor(8) as threads:
        (job_id,) = set(threads.map(lambda _: client.submit(spec, "mine").id, range(8)))
    ended = wait_for_job(client, client.get(job_id))
    assert client.submit(spec, "mine") == ended
    spec.seed = 1
    with pytest.raises(InputError, match="request_id: it was used for another job"):
        client.submit(spec, "mine")


def test_server_rejects_full_queue_and_large_messages(server, client, hairpin):
    spec = create_fold_spec(client, hairpin, models=1000)
    jobs = [client.submit(spec, f"full {number}") for number in range(3)]
    with pytest.raises(BusyError, match="the queue is full") as caught:
        client.submit(spec)
    assert caught.value.__cause__.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert client.submit(spec, "full 2").id == jobs[2].id
    assert server.get_metric("foldline_jobs") == 3
    assert server.get_metric("foldline_oldest_job_age_seconds") > 0
    with pytest.raises(SetupError, match="cancel it first"):
        client.delete(jobs[0].id)
    assert {client.cancel(job.id).state for job in jobs} == {api.JOB_STATE_CANCELLED}
    wait_until(lambda: server.get_metric("foldline_tasks") == 0)

    with pytest.raises(TooLargeError, match="limit of 5 MB"):
        client.upload(bytes(6 * 2**20))
    with pytest.raises(TooLargeError):
        client.submit(api.JobSpec(target=Target(sequence="A" * 5_000_000)))


def test_job_fails_at_deadline(client, hairpin):
    spec = create_fold_spec(client, hairpin)
    spec.deadline.FromSeconds(1)
    assert "the job's deadline passed" in wait_for_job(client, client.submit(spec)).error


def test_jobs_commands_work_and_delete_keeps_shared_artifacts(server, client, hairpin, tmp_path):
    spec = create_fold_spec(client, hairpin)
    spec.seed, spec.target.name = 77, "=doomed"
    doomed = wait_for_job(client, client.submit(spec))
    spec.target.name = "kept"
    kept = wait_for_job(client, client.submit(spec))

    def jobs(*arguments):
        return run_foldline_checked("jobs", *arguments, "--server", server.address).stdout

    assert jobs("list").splitlines()[1] == jobs("watch", doomed.id).rstrip("\n")
    assert jobs("cancel", doomed.id).split("\t")[2:5] == ["fold", "'=doomed", "succeeded"]
    jobs("delete", doomed.id)
    with pytest.raises(NotFoundError):
        client.get(doomed.id)
    stored = {path.name for path in server.home.glob("artifacts/*/*")}
    shared = {"model_1.confidence.json"}
    assert {name for name, one in doomed.files.items() if one.sha256 in stored} == shared
    jobs("fetch", kept.id, "-o", tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["job"] == kept.id


def test_missing_or_corrupt_artifacts_are_recomputed(server, client, ubiquitin):
    spec = create_fold_spec(client, ubiquitin, models=20)
    before = set(server.home.glob("artifacts/*/*"))
    job = client.submit(spec)

    def new():
        return [path for path in set(server.home.glob("artifacts/*/*")) - before if "#" not in path.name]

    wait_until(lambda: len(new()) > 2)
    lost, damaged, *_ = new()
    lost.unlink()
    damaged.write_bytes(bytes(damaged.stat().st_size))
    assert get_model_files(wait_for_job(client, job)) == get_model_files(wait_for_job(client, client.submit(spec)))


def test_command_runs_on_server(server, hairpin_files, tmp_path):
    result = run_foldline("fold", *hairpin_files, "-o", tmp_path / "out", "--no-relax", "--server", server.address)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "out/model_1.pdb").read_text().count(" CA ") == 18


def test_second_server_rejects_used_port_and_home(server, tmp_path):
    taken = run_foldline(
        "serve", "search", "--listen", server.address, env=os.environ | {"FOLDLINE_HOME": str(tmp_path)}
    )
    assert (taken.returncode, "another server" in taken.stderr) == (1, True)
    arguments = ("serve", "orchestrator", "--listen", f"127.0.0.1:{find_free_port()}")
    twin = run_foldline(*arguments, env=os.environ | {"FOLDLINE_HOME": str(server.home)})
    assert (twin.returncode, "another orchestrator" in twin.stderr) == (1, True)


def test_target_name_is_optional(client, hairpin):
    spec = create_fold_spec(client, hairpin)
    spec.target.CopyFrom(Target(sequence=hairpin.sequence))
    assert wait_for_job(client, client.submit(spec)).spec.target.name == "target"
