"""A real `foldline web` process, and its users."""

import os
from contextlib import closing, suppress

import httpx2

from foldline.pipeline.spec import STAGES
from foldline_api.client import Client
from foldline_services.orchestrator.catalog import Catalog
from foldline_services.orchestrator.tokens import TokenStore
from foldline_services.runtime.settings import load_settings
from tests.foldline_services.servers import Daemon, find_free_port
from tests.helpers import FOLDLINE

ADMINISTRATOR_TOKEN = "the-administrators-token"
PROXY_SECRET = "only-the-proxy-knows"
MARKUP = "</title><img/src=x/onerror=alert(1)>\"'&amp;{{7*7}}<!--β"


def create_token(home, user_name, **settings):
    with closing(Catalog(load_settings(home=home, **settings))) as catalog:
        return TokenStore(catalog).create_token(user_name)


def get_stage_addresses(address):
    return {f"{stage}_address": address for stage in STAGES}


class Site(Daemon):
    """`foldline web`. With the address of every stage in `settings`, it starts only an orchestrator."""

    def __init__(self, home, *arguments, **settings):
        self.home, self.port, self.grpc_address = home, find_free_port(), f"127.0.0.1:{find_free_port()}"
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {"home": home, "listen": self.grpc_address} | settings
        environment = os.environ | {f"FOLDLINE_{name.upper()}": str(value) for name, value in settings.items()}
        super().__init__([FOLDLINE, "web", "--listen", f"127.0.0.1:{self.port}", *arguments], env=environment)

    def is_ready(self):
        with suppress(httpx2.TransportError), self.connect_http() as http:
            return http.get("/healthz").is_success

    def create_token(self, user_name):
        return create_token(self.home, user_name)

    def connect_http(self, token=None, **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)

    def connect_grpc(self, token=None):
        return Client(self.grpc_address, token)
