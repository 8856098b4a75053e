import pytest

from tests.browsers import BROWSER_PROGRAMS, start_browser
from tests.foldline_services.web.site import ADMINISTRATOR_TOKEN, PROXY_SECRET, Site, get_stage_addresses


@pytest.fixture(scope="session")
def site(whole_server, tmp_path_factory):
    """A site with users, whose orchestrator calls `whole_server`'s stages.

    It runs one job of a user at a time. It has no trRefine service, so a `standard` job runs until it is cancelled.
    """
    home = tmp_path_factory.mktemp("site")
    (home / "artifacts").symlink_to(whole_server.home / "artifacts")
    settings = get_stage_addresses(whole_server.address) | {"trrefine_address": f"unix:{home}/absent"}
    settings |= {"token": ADMINISTRATOR_TOKEN, "concurrent_jobs": 1, "max_user_jobs": 4, "max_user_storage_mb": 20}
    settings |= {"web_user_header": "X-Forwarded-User", "web_proxy_secret": PROXY_SECRET, "web_max_request_mb": 1}
    with Site(home, web_hosts="foldline.test", web_administrators="root", **settings) as site:
        yield site


@pytest.fixture(scope="session", params=BROWSER_PROGRAMS)
def browser(request, program, tmp_path_factory):
    paths = map(program, BROWSER_PROGRAMS[request.param])
    with start_browser(request.param, *paths, tmp_path_factory.mktemp("downloads")) as browser:
        yield browser
