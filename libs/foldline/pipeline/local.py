"""Running jobs in this process."""

import asyncio
import json
import os
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from copy import replace
from importlib.util import find_spec
from pathlib import Path

from foldline.allatom.engine import check_engine
from foldline.core.artifacts import find_artifacts
from foldline.core.files import write_atomically
from foldline.core.value import Value
from foldline.errors import InputError, SetupError
from foldline.nn.esm_files import locate_esm
from foldline.pipeline.cache import MAX_CACHE_BYTES, LocalCache
from foldline.pipeline.executor import OPERATIONS
from foldline.pipeline.fingerprint import compute_digest, compute_installation_fingerprint, compute_search_fingerprint
from foldline.pipeline.inputs import InputFiles
from foldline.pipeline.operations import SearchRequest
from foldline.pipeline.progress import JobProgress, StageTracker
from foldline.pipeline.resumable import Json, ResumableExecutor
from foldline.pipeline.runner import FinishedJob, ProgressCallback
from foldline.pipeline.settings import PipelineSettings
from foldline.pipeline.spec import JobSpec
from foldline.pipeline.stages.base import PipelineStage, create_stage
from foldline.pipeline.validation import complete_spec
from foldline.search.catalog import check_sources

# The settings that each stage depends on. A stage stays loaded until one of them changes.
_STAGE_SETTINGS = {
    "search": ("databases", "msa_server", "workers"),
    "folding": ("workers", "relax_workers"),
    "geometry": ("esm",),
    "disorder": ("esm",),
}
_loaded_stages: dict[str, tuple[object, PipelineStage]] = {}
_loader_thread = ThreadPoolExecutor(1)  # imports in two threads can deadlock


