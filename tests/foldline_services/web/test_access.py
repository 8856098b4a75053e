"""Every RPC and every route, as the owner, as another user and as none; and the site's guards."""

import hashlib
import os
import subprocess
from types import SimpleNamespace

import grpc
import pytest
from google.protobuf import message_factory

from foldline.errors import AccessError, InputError, NotFoundError
from foldline_api.transport import CHANNEL_OPTIONS
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_services.web import api as api_routes
from foldline_services.web import pages
from tests.foldline_services.web.site import ADMINISTRATOR_TOKEN, PROXY_SECRET
from tests.helpers import FOLDLINE

pytestmark = pytest.mark.xdist_group("whole_server")

PRIVATE_NAME = "unpublished"
PRIVATE_FASTA = f">{PRIVATE_NAME}\nMKTAYIAKQRQISFVKSHFSRQ\n".encode()
ABSENT_ID = "00000000-0000-0000-0000-000000000000"
METHODS = api.DESCRIPTOR.services_by_name["OrchestratorService"].methods
# A new RPC or route fails these tests until it is listed here or takes a job's id.
METHODS_WITHOUT_JOB = {"UploadArtifact", "SubmitJob", "ListJobs", "GetUser", "GetServerInfo"}
PATHS_WITHOUT_JOB = {"/", "/jobs", "/api/jobs", "/api/user"}
ROUTES = [
    (method, route.path)
    for route in (*api_routes.router.routes, *pages.router.routes)
    for method in route.methods
    if route.path not in ("/sign-in", "/sign-out")
]


@pytest.fixture(scope="module")
def lab(site):
    """Two users, of whom the owner has a finished job with an uploaded file."""
    owner_token, other_token = site.create_token("owner"), site.create_token("other")
    with site.connect_grpc(owner_token) as owner, site.connect_grpc(other_token) as other:
        job = owner.wait(owner.disorder(fasta=PRIVATE_FASTA, method="fast", name=PRIVATE_NAME, request_id="shared"))
        yield SimpleNamespace(job=job, owner=owner, other=other, owner_token=owner_token, other_token=other_token)
        assert owner.get(job) == job


def call_method(site, method, token, job_id, **metadata):
    """Return the status, the details and the serialized responses of a raw call."""
    request = message_factory.GetMessageClass(method.input_type)()
    for field, value in {"id": job_id, "job_id": job_id, "name": "disorder.tsv"}.items():
        if field in method.input_type.fields_by_name:
            setattr(request, field, value)
    metadata |= {"authorization": f"Bearer {token}"} if token else {}
    with grpc.insecure_channel(site.grpc_address, CHANNEL_OPTIONS) as channel:
        send = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
        try:
            responses = b"".join(send(iter([request.SerializeToString()]), metadata=list(metadata.items())))
        except grpc.RpcError as error:
            return error.code(), error.details().replace(job_id, "ID"), b""
    return grpc.StatusCode.OK, "", responses


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_rpc_reveals_nothing_to_other_callers(site, lab, method):
    for token in (None, "wrong", hashlib.sha256(lab.owner_token.encode()).hexdigest()):
        assert call_method(site, method, token, lab.job.id)[0] == grpc.StatusCode.UNAUTHENTICATED
    impersonation = call_method(site, method, lab.other_token, lab.job.id, **{"foldline-user-bin": b"owner"})
    assert impersonation[0] == grpc.StatusCode.UNAUTHENTICATED
    outcome = call_method(site, method, lab.other_token, lab.job.id)
    if method.name in METHODS_WITHOUT_JOB:
        assert PRIVATE_NAME.encode() not in outcome[2]
        return
    assert outcome[0] == grpc.StatusCode.NOT_FOUND
    assert outcome == call_method(site, method, lab.other_token, ABSENT_ID)
    if method.name != "DeleteJob":
        for token in (lab.owner_token, ADMINISTRATOR_TOKEN):
            assert PRIVATE_NAME.encode() in call_method(site, method, token, lab.job.id)[2]


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_route_reveals_nothing_to_other_callers(site, lab, method, path):
    def send_request(token, job_id=lab.job.id, **headers):
        with site.connect_http(token, **headers) as http:
            return http.request(method, path.format(job_id=job_id, filename="disorder.tsv"))

    for response in (send_request(None), send_request("wrong"), send_request(None, **{"X-Forwarded-User": "owner"})):
        location = response.headers.get("Location", "").partition("?")[0]
        assert (response.status_code, location) == ((401, "") if path.startswith("/api/") else (303, "/sign-in"))
    response = send_request(lab.other_token)
    assert PRIVATE_NAME not in response.text
    if path not in PATHS_WITHOUT_JOB:
        assert response.status_code == 404
        assert response.text.replace(lab.job.id, ABSENT_ID) == send_request(lab.other_token, ABSENT_ID).text
    if method == "GET":
        assert send_request(lab.owner_token).status_code == send_request(ADMINISTRATOR_TOKEN).status_code == 200
    else:
        assert send_request(lab.owner_token, Origin="http://127.0.0.1:1").status_code == 403


