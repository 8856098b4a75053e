"""Scaling the folding Deployment to the queued work."""

import asyncio
import logging
import time
from collections import deque
from math import ceil

from foldline_services.orchestrator import metrics
from foldline_services.orchestrator.stage_client import StageClient
from foldline_services.runtime.settings import Settings

_INTERVAL_SECONDS, _TIMEOUT_SECONDS = 1, 10
_logger = logging.getLogger(__name__)


class ScalingPolicy:
    """Scales up at once, and down only to the highest demand of the cool-down, since a pod is slow to start."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._demands = settings, deque[tuple[float, int]]()

    def compute_replica_count(self, now: float, current_count: int, task_count: int, workers_per_pod: int) -> int:
        """Return the desired number of pods at the time `now`, in seconds."""
        settings = self._settings
        if not self._demands:  # after a restart, the pods that are there get their cool-down
            self._demands.append((now, current_count))
        self._demands.append((now, ceil(task_count / (settings.scale_tasks_per_worker * workers_per_pod))))
        while self._demands[0][0] < now - settings.scale_cooldown_seconds:
            self._demands.popleft()
        return min(max(settings.scale_min, *(count for _, count in self._demands)), settings.scale_max)


async def run_scaler(settings: Settings, stages: StageClient) -> None:
    """Adjust the Deployment for ever. Jobs continue while the cluster's API is unreachable."""
    from kubernetes import client, config

    config.load_incluster_config()
    apps, policy = client.AppsV1Api(), ScalingPolicy(settings)
    namespace, _, name = (settings.scale_deployment or "").partition("/")
    pool = stages.pools[stages.addresses["folding"]]

    def adjust_replicas(task_count: int, workers_per_pod: int) -> None:
        spec = apps.read_namespaced_deployment_scale(name, namespace, _request_timeout=_TIMEOUT_SECONDS).spec
        current = (spec and spec.replicas) or 0
        desired = policy.compute_replica_count(time.monotonic(), current, task_count, workers_per_pod)
        metrics.DESIRED_REPLICAS.set(desired)
        if desired != current:
            patch = {"spec": {"replicas": desired}}
            apps.patch_namespaced_deployment_scale(name, namespace, patch, _request_timeout=_TIMEOUT_SECONDS)
            _logger.info("scaled %s from %d to %d, for %d tasks", name, current, desired, task_count)

    while True:
        workers_per_pod = max(
            (size for worker in pool.workers.values() for size in worker.capacity.values()), default=1
        )
        try:
            await asyncio.to_thread(adjust_replicas, stages.task_counts["folding"], workers_per_pod)
        except Exception as error:
            _logger.warning("could not scale %s: %s", name, " ".join(str(error).split()))
            await asyncio.sleep(_TIMEOUT_SECONDS)
        await asyncio.sleep(_INTERVAL_SECONDS)
