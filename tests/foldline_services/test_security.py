import re
import subprocess

import grpc
import pytest

from foldline.errors import AccessError, InputError
from foldline_api.client import Client, UnreachableError
from foldline_api.transport import CHANNEL_OPTIONS, create_tls_credentials
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.search_pb2 import SearchRequest
from foldline_api.v1.search_pb2_grpc import SearchServiceStub
from foldline_services.runtime.server import check_listening
from foldline_services.runtime.settings import Settings
from tests.foldline_services.servers import Server, find_free_port, wait_for_job
from tests.helpers import UBIQUITIN, S, write_fasta

TOKEN = "a token for tests"


@pytest.mark.parametrize("address", ["0.0.0.0:50051", "[::]:50051", "example.invalid:1"])
def test_non_loopback_address_requires_token(address):
    for token in (None, "short", " " * 20):
        with pytest.raises(InputError, match="needs a FOLDLINE_TOKEN"):
            check_listening(Settings(listen=address, token=token))
    assert check_listening(Settings(listen=address, token=TOKEN)) is None


@pytest.mark.parametrize("address", ["50051", ":50051", "127.0.0.1:http"])
def test_listen_address_requires_host_and_port(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        check_listening(Settings(listen=address, token=TOKEN))


def test_server_enforces_token_tls_and_database_names(family_fasta, tmp_path):
    certificate, key, other = tmp_path / "tls.crt", tmp_path / "tls.key", write_fasta(tmp_path / "other", o=[S])
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    address = f"localhost:{find_free_port()}"
    settings = {"tls_certificate": certificate, "tls_key": key, "tls_ca": certificate, "token": f"{TOKEN}\n"}
    settings |= {"databases": f"{family_fasta}:{other}", "search_address": f"dns:///{address}"}
    with (
        Server(
            tmp_path, "orchestrator", "search", "disorder", address=address, health_port=find_free_port(), **settings
        ),
        Client(f"grpcs://{address}", TOKEN, certificate) as client,
    ):

        def search(*databases):
            spec = api.JobSpec(target={"sequence": UBIQUITIN}, search={}, databases=databases)
            return wait_for_job(client, client.submit(spec))

        assert client.fetch(search(), "msa.a3m").count(b">") > 70
        assert client.fetch(search("other"), "msa.a3m").count(b">") == 1
        with pytest.raises(InputError, match=re.escape(f"it has {family_fasta.name}, other")):
            search(str(other))

        # This stage is in the orchestrator's process, and search is reached as another server would be.
        own = api.JobSpec(target={"sequence": S}, disorder={"method": "DISORDER_METHOD_FAST"})
        assert wait_for_job(client, client.submit(own)).state == api.JOB_STATE_SUCCEEDED

        for token in (None, TOKEN[:-1]):
            with Client(f"grpcs://{address}", token, certificate) as unauthorized_client:
                for call in (
                    lambda: list(unauthorized_client.jobs()),
                    lambda: unauthorized_client.upload(b"x"),
                    lambda: list(unauthorized_client.watch("a")),
                ):
                    with pytest.raises(AccessError):
                        call()
        with grpc.secure_channel(address, create_tls_credentials(certificate), CHANNEL_OPTIONS) as channel:
            with pytest.raises(grpc.RpcError) as caught:
                SearchServiceStub(channel).Search(SearchRequest(sequence=S))
            assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
        for uncreate_tls_credentials in (address, f"grpcs://{address}"):
            with Client(uncreate_tls_credentials, TOKEN) as unauthorized_client, pytest.raises(UnreachableError):
                unauthorized_client.get("a")
