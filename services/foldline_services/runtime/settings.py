"""A server's settings. Each has an environment variable: FOLDLINE_HOME for `home`, and so on."""

import uuid
from typing import Any

from pydantic import Field, FilePath, SecretStr, field_validator

from foldline.pipeline.settings import PipelineSettings
from foldline_api.transport import DEFAULT_ADDRESS, MAX_UPLOAD_BYTES

_PROCESS_ID = uuid.uuid4()


class Settings(PipelineSettings):
    """The pipeline's settings and the server's own. docs/services.md describes each."""

    warm_engine: bool = True
    listen: str = DEFAULT_ADDRESS
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    health_port: int | None = Field(default=None, ge=1, le=65535)  # without TLS, which the kubelet does not speak
    token: SecretStr | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None
    # In place of the directory and the SQLite file under `home`.
    store: str | None = Field(default=None, pattern="^(s3|gs|az)://")
    job_database: SecretStr | None = None
    patience_seconds: float = Field(default=120, gt=0)  # the timeout for an unreachable stage, store or database
    task_seconds: float = Field(default=12 * 3600, gt=0)
    concurrent_jobs: int | None = Field(default=None, ge=1)
    max_jobs: int = Field(default=1000, ge=1)
    max_user_jobs: int = Field(default=500, ge=1)
    max_user_storage_mb: int = Field(default=20_480, ge=1)
    max_upload_mb: int = Field(default=MAX_UPLOAD_BYTES // 2**20, ge=1)
    retention_days: float | None = Field(default=None, gt=0, le=36500)
    scale_deployment: str | None = Field(default=None, pattern="^[^/]+/[^/]+$")  # namespace/name
    scale_min: int = Field(default=1, ge=0)
    scale_max: int = Field(default=4, ge=1)
    scale_tasks_per_worker: float = Field(default=2, gt=0)
    scale_cooldown_seconds: float = Field(default=300, ge=0)
    drain_seconds: float = Field(default=30, ge=0)
    # Where the orchestrator finds the stages that its own server does not host.
    search_address: str | None = None
    geometry_address: str | None = None
    folding_address: str | None = None
    accuracy_address: str | None = None
    trrefine_address: str | None = None
    refinement_address: str | None = None
    disorder_address: str | None = None

    @property
    def own_address(self) -> str:
        """Where an orchestrator finds the stages of its own process. A certificate need not name that address."""
        return f"unix-abstract:foldline-{_PROCESS_ID}" if self.tls_certificate else self.listen

    @property
    def token_text(self) -> str | None:
        """The token, without the line end that a file may have given it."""
        return self.token.get_secret_value().strip() if self.token else None

    @field_validator("job_database")
    @classmethod
    def _check_postgresql_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith("postgresql://"):
            raise ValueError("expected a URL that starts with postgresql://")
        return url


def load_settings(**overrides: Any) -> Settings:
    """Read the environment variables, and apply the `overrides` that are not None."""
    return Settings.from_environment(**overrides)
