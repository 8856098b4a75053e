from functools import cache, partial

import pytest

from tests.deploy.rendering import render_chart


@pytest.fixture(scope="session")
def render(program):
    return cache(partial(render_chart, program("helm")))
