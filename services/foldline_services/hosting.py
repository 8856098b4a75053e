"""Running a chosen set of services in this process."""

import asyncio
from collections.abc import Collection

from foldline.pipeline.local import configure_threads
from foldline_api.store import ObjectArtifactStore
from foldline_services.runtime.process import pause_garbage_collection, start_log
from foldline_services.runtime.server import check_listening, run_server
from foldline_services.runtime.service import Service
from foldline_services.runtime.settings import Settings
from foldline_services.stage_service import StageService

# In the order of starting: folding's engine loads while the others are imported.
SERVICES = ("folding", "geometry", "accuracy", "trrefine", "refinement", "disorder", "search", "orchestrator")


def host_services(names: Collection[str], settings: Settings) -> None:
    """Serve until drained. The caller should then exit at once, as threads in compiled code cannot be stopped."""
    check_listening(settings)
    configure_threads()
    start_log()
    fields = [f"{name}_address" for name in names if name != "orchestrator"]
    settings = settings.model_copy(update={field: getattr(settings, field) or settings.own_address for field in fields})
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    store = ObjectArtifactStore(settings.store or settings.home / "artifacts", settings.patience_seconds)

    def create_service(name: str) -> Service:
        if name != "orchestrator":
            return StageService(name, settings, store)
        from foldline_services.orchestrator.service import OrchestratorService

        return OrchestratorService(settings, store)

    with pause_garbage_collection():
        services = [create_service(name) for name in SERVICES if name in names]
    # Not asyncio.run, which would cancel unfinished workflows and so record them as failed.
    asyncio.new_event_loop().run_until_complete(run_server(services, settings))