def test_hash_gives_no_access_to_upload_or_result(lab):
    for artifact in (lab.job.spec.disorder.fasta, lab.job.files["disorder.tsv"]):
        with pytest.raises(NotFoundError, match=f"^artifact {artifact.sha256} is not in the store$"):
            lab.other.disorder(fasta=artifact, method="fast")
    with pytest.raises(InputError):  # the owner's reference is accepted, and the table is then read as FASTA
        lab.owner.disorder(fasta=lab.job.files["disorder.tsv"], method="fast")


def test_equal_request_id_and_content_stay_separate(lab):
    job = lab.other.wait(lab.other.disorder(fasta=PRIVATE_FASTA, method="fast", name="mine", request_id="shared"))
    assert (job.id != lab.job.id, job.owner, lab.job.owner) == (True, "other", "owner")
    assert job.files["disorder.tsv"] == lab.job.files["disorder.tsv"]
    assert lab.other.get_user(include_usage=True).stored_bytes > len(PRIVATE_FASTA)
    lab.other.delete(job)
    assert lab.other.get_user(include_usage=True).stored_bytes == 0
    assert PRIVATE_NAME.encode() in lab.owner.fetch(lab.job, "disorder.tsv")
    assert [job.id for job in lab.owner.jobs()] == [lab.job.id]


def test_tokens_command_creates_lists_and_revokes(site):
    def run_command(*arguments):
        command = [FOLDLINE, "tokens", *arguments]
        return subprocess.run(
            command, env=os.environ | {"FOLDLINE_HOME": str(site.home)}, capture_output=True, text=True
        )

    token = run_command("create", "visitor").stdout.strip()
    assert token.encode() not in (site.home / "catalog.sqlite").read_bytes()
    with site.connect_grpc(token) as client:
        assert client.get_user().name == "visitor"
        assert run_command("revoke", "visitor").returncode == 0
        with pytest.raises(AccessError):
            client.get_user()
    (row,) = (line.split("\t") for line in run_command("list").stdout.splitlines() if line.startswith("visitor"))
    assert (row[1], row[3]) == ("user", "revoked")


@pytest.mark.parametrize("user_name", ["", "Administrator", " padded", "two\nlines", "x" * 201])
def test_create_token_rejects_invalid_user_name(site, user_name):
    with pytest.raises(InputError, match="user name"):
        site.create_token(user_name)


@pytest.mark.parametrize(
    ("user_name", "secret", "expected"),
    [
        ("owner", PROXY_SECRET, {"name": "owner", "is_administrator": False}),
        ("zoë@example.org", PROXY_SECRET, {"name": "zoë@example.org", "is_administrator": False}),
        ("root", PROXY_SECRET, {"name": "administrator", "is_administrator": True}),
        ("administrator", PROXY_SECRET, 422),
        ("", PROXY_SECRET, 401),
        ("owner", PROXY_SECRET[:-1], 401),
    ],
)
def test_sign_in_proxy_names_user(site, user_name, secret, expected):
    with site.connect_http(**{"X-Forwarded-User": user_name.encode(), "X-Foldline-Proxy-Secret": secret}) as http:
        response = http.get("/api/user")
    assert response.status_code == expected or expected.items() <= response.json().items()


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {"Host": "rebound.test"}, 421),
        ("GET", {"Host": "localhost.rebound.test:80"}, 421),
        ("GET", {"Host": "FOLDLINE.test:8443"}, 200),
        ("GET", {"Host": "[::1]:8000"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("POST", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site"}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("POST", {"Origin": "https://foldline.test"}, 401),
        ("POST", {"Sec-Fetch-Site": "same-origin"}, 401),
    ],
)
def test_guards_check_host_and_origin(site, method, headers, status):
    with site.connect_http(**headers) as http:
        response = http.request(method, "/sign-in")
    assert response.status_code == status
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("next_path", "expected"), [("/jobs?query=a", "/jobs?query=a"), ("//other.test", "/"), ("/\\other.test", "/")]
)
def test_sign_in_sets_protected_cookie_and_stays_on_site(site, lab, next_path, expected):
    with site.connect_http(Origin="https://foldline.test") as http:
        response = http.post("/sign-in", data={"token": f" {lab.owner_token}\n", "next": next_path})
    assert response.headers["Location"] == expected
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(response.headers["Set-Cookie"].split("; "))