def configure_threads() -> None:
    """Set the defaults of PyTorch's thread pool and allocator. They take effect only before it is imported."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # its threads share the cores with folding, so must not spin
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages spare large tensors most of their page faults


def close_stages() -> None:
    """Unload every stage of this process, and stop its workers."""
    while _loaded_stages:
        _loaded_stages.popitem()[1][1].close()


class LocalExecutor(ResumableExecutor):
    """Calls the stages directly. It records each step in a file, so that a run that was stopped or killed resumes."""

    def __init__(self, stages: dict[str, PipelineStage], cache: LocalCache, fingerprint: str = "") -> None:
        super().__init__(cache.store)
        self.stages, self._cache, self._fingerprint = stages, cache, fingerprint
        self.step_paths = set[Path]()

    def _get_step_path(self, key: str) -> Path:
        self.step_paths.add(path := self._cache.step_directory / compute_digest(self._fingerprint, key))
        return path

    async def send_request(self, request: Value, is_exclusive: bool) -> Value:
        """Run the operation on its stage."""
        return await self.stages[OPERATIONS[type(request)].stage].run_operation(request)

    async def load_step(self, key: str) -> Json | None:
        """Return the response that is recorded under `key`, if any."""
        with suppress(FileNotFoundError, ValueError):
            return json.loads(self._get_step_path(key).read_bytes())
        return None

    async def run_step(self, key: str, request: Value, compute: Callable[[], Awaitable[Json]]) -> Json:
        """Return the response of `compute`, once it is recorded under `key`."""
        record = await compute()
        if not isinstance(request, SearchRequest):  # that depends on the databases, and has its own cache
            write_atomically(self._get_step_path(key), json.dumps(record).encode())
        return record


class LocalRunner:
    """A JobRunner for this process. Its stages stay loaded for later runners."""

    def __init__(self, settings: PipelineSettings) -> None:
        self._settings, self._cache = settings, LocalCache(settings.home)
        # One more job than workers, so that the next target's geometry overlaps this one's folding.
        self.max_concurrent_jobs = settings.workers + 1
        self._finished_step_paths = set[Path]()
        self._written_since_eviction = 0
        self._preloading: Awaitable[object] | None = None

    @asynccontextmanager
    async def open_session(self) -> AsyncIterator[None]:
        """At the end, limit the cache's size. The steps of finished jobs are kept only if the session is stopped."""
        yield
        await asyncio.to_thread(_delete_files, self._finished_step_paths)
        await asyncio.to_thread(self._cache.evict_files)

    def is_fatal_error(self, error: Exception) -> bool:
        """Return whether the installation is at fault, and not the job."""
        return isinstance(error, SetupError)

    async def compute_fingerprint(self, spec: JobSpec) -> str:
        """Check that such a job can run here, and return a hash of the version, weights, engine and databases."""
        settings = self._settings
        if find_spec("torch") is None:
            raise SetupError("running locally needs the whole of Foldline: install foldline[all], or use a server")
        parts = [await asyncio.to_thread(compute_installation_fingerprint, settings.esm)]
        if spec.needs_engine:
            check_engine(engine := spec.engine or settings.engine)
            parts.append(engine)
        if "search" in spec.stages:
            databases = await asyncio.to_thread(check_sources, settings.databases, settings.msa_server)
            parts.append(compute_search_fingerprint(databases, settings.msa_server))
            if spec.search and spec.no_templates and not (databases or settings.msa_server or spec.search.msas):
                raise InputError("there is nothing to search; give a database, an MSA server, an MSA or a template")
        return compute_digest(parts)

    def _load_stages(self, spec: JobSpec) -> dict[str, PipelineStage]:
        configure_threads()
        if spec.needs_language_model:
            locate_esm(self._settings.esm)
        settings, stages = replace(self._settings, home=self._cache.directory), {}
        for name in sorted(spec.stages, key=lambda name: name != "folding"):  # its engine is the slowest to start
            key = [getattr(settings, field) for field in ("home", *_STAGE_SETTINGS.get(name, ()))]
            previous_key, previous = _loaded_stages.get(name, (None, None))
            if previous_key != key:
                _loaded_stages[name] = key, create_stage(name, settings, self._cache.store)
                if previous:
                    previous.close()
            stages[name] = _loaded_stages[name][1]
            if spec.needs_engine:
                stages[name].start_engine(spec.engine)
        return stages

    async def create_executor(self, spec: JobSpec) -> LocalExecutor:
        """Load the stages that a completed spec needs, unless they are loaded, and return an executor for it."""
        stages = await asyncio.wrap_future(_loader_thread.submit(self._load_stages, spec))
        return LocalExecutor(stages, self._cache, compute_installation_fingerprint(self._settings.esm))

    async def run_job(
        self, spec: JobSpec, inputs: InputFiles, on_progress: ProgressCallback, equal_job_id: str = ""
    ) -> FinishedJob:
        """Run a job to its end. It reuses the steps of every equal job of the session, so no id is needed."""
        from foldline.pipeline.workflow import run_pipeline  # it needs foldline[all]

        async def report_progress(progress: JobProgress) -> None:
            on_progress(progress)

        def store_inputs() -> JobSpec:
            for artifact in set(find_artifacts(spec)):
                store.write_artifact(inputs.read_content(artifact))
            return complete_spec(spec, store, self._settings.engine)

        job_id, store = str(uuid.uuid4()), self._cache.store
        with self._cache.hold_lease():
            spec = await asyncio.wrap_future(_loader_thread.submit(store_inputs))
            executor = await self.create_executor(spec)
            if "geometry" in executor.stages and not self._preloading:  # during the search; an error recurs on use
                self._preloading = asyncio.gather(executor.stages["geometry"].load_networks(), return_exceptions=True)
            output = await run_pipeline(job_id, spec, executor, StageTracker(report_progress))
            files = {name: await executor.read_artifact(artifact) for name, artifact in output.files.items()}
        self._finished_step_paths |= executor.step_paths
        # The other artifacts of a job are about twice the size of its files.
        self._written_since_eviction += 3 * sum(map(len, files.values()))
        if self._written_since_eviction > MAX_CACHE_BYTES / 2:
            self._written_since_eviction = 0
            await asyncio.to_thread(self._cache.evict_files)
        return FinishedJob(job_id, files, output.warnings, output.unused_templates)


def _delete_files(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
