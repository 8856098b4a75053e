"""The JSON API, the form without JavaScript, and users' limits."""

import gzip
import io
import zipfile

import pytest

from foldline.errors import BusyError, NotFoundError, TooLargeError
from tests.foldline_services.web.site import ADMINISTRATOR_TOKEN, MARKUP
from tests.helpers import DATA, UBIQUITIN, wait_until

pytestmark = pytest.mark.xdist_group("whole_server")

SEQUENCE = "NLYIQWLKDGGPSSGRPPPT"


@pytest.fixture
def token(site, request):
    return site.create_token(request.node.name[:100])


@pytest.fixture
def http(site, token):
    with site.connect_http(token) as http:
        yield http


def submit_jobs(http, **request):
    response = http.post("/api/jobs", json=request)
    assert response.status_code == 201, response.text
    return response.json()["jobs"]


def wait_for_job(http, job):
    return wait_until(lambda: (view := http.get(f"/api/jobs/{job['id']}").json())["files"] and view, 60)


def test_openapi_document_describes_routes_without_sign_in(site):
    with site.connect_http() as http:
        document = http.get("/api/openapi.json").json()
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert len(operations) == 9
    assert all(operation["description"] and operation["security"] for operation in operations)


def test_job_can_be_submitted_downloaded_rerun_and_deleted(http):
    request = {"task": "disorder", "method": "fast", "sequences": SEQUENCE, "name": MARKUP, "request_id": "1"}
    (job,) = submit_jobs(http, **request)
    assert submit_jobs(http, **request)[0]["id"] == job["id"]
    job, url = wait_for_job(http, job), f"/api/jobs/{job['id']}"
    assert (job["name"], job["state"], job["mode"]) == (MARKUP, "succeeded", "fast")

    response = http.get(f"{url}/archive")
    assert "<" not in response.headers["Content-Disposition"]
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        contents = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    assert contents == {name: http.get(f"{url}/files/{name}").content for name in job["files"]}

    rerun = wait_for_job(http, http.post(f"{url}/rerun", params={"seed": 7}).json())
    assert (rerun["id"] != job["id"], rerun["seed"]) == (True, 7)
    assert http.delete(url).status_code == 204
    assert http.get(url).status_code == 404
    assert http.get(f"/api/jobs/{rerun['id']}/files/disorder.tsv").content == contents["disorder.tsv"]
    assert wait_for_job(http, http.post(f"/api/jobs/{rerun['id']}/rerun").json())


def test_list_searches_and_pages(http):
    names = ["Lysozyme 100%", "lysozyme_b", "Straße"]
    jobs = [submit_jobs(http, task="disorder", method="fast", sequences=SEQUENCE, name=name)[0] for name in names]
    wait_for_job(http, jobs[-1])

    def list_names(**parameters):
        page = http.get("/api/jobs", params=parameters).json()
        return [job["name"] for job in page["jobs"]], page["next_page_token"]

    expected_indices = {"LYSO": [1, 0], "%": [0], "_": [1], "strasse": [2], "lyso 100 succeeded": [0], "queued": []}
    for query, indices in (expected_indices | {jobs[1]["id"][:8]: [1], "\0'": []}).items():
        assert list_names(query=query)[0] == [names[index] for index in indices], query
    first_page, page_token = list_names(page_size=2)
    assert http.delete(f"/api/jobs/{jobs[1]['id']}").is_success
    assert (first_page, list_names(page_token=page_token)) == (names[:0:-1], (names[:1], ""))
    assert http.get("/api/jobs", params={"page_token": "x"}).status_code == 422


