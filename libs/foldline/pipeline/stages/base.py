"""What the stages share."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from foldline.core.artifacts import Artifact, ArtifactStore
from foldline.core.files import hash_file
from foldline.core.geometry import Geometry
from foldline.core.sequence import check_sequence
from foldline.core.value import Value
from foldline.pipeline.executor import OPERATIONS
from foldline.pipeline.operations import ImportStartRequest
from foldline.pipeline.settings import PipelineSettings
from foldline.structure.backbone import Floats

_STAGES_THAT_ALLOW_X = ("search", "geometry", "accuracy")


@cache
def hash_weights(*paths: Path) -> dict[str, str]:
    """Return the SHA-256 of each weights file, by its stem. Do not modify the result."""
    return {path.stem: hash_file(path) for path in paths}


class PipelineStage:
    """A group of operations that share loaded networks. Each is a method with its name in StageExecutor.

    A plain method runs on the stage's one thread, as a network or a search uses every core.
    """

    def __init__(self, settings: PipelineSettings, store: ArtifactStore) -> None:
        self.settings, self.store = settings, store
        self.threads = ThreadPoolExecutor(1)

    async def run_operation(self, request: Value) -> Any:
        """Validate the request's sequence, run its operation, and return the response."""
        operation = OPERATIONS[type(request)]
        if (sequence := getattr(getattr(request, "input", request), "sequence", None)) is not None:
            check_sequence(sequence, operation.stage in _STAGES_THAT_ALLOW_X or isinstance(request, ImportStartRequest))
        method = getattr(self, operation.name)
        return await (method(request) if inspect.iscoroutinefunction(method) else self.run_in_thread(method, request))

    async def run_in_thread[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function` on the stage's thread."""
        return await asyncio.wrap_future(self.threads.submit(function, *arguments))

    def start_engine(self, name: str) -> None:
        """Start loading the all-atom engine `name` in the background, if the stage uses one."""

    async def load_networks(self) -> None:
        """Load now what the first operation would otherwise wait for."""

    def get_capacity(self, operation_name: str) -> int:
        """Return how many requests for this operation the stage works on at once."""
        return 1

    def close(self) -> None:
        """Stop any worker processes."""

    # The codecs need biotite, which a search alone should not have to import.

    def read_backbone(self, model: Artifact, sequence: str) -> Floats:
        """Read a model's (L, 4, 3) backbone in Å, with NaN for absent atoms."""
        from foldline.pipeline.codecs import decode_backbone

        return decode_backbone(self.store.read_artifact(model), sequence)

    def write_backbone(self, backbone: Floats, sequence: str) -> Artifact:
        """Store (L, 4, 3) coordinates in Å as a model."""
        from foldline.pipeline.codecs import encode_backbone

        return self.store.write_artifact(encode_backbone(sequence, backbone))

    def read_geometry(self, restraints: Artifact, sequence: str) -> Geometry:
        """Read a restraint file."""
        from foldline.pipeline.codecs import decode_restraints

        return decode_restraints(self.store.read_artifact(restraints), sequence).geometry


def create_stage(name: str, settings: PipelineSettings, store: ArtifactStore) -> PipelineStage:
    """Import and create the stage `name`. Only its own libraries are imported."""
    return getattr(import_module(f"{__package__}.{name}"), f"{name.capitalize()}Stage")(settings, store)
