"""When the site starts, and whom a server without tokens admits."""

import os
import subprocess

import grpc
import psutil
import pytest

from foldline.errors import AccessError, InputError
from foldline_api.transport import CHANNEL_OPTIONS
from foldline_services.runtime.setting_types import load_prefixed_settings
from foldline_services.web.settings import WebSettings
from tests.foldline_services.servers import find_free_port, get_command_line
from tests.foldline_services.web.site import Site, get_stage_addresses
from tests.helpers import FOLDLINE, S, wait_until


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"user_header": "X-User"}, "any client could send the header"),
        ({"user_header": "X-User", "proxy_networks": "0.0.0.0/0"}, "any client could send the header"),
        ({"user_header": "X-User", "proxy_secret": "hunter2"}, "PROXY_SECRET: expected 16 or more"),
        ({"proxy_networks": "192.0.2.0/24"}, "USER_HEADER: required"),
        ({"hosts": "https://foldline.test"}, "HOSTS: expected host names"),
        ({"listen": "8000"}, "HOST:PORT"),
    ],
)
def test_settings_reject_insecure_configuration(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        load_prefixed_settings(WebSettings, **settings)
    assert "hunter2" not in str(caught.value)


def test_site_is_open_only_on_loopback_and_until_first_token(tmp_path):
    addresses = get_stage_addresses(f"unix:{tmp_path}/absent")
    del addresses["search_address"]
    with Site(tmp_path, **addresses) as site, site.connect_http() as http:
        job = http.post("/api/jobs", json={"task": "disorder", "method": "fast", "sequences": S}).json()["jobs"][0]
        assert job["owner"] == "administrator"
        assert http.get("/api/jobs", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 401
        assert http.get("/api/jobs", headers={"Host": "192.0.2.1"}).status_code == 421

        # A host name implies a reverse proxy, so this site counts as reachable without listening beyond loopback.
        command = [FOLDLINE, "web", "--server", site.grpc_address, "--listen", f"127.0.0.1:{find_free_port()}"]
        environment = os.environ | {"FOLDLINE_WEB_HOSTS": "foldline.test"}
        refusal = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert (refusal.returncode, "foldline tokens create" in refusal.stderr) == (1, True)

        token = site.create_token("alice")
        assert http.get("/api/jobs").status_code == 401
        with site.connect_grpc() as anonymous, pytest.raises(AccessError):
            anonymous.get(job["id"])
        with site.connect_grpc(token) as alice:
            assert alice.wait(alice.search(S, no_templates=True), 120).owner == "alice"
            assert len(list(alice.jobs())) == 1
        with grpc.insecure_channel(site.grpc_address, CHANNEL_OPTIONS) as channel:
            for metadata in ((), [("authorization", f"Bearer {token}")]):
                with pytest.raises(grpc.RpcError) as caught:
                    channel.unary_unary("/foldline.v1.SearchService/Search")(b"", metadata=metadata)
                assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED

        (backend,) = psutil.Process(site.process.pid).children()
        site.process.kill()
        wait_until(lambda: not get_command_line(backend), 60)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, True), ({"listen": "[::1]:80"}, True), ({"listen": "0.0.0.0:80"}, False), ({"hosts": "lab.test"}, False)],
)
def test_site_is_loopback_only_without_other_address_or_host(settings, expected):
    assert WebSettings(**settings).is_loopback_only is expected