@pytest.mark.parametrize(
    ("request_body", "expected"),
    [
        ({"task": "predict"}, {"sequences": ["paste a protein sequence"]}),
        ({"task": "refine", "seed": -1, "typo": 1}, {"seed": ["greater than"], "typo": ["not permitted"]}),
        ({"task": "predict", "sequences": f"{SEQUENCE}:{SEQUENCE}"}, {"sequences": ["single chains"]}),
        (
            {
                "task": "predict",
                "sequences": f">a\n{'ACGT' * 9}\n>b\n{SEQUENCE}\n>c\nMK",
                "sequence_files": [{"name": "../x.fa", "text": " "}],
                "msas": [{"name": "m.a3m", "text": "no alignment!"}],
                "templates": [{"name": "t1.pdb", "text": "x"}, {"name": "t2.pdb", "text": "y"}],
            },
            {
                "sequences": ["a: the sequence is DNA", "c: 2 residues"],
                "sequence_files": ["../x.fa: the file is empty"],
                "msas": ["m.a3m: "],
                "templates": ["t1.pdb: ", "t2.pdb: "],
            },
        ),
        (
            {"task": "predict", "sequences": SEQUENCE, "msas": [{"name": "u.a3m", "text": f">u\n{UBIQUITIN}\n"}]},
            {"msas": ["u.a3m: "]},
        ),
        (
            {"task": "accuracy", "models": [{"name": "a.pdb", "text": "x"}, {"name": "b.pdb", "text": "y"}]},
            {"models": ["a.pdb: ", "b.pdb: "]},
        ),
        ({"task": "disorder", "method": "energy", "sequences": SEQUENCE * 11}, {"sequences": ["limit of 200"]}),
    ],
)
def test_invalid_request_lists_every_error_by_field(http, request_body, expected):
    response = http.post("/api/jobs", json=request_body)
    fields = response.json()["fields"]
    assert (response.status_code, fields.keys()) == (422, expected.keys())
    for field, fragments in expected.items():
        assert all(fragment in message for fragment, message in zip(fragments, fields[field], strict=True)), fields
    assert "foldline-web-" not in response.text
    assert http.get("/api/jobs").json()["jobs"] == []


def test_form_without_javascript_keeps_values_and_reads_compressed_files(http):
    form = {"task": "predict", "sequences": [MARKUP, "\nMKV"], "copies": ["2", "0"], "seed": "x", "preset": "paper"}
    response = http.post("/", data=form)
    assert response.status_code == 422
    for fragment in ("chain 2: copies", "valid integer", 'value="paper" checked', "\n\nMKV</textarea>", "&lt;img/src"):
        assert fragment in response.text
    assert "<img" not in response.text

    files = {"sequence_files": ("two.fa.gz", gzip.compress(f">a\n{SEQUENCE}\n>b\nMKXV\n".encode()))}
    response = http.post("/", data={"task": "disorder", "method": "fast"}, files=files)
    assert http.get(response.headers["Location"].replace("/jobs", "/api/jobs")).json()["name"] == "a to b"


def test_request_size_is_limited(http):
    assert http.post("/api/jobs", json={"task": "predict", "sequences": "A" * 2**20}).status_code == 413
    content = gzip.compress((DATA / "ubiquitin_model.pdb").read_bytes())
    response = http.post("/", data={"task": "accuracy"}, files=[("models", ("m.pdb.gz", content))] * 30)
    assert (response.status_code, "decompress to more than 1 MB" in response.text) == (413, True)


def test_unfinished_jobs_are_limited_for_each_user(site, token, http):
    fasta = "".join(f">t{index}\n{SEQUENCE}\n" for index in range(4))
    response = http.post("/api/jobs", json={"task": "predict", "sequences": f"{fasta}>t4\n{SEQUENCE}"})
    assert (response.status_code, http.get("/api/jobs").json()["jobs"]) == (429, [])
    jobs = submit_jobs(http, task="predict", sequences=fasta)
    try:
        with site.connect_grpc(token) as client, pytest.raises(BusyError, match="4 unfinished jobs"):
            client.disorder(SEQUENCE, method="fast")
        assert http.delete(f"/api/jobs/{jobs[0]['id']}").status_code == 409
        queued_jobs = http.get("/api/jobs", params={"query": "queued"}).json()["jobs"]
        assert [(job["name"], job["queue_position"]) for job in queued_jobs] == [("t3", 3), ("t2", 2), ("t1", 1)]
        with site.connect_grpc(ADMINISTRATOR_TOKEN) as other:
            assert other.wait(other.disorder(SEQUENCE, method="fast"), 60)
    finally:
        states = [http.post(f"/api/jobs/{job['id']}/cancel").json()["state"] for job in reversed(jobs)]
    assert (states, http.get("/api/user").json()["unfinished_job_count"]) == (["cancelled"] * 4, 0)


def test_stored_bytes_are_limited_for_each_user(site, token):
    fasta = f">a\n{SEQUENCE}\n".encode().ljust(20 * 2**20 - 10)
    with site.connect_grpc(token) as client:
        artifact = client.upload(fasta)
        assert client.upload(fasta) == artifact  # equal content counts once
        with pytest.raises(TooLargeError, match="limit of 20 MB"):
            client.upload(b"more than ten bytes")
        job = client.wait(client.disorder(fasta=artifact, method="fast"))
        with pytest.raises(TooLargeError, match="delete"):
            client.disorder(SEQUENCE, method="fast")
        client.delete(job)
        assert client.get_user(include_usage=True).stored_bytes == 0
        with pytest.raises(NotFoundError):
            client.disorder(fasta=artifact, method="fast")
    assert not list((site.home / "artifacts").glob(f"*/{artifact.sha256}"))
