"""Fair sharing between users, and the ownership of jobs that were stored before there were users."""

import asyncio
import os
import queue
import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.core.artifacts import Artifact
from foldline.errors import BusyError, NotFoundError
from foldline_api.client import AsyncClient, Client
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.orchestrator.access import derive_job_id
from foldline_services.orchestrator.artifact_references import ArtifactReferences
from foldline_services.orchestrator.catalog import Catalog
from foldline_services.runtime.identity import ADMINISTRATOR
from foldline_services.runtime.settings import load_settings
from tests.foldline_services.backends import Postgres
from tests.foldline_services.servers import Server, wait_for_job
from tests.foldline_services.test_durability import restore_stored_home
from tests.foldline_services.web.site import ADMINISTRATOR_TOKEN, create_token
from tests.helpers import UBIQUITIN, S, wait_until


def test_one_job_starts_after_one_task_of_another_users_500(tmp_path):
    """The stage holds each task until the test releases it, so the order of the tasks decides, and no timing."""
    started_tasks, releases = queue.Queue(), threading.Semaphore(0)

    def hold_task(request, context):
        started_tasks.put("light" if UBIQUITIN[:30].encode() in request else "heavy")
        releases.acquire()
        context.abort(grpc.StatusCode.INTERNAL, "released")

    async def submit_batch(address, token):
        async with AsyncClient(address, token) as client:
            await asyncio.gather(*(client.search(S[::-1]) for _ in range(500)))
            with pytest.raises(BusyError, match="limit of 500"):
                await client.search(S)

    stage, stage_address = grpc.server(ThreadPoolExecutor(4)), f"unix:{tmp_path}/stage"
    stage.add_registered_method_handlers(
        "foldline.v1.SearchService", {"Search": grpc.unary_unary_rpc_method_handler(hold_task)}
    )
    stage.add_insecure_port(stage_address)
    stage.start()
    try:
        with (
            Server(tmp_path, "orchestrator", search_address=stage_address, max_jobs=500) as server,
            Client(server.address, create_token(tmp_path, "light")) as light,
        ):
            asyncio.run(submit_batch(server.address, create_token(tmp_path, "heavy")))
            job = light.search(UBIQUITIN[:30])
            wait_until(
                lambda: server.get_metric("foldline_tasks", component="search") == 4, 60
            )  # 3 slots, and this job
            assert light.get(job).state == api.JOB_STATE_RUNNING
            releases.release()
            assert [started_tasks.get(timeout=60) for _ in range(2)] == ["heavy", "light"]
    finally:
        releases.release(100)
        stage.stop(None)


def test_stored_jobs_migrate_to_administrator(tmp_path):
    restore_stored_home(tmp_path)
    with (
        Server(tmp_path, "orchestrator", token=ADMINISTRATOR_TOKEN) as server,
        Client(server.address, ADMINISTRATOR_TOKEN) as administrator,
        Client(server.address, create_token(tmp_path, "alice")) as alice,
    ):
        (job,) = map(administrator.get, administrator.list_jobs("succeeded folding").jobs)
        assert (job.owner, list(alice.jobs())) == ("administrator", [])
        with pytest.raises(NotFoundError):
            alice.fetch(job, "model_1.pdb")
        # Deleting the migrated job removes all of its artifacts but the one that a user has too.
        assert alice.upload(pdb := administrator.fetch(job, "model_1.pdb")) == job.files["model_1.pdb"]
        for path in tmp_path.glob("artifacts/*/*"):
            os.utime(path, (0, 0))  # as when the job wrote them
        administrator.delete(job)
        assert list(administrator.jobs()) == []
    assert [path.read_bytes() for path in tmp_path.glob("artifacts/*/*")] == [pdb]


def test_administrator_keeps_request_ids_of_release_0_6():
    assert derive_job_id(ADMINISTRATOR, "gateway-1") == str(uuid.uuid5(uuid.NAMESPACE_OID, "gateway-1"))


def test_owners_and_tokens_survive_restart_on_postgresql(program, tmp_path):
    with Postgres(program("postgres")) as postgres:
        alice_token, bob_token = (create_token(tmp_path, name, job_database=postgres.url) for name in ("alice", "bob"))
        with (
            Server(tmp_path, "orchestrator", "search", job_database=postgres.url) as server,
            Client(server.address, alice_token) as alice,
            Client(server.address, bob_token) as bob,
        ):
            jobs = [
                alice.search(S, name=name, msas=f">q\n{S}\n".encode(), no_templates=True)
                for name in ("first", "second 100%")
            ]
            server.kill_process()
            server.start_process()
            assert {wait_for_job(alice, job).owner for job in jobs} == {"alice"}
            page = alice.list_jobs("succeeded", page_size=1)
            assert [page.jobs[0].id, alice.list_jobs("", page.next_page_token).jobs[0].id] == [jobs[1].id, jobs[0].id]
            assert (len(alice.list_jobs("%").jobs), list(bob.jobs())) == (1, [])
            for job in jobs:
                assert alice.get_user(include_usage=True).stored_bytes > 0
                alice.delete(job)
            assert alice.get_user(include_usage=True).stored_bytes == 0


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(["a1", "a2", "b1"]), st.none() | st.sets(st.integers(1, 5))), max_size=8))
def test_usage_counts_each_referenced_artifact_once(tmp_path_factory, operations):
    """An operation adds artifacts, whose sizes are their names, to a job, or removes it. Its first letter owns it."""
    sizes_by_job = {"a1": set(), "a2": set(), "b1": set()}
    with closing(Catalog(load_settings(home=tmp_path_factory.mktemp("catalog")))) as catalog:
        references = ArtifactReferences(catalog)
        for job_id, sizes in operations:
            if sizes is None:
                assert references.remove_job_references(job_id, 0) == set(map(str, sizes_by_job[job_id]))
            else:
                references.add_references(job_id[0], job_id, [Artifact(str(size), size) for size in sizes])
            sizes_by_job[job_id] = set() if sizes is None else sizes_by_job[job_id] | sizes
        expected = sum(sizes_by_job["a1"] | sizes_by_job["a2"]), sum(sizes_by_job["b1"])
        assert (references.get_stored_bytes("a"), references.get_stored_bytes("b")) == expected


def test_unused_upload_expires_and_used_one_stays(tmp_path):
    with (
        Server(tmp_path, "orchestrator", "search") as server,
        Client(server.address, create_token(tmp_path, "alice")) as alice,
    ):
        unused = alice.upload(b"not an alignment")
        job = alice.wait(alice.search(S, msas=(content := f">q\n{S}\n".encode()), no_templates=True))
        stored_bytes = alice.get_user(include_usage=True).stored_bytes
        with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as database, database:
            database.execute("UPDATE foldline_artifact_references SET create_time = 0")
        for path in tmp_path.glob("artifacts/*/*"):
            os.utime(path, (0, 0))
        recent = alice.upload(b"for a job that is about to be submitted")
        server.kill_process()
        server.start_process()
        wait_until(lambda: not list(tmp_path.glob(f"artifacts/*/{unused.sha256}")), 120)
        assert alice.fetch(job, "msa.a3m") == content
        assert alice.get_user(include_usage=True).stored_bytes == stored_bytes - unused.size + recent.size
        assert list(tmp_path.glob(f"artifacts/*/{recent.sha256}"))
