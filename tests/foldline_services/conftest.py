import sys

import pytest

from tests.foldline_services.servers import Server

_ADAPTED = """
import dataclasses, os, pathlib
from foldline.nn import memory
from foldline.pipeline.presets import PRESET_PLANS
from foldline_services.cli.main import main

memory._LIMIT_FILES = [pathlib.Path(os.environ["FOLDLINE_HOME"], "memory.max")]
PRESET_PLANS["paper"] = dataclasses.replace(PRESET_PLANS["paper"], backbone_count=6)
main()
"""


@pytest.fixture(scope="session")
def whole_server(tmp_path_factory):
    """Every service. It reads its memory limit from a file in its home, and its `paper` has 6 backbones a round."""
    with Server(tmp_path_factory.mktemp("home"), program=[sys.executable, "-c", _ADAPTED], warm_engine=True) as server:
        yield server
