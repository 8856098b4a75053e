"""Both Python clients, and one made from the protos alone."""

import annotationlib
import asyncio
import base64
import gzip
import hashlib
import inspect
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from pathlib import Path

import grpc
import pytest

from foldline.errors import FoldlineError, InputError, NotFoundError, SetupError, TooLargeError
from foldline.formats.restraints import write_restraints
from foldline_api.client import AsyncClient, Client, JobError, UnreachableError
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1 import orchestrator_pb2_grpc as stubs
from tests.foldline_services.servers import Server
from tests.helpers import DATA, UBIQUITIN, S

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It searches. Its folding service never comes, so a fold job runs until it is stopped."""
    home = tmp_path_factory.mktemp("home")
    absent = {f"{stage}_address": f"unix:{home}/absent" for stage in ("folding", "accuracy")}
    with Server(home, "orchestrator", "search", max_upload_mb=6, **absent) as server:
        yield server


class ThreadedClient:
    """A blocking client, for tests that are written once, with await."""

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return lambda *arguments, **options: asyncio.to_thread(getattr(self._client, name), *arguments, **options)


@asynccontextmanager
async def connect_threaded(*arguments, **options):
    with Client(*arguments, **options) as client:
        yield ThreadedClient(client)


both = pytest.mark.parametrize("connect", [connect_threaded, AsyncClient], ids=["blocking", "asyncio"])


def test_clients_have_equal_signatures():
    def get_signatures(kind):
        return {
            name: inspect.signature(method, annotation_format=annotationlib.Format.STRING)
            for name, method in vars(kind).items()
            if not name.startswith("_")
        }

    assert get_signatures(Client) == get_signatures(AsyncClient)


@both
def test_client_uploads_inputs_and_downloads_result(server, connect):
    msa = f">q\n{UBIQUITIN}\n>h\n--{UBIQUITIN[2:]}\n".encode()
    Path("m.a3m.gz").write_bytes(gzip.compress(msa))
    Path("msa.a3m").write_text("mine")

    async def run_scenario():
        async with connect(server.address) as client:
            inputs = {"msas": "m.a3m.gz", "templates": [DATA / "ubiquitin_model.pdb"], "request_id": str(connect)}
            job = await client.wait(await client.search(UBIQUITIN, name="u", **inputs))
            assert await client.search(UBIQUITIN, name="u", **inputs) == job
            assert await client.fetch(job.id, "msa.a3m") == msa
            await client.download(job.id, "out")
            with pytest.raises(InputError, match="was not written by Foldline"):
                await client.download(job, ".")
            with pytest.raises(InputError, match=r"^search\.msas\[1\]: .* another sequence"):
                await client.search(UBIQUITIN, msas=[job.files["msa.a3m"], f">q\n{S}".encode()])
            with pytest.raises(TooLargeError, match="limit of 6 MB"):
                await client.upload(bytes(30 * 2**20))
            await client.delete(job)
            with pytest.raises(NotFoundError):
                await client.wait(job)

    asyncio.run(run_scenario())
    record = json.loads(Path("out/search.json").read_text())
    assert (record["target"]["name"], record["templates"][0]["name"]) == ("u", "ubiquitin_model.pdb")
    assert (Path("out/msa.a3m").read_bytes(), Path("msa.a3m").read_text()) == (msa, "mine")


@both
def test_wait_raises_for_unsuccessful_job(server, connect, hairpin):
    async def run_scenario():
        async with connect(server.address) as client:
            job = await client.fold(hairpin.sequence, restraints := write_restraints(hairpin.geometry))
            with pytest.raises(TimeoutError):
                await client.wait(job, timeout=0.05)
            with pytest.raises(JobError, match="has not ended"):
                await client.download(job, "out")
            await client.cancel(job)
            with pytest.raises(JobError, match="was cancelled"):
                await client.wait(job)
            late = await client.fold(hairpin.sequence, restraints, deadline=datetime.now() - timedelta(seconds=1))
            with pytest.raises(JobError, match="deadline passed") as caught:
                await client.wait(late)
            assert caught.value.job.state == api.JOB_STATE_FAILED

    asyncio.run(run_scenario())


def test_refine_reports_missing_stage(server):
    with Client(server.address) as client:
        with pytest.raises(SetupError, match="has no geometry service"):
            client.refine(DATA / "ubiquitin_model.pdb", protocol="experimental", effort="paper")
        with pytest.raises(InputError, match=r"^refine\.model: "):
            client.refine(b"no structure")


def test_wait_survives_server_restart(server, hairpin):
    async def run_scenario():
        async with AsyncClient(server.address) as client, connect_threaded(server.address) as other:
            job = await client.fold(hairpin.sequence, write_restraints(hairpin.geometry))
            await other.get(job)
            waiting = asyncio.gather(client.wait(job), other.wait(job), return_exceptions=True)
            await asyncio.to_thread(server.kill_process)
            with Client(server.address) as new_client, pytest.raises(UnreachableError):
                new_client.get(job)  # at once, and within a running loop
            server.start_process()
            await client.cancel(job)
            return [error.job.state for error in await waiting]

    assert asyncio.run(run_scenario()) == [api.JOB_STATE_CANCELLED] * 2


class FlakyOrchestratorStub(stubs.OrchestratorServiceServicer):
    """The first answer to each call is lost, or breaks off."""

    def __init__(self):
        self.submissions, self.fetches = [], 0

    def GetJob(self, request, context):
        return api.GetJobResponse(job={"files": {name: {"sha256": hashlib.sha256(b"ab").hexdigest()} for name in "bc"}})

    def SubmitJob(self, request, context):
        self.submissions.append(request.request_id)
        if len(self.submissions) == 1:
            context.abort(grpc.StatusCode.UNAVAILABLE, "")
        return api.SubmitJobResponse()

    def FetchFile(self, request, context):
        self.fetches += 1
        yield api.FetchFileResponse(chunk=b"a")
        if self.fetches == 1:
            context.abort(grpc.StatusCode.UNAVAILABLE, "")
        yield api.FetchFileResponse(chunk=request.name.encode())


@both
def test_retried_call_duplicates_no_job_or_file(connect):
    server, service = grpc.server(ThreadPoolExecutor(1)), FlakyOrchestratorStub()
    stubs.add_OrchestratorServiceServicer_to_server(service, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()

    async def run_scenario():
        async with connect(f"127.0.0.1:{port}") as client:
            assert await client.fetch("job", "b") == b"ab"
            with pytest.raises(FoldlineError, match="c arrived damaged"):
                await client.fetch("job", "c")
            await client.search(S)

    try:
        asyncio.run(run_scenario())
    finally:
        server.stop(0)
    first, second = service.submissions
    assert first == second != ""


@pytest.fixture
def grpcurl(program, server):
    def call(method, *requests):
        protos = ("-import-path", ROOT / "protos", "-proto", "foldline/v1/orchestrator.proto")
        command = [program("grpcurl"), "-plaintext", "-format-error", *protos, "-d", "@", server.address]
        text = "".join(map(json.dumps, requests))
        result = subprocess.run(
            [*command, f"foldline.v1.OrchestratorService/{method}"], input=text, capture_output=True, text=True
        )
        return json.loads("[{}]".format((result.stdout + result.stderr).replace("}\n{", "},{")))

    return call


def test_grpcurl_fetches_files_with_protos_only(grpcurl):
    sequence = S * 60
    large = "".join(f">{number}\n{sequence}\n" for number in range(2400)).encode()
    assert len(large) > 4 * 2**20  # gRPC's limit for one message
    msas = []
    for content in (large, f">q\n{sequence}\n".encode()):
        pieces = (base64.b64encode(content[start : start + 2**20]).decode() for start in range(0, len(content), 2**20))
        msas.append(grpcurl("UploadArtifact", *({"chunk": piece} for piece in pieces))[0]["artifact"])
    (submitted,) = grpcurl("SubmitJob", {"spec": {"target": {"sequence": sequence}, "search": {"msas": msas}}})
    job = grpcurl("WatchJob", {"id": submitted["job"]["id"]})[-1]["job"]
    assert (job["state"], sorted(job["files"])) == ("JOB_STATE_SUCCEEDED", ["msa.a3m", "msa_2.a3m", "search.json"])
    for name, artifact in job["files"].items():
        replies = grpcurl("FetchFile", {"job_id": job["id"], "name": name})
        content = b"".join(base64.b64decode(reply["chunk"]) for reply in replies)
        assert hashlib.sha256(content).hexdigest() == artifact["sha256"]
    assert job["files"]["msa.a3m"] == msas[0]


def test_documented_grpcurl_example_runs(program, server):
    Path("given.a3m").write_text(">q\nNLYIQWLKDGGPSSGRPPPS\n>h\nNLYAQWLKDGGPSSGRPPP-\n")
    Path("protos").symlink_to(ROOT / "protos")
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S)[1]
    script = script.replace("127.0.0.1:50051", server.address).replace("grpcurl", program("grpcurl"))
    printed = subprocess.check_output(["sh", "-ec", script], text=True)
    assert printed.endswith("JOB_STATE_SUCCEEDED\n")
    assert Path("msa.a3m").read_text() == Path("given.a3m").read_text()


def searching(**fields):
    return {"spec": {"target": {"sequence": S}, "search": {}} | fields}


@pytest.mark.parametrize(
    ("method", "message", "status", "field"),
    [
        ("SubmitJob", {}, "INVALID_ARGUMENT", "spec"),
        ("SubmitJob", searching(target={"sequence": S + "?"}), "INVALID_ARGUMENT", "target.sequence"),
        ("SubmitJob", searching(target={"name": S * 7}), "INVALID_ARGUMENT", "target.name"),
        ("SubmitJob", searching(search={"msas": [{"sha256": "x"}]}), "INVALID_ARGUMENT", "search.msas[0]"),
        ("SubmitJob", searching() | {"request_id": S * 7}, "INVALID_ARGUMENT", "request_id"),
        ("ListJobs", {"page_token": "x"}, "INVALID_ARGUMENT", "page_token"),
    ],
)
def test_error_has_status_code_and_field_name(grpcurl, method, message, status, field):
    (error,) = grpcurl(method, message)
    assert (error["code"], error["message"].partition(": ")[0]) == (grpc.StatusCode[status].value[0], field)
