import io
import tarfile

import pytest

from foldline.search.colabfold import MsaServer, MsaServerError
from tests.helpers import S

UNIREF = f">101\n{S}\n>UniRef100_A\t50\t0.9\n{S[:10]}gg{S[10:-2]}--\n\0"
METAGENOMES = f">101\n{S}\n>MGY1\n---{S[3:]}\n\0"


def build_archive(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


@pytest.fixture
def server(httpserver):
    return MsaServer(httpserver.url_for("/api/"), poll_interval_seconds=0.001, timeout_seconds=0.5)


def test_search_retries_and_polls_until_complete(httpserver, server):
    def expect_submission():
        return httpserver.expect_ordered_request("/api/ticket/msa", "POST")

    expect_submission().respond_with_json({"status": "RATELIMIT"})
    expect_submission().respond_with_data("slow down", 429)
    expect_submission().respond_with_data("", 502)
    expect_submission().respond_with_json({"status": "PENDING", "id": "lost"})
    httpserver.expect_ordered_request("/api/ticket/lost").respond_with_json({"status": "UNKNOWN"})
    expect_submission().respond_with_json({"status": "PENDING", "id": "abc"})
    for status in ("RUNNING", "COMPLETE"):
        httpserver.expect_ordered_request("/api/ticket/abc").respond_with_json({"status": status, "id": "abc"})
    files = {"uniref.a3m": UNIREF, "bfd.mgnify30.metaeuk30.smag30.a3m": METAGENOMES, "pdb70.m8": ""}
    httpserver.expect_ordered_request("/api/result/download/abc").respond_with_data(build_archive(files))

    assert [
        len(alignment.rows) for alignment in MsaServer(server.url, poll_interval_seconds=0.001).search_sequence(S)
    ] == [2, 3]
    request = httpserver.log[0][0]
    assert request.form.to_dict() == {"q": f">101\n{S}\n", "mode": "env"}
    assert request.headers["User-Agent"].startswith("foldline/")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"response_data": '{"status": "ERROR"}'}, "answered ERROR"),
        ({"response_data": '{"status": "MAINTENANCE"}'}, "answered MAINTENANCE"),
        ({"response_data": '{"status": "RATELIMIT"}'}, "still reported RATELIMIT"),
        ({"response_data": "<html>"}, "did not answer properly"),
        ({"status": 404}, r"did not answer properly \(404\)"),
        ({"status": 503}, "did not answer properly"),
        ({"status": 307, "headers": {"Location": "/elsewhere"}}, r"\(307\)"),
    ],
)
def test_server_refusal_raises_error(httpserver, server, reply, message):
    httpserver.expect_request("/api/ticket/msa").respond_with_data(**reply)
    with pytest.raises(MsaServerError, match=message):
        server.search_sequence(S)
    assert {request.path for request, _ in httpserver.log} == {"/api/ticket/msa"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"no archive", "unusable result"),
        (build_archive({"uniref.a3m": UNIREF})[:-40], "unusable result"),
        (build_archive({"pdb70.m8": ""}), "no uniref.a3m"),
        (build_archive({"uniref.a3m": ">101\nMDELAKRVEE\n"}), "another sequence"),
    ],
    ids=["text", "truncated", "incomplete", "wrong"],
)
def test_invalid_download_raises_error(httpserver, server, content, message):
    httpserver.expect_request("/api/ticket/msa").respond_with_json({"status": "COMPLETE", "id": "abc"})
    httpserver.expect_request("/api/result/download/abc").respond_with_data(content)
    with pytest.raises(MsaServerError, match=message):
        server.search_sequence(S)


def test_error_omits_password_in_url(httpserver):
    httpserver.expect_request("/ticket/msa").respond_with_data("", 401)
    with pytest.raises(MsaServerError) as caught:
        MsaServer(httpserver.url_for("/").replace("//", "//me:secret@")).search_sequence(S)
    assert "secret" not in str(caught.value)
