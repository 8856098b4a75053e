"""The settings of the pipeline. Each has an environment variable: FOLDLINE_HOME for `home`, and so on."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from foldline.allatom.engine import DEFAULT_ENGINE
from foldline.errors import InputError

AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _split_paths(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else [path for path in value.split(os.pathsep) if path]


class PipelineSettings(BaseSettings):
    """What the stages need to know about the machine that runs them."""

    model_config = SettingsConfigDict(env_prefix="FOLDLINE_", env_ignore_empty=True, frozen=True)

    home: AbsolutePath = user_data_path("foldline")
    esm: AbsolutePath | None = None
    # In the environment, paths are joined as in PATH, or given as a JSON list.
    databases: Annotated[tuple[AbsolutePath, ...], NoDecode, BeforeValidator(_split_paths)] = ()
    msa_server: str | None = None
    workers: int = Field(default_factory=lambda: os.process_cpu_count() or 1, ge=1)
    # An engine's process takes about 2 GB, which a machine with many cores may not have for each.
    relax_workers: int = Field(default=2, ge=1)
    engine: str = DEFAULT_ENGINE  # of a job that names none

    @classmethod
    def from_environment(cls, **overrides: Any) -> Self:
        """Read the environment variables, and apply the `overrides` that are not None."""
        overrides = {name: value for name, value in overrides.items() if value is not None}
        try:
            return cls(**overrides)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            source = name if name in overrides else f"FOLDLINE_{name.upper()}"
            raise InputError(f"{source}: {first['msg'].lower()}") from error
