"""The Prometheus metrics of jobs. docs/operating.md describes each."""

from prometheus_client import Counter, Gauge, Histogram

from foldline.pipeline.presets import PRESET_PLANS
from foldline_api.conversion import get_enum_name
from foldline_api.v1 import orchestrator_pb2 as api

TARGET_SECONDS = 3 * 3600
_MINUTES = (0.25, 0.5, 1, 1.5, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 90, 120, 150, 180, 240, 360, 720, 1440)
_BUCKETS = (1, 3, 10, *(60 * minutes for minutes in _MINUTES))

Gauge("foldline_target_seconds", "The goal for a prediction's median wall-clock time").set(TARGET_SECONDS)
WALL_CLOCK = Histogram(
    "foldline_wall_clock_seconds", "A prediction, from acceptance to result", ["preset"], buckets=_BUCKETS
)
STAGE_SECONDS = Histogram("foldline_stage_seconds", "A stage of a job that has ended", ["stage"], buckets=_BUCKETS)
OLDEST_JOB = Gauge("foldline_oldest_job_age_seconds", "Since the oldest unfinished job was accepted")
JOBS = Gauge("foldline_jobs", "Unfinished jobs", ["state"])
ENDED_JOBS = Counter("foldline_jobs_ended", "Jobs that ended", ["state"])
FAILURES = Counter("foldline_job_failures", "Failed jobs, by the stage that they were in", ["stage"])
TASKS = Gauge("foldline_tasks", "Tasks that are running or waiting for a worker", ["component"])
LOST_TASKS = Counter("foldline_tasks_lost", "Tasks whose worker died", ["component"])
RUNNING_SECONDS = Counter("foldline_job_running_seconds", "Time that jobs spent out of the queue")
OWN_SECONDS = Counter("foldline_orchestration_seconds", "The part of it in which a job had no task for any stage")
DESIRED_REPLICAS = Gauge("foldline_folding_replicas_wanted", "By the orchestrator's scaler, if it has one")
DESIRED_REPLICAS.set(float("nan"))

# A series that first appears at 1 shows no increase, and the first job would go uncounted.
for preset in PRESET_PLANS:
    WALL_CLOCK.labels(preset)
for state in ("succeeded", "failed", "cancelled"):
    ENDED_JOBS.labels(state)


def record_ended_job(job: api.Job, seconds: float) -> None:
    """Count a job that ended `seconds` after it was accepted."""
    ENDED_JOBS.labels(get_enum_name(api.JobState, job.state)).inc()
    for stage in job.finished_stages:
        STAGE_SECONDS.labels(stage.stage).observe(stage.seconds)
    if job.state == api.JOB_STATE_FAILED:
        FAILURES.labels(job.stage or "queue").inc()
    if job.state == api.JOB_STATE_SUCCEEDED and job.spec.HasField("predict"):
        WALL_CLOCK.labels(get_enum_name(api.Preset, job.spec.predict.preset)).observe(seconds)
