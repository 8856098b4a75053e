"""The time that jobs have yet to run: a rough cost for each stage, corrected by the speed so far."""

from collections.abc import Hashable, Mapping

from foldline.pipeline.presets import PRESET_PLANS
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.spec import DEFAULT_DISORDER_MODEL_COUNT, JobSpec

# For 100 residues on two cores, rounded from docs/benchmarks.md: the seconds, and the exponent of the length.
_SEARCH, _GEOMETRY, _NETWORK = (5, 1), (5, 1.5), (0.5, 2)
_BACKBONE, _RELAX, _REFINEMENT = (0.08, 1.5), (2, 1), (8, 1.5)
_PAPER_EFFORT_FACTOR = 100
_PRIOR_SECONDS = 30  # of running, after which the measured speed counts as much as these costs
_MIN_REMAINING_FRACTION = 0.2  # of the unfinished work, which is always forecast to remain


def estimate_stage_seconds(spec: JobSpec) -> dict[str, float]:
    """Return the expected seconds of each stage of a job, on two cores."""
    size = (len(spec.target.sequence) or 100) / 100
    search, geometry, network, backbone, relax, refinement = (
        seconds * size**power for seconds, power in (_SEARCH, _GEOMETRY, _NETWORK, _BACKBONE, _RELAX, _REFINEMENT)
    )
    search *= 0.05 if getattr(spec.task, "msas", None) else 1
    if spec.search:
        return {"search": search}
    if spec.fold:
        backbones = max(spec.fold.models, PRESET_PLANS["fast"].backbone_count)
        relaxed = 0 if spec.fold.skip_relax else spec.fold.models
        return {"folding": backbones * backbone, "relax": relaxed * relax, "accuracy": spec.fold.models * network}
    if spec.disorder:
        if spec.stages == ("disorder",):
            return {}
        models = spec.disorder.models or len(spec.disorder.structures) or DEFAULT_DISORDER_MODEL_COUNT
        return {"folding": models * backbone * (not spec.disorder.structures), "energies": models * backbone}
    costs = {"search": search, "geometry": geometry}
    if spec.accuracy:
        return costs | {"accuracy": network * max(len(spec.accuracy.models), 1)}
    if spec.refine:
        refinement *= _PAPER_EFFORT_FACTOR if spec.refine.options.effort == "paper" else 1
        return costs | {"refinement": refinement, "relax": relax, "accuracy": network}
    if spec.predict:
        plan = PRESET_PLANS[spec.predict.preset]
        folding = plan.backbone_count * (backbone + relax * plan.relaxes_all)
        costs |= {"folding": folding, "relax": plan.model_count * relax * (not plan.relaxes_all), "accuracy": network}
        costs["refinement"] = refinement * bool(spec.predict.effective_refinement)
        if plan.runs_trrefine:
            costs |= {"trrefine": 3 * network, "refolding": folding, "selection": 10 * network}
    return costs


class Forecast:
    """The remaining time of a set of jobs. Times are those of any one clock, in seconds."""

    def __init__(self, now: float) -> None:
        self._unfinished: dict[Hashable, dict[str, float]] = {}
        self._remaining_cost = self._finished_cost = 0.0
        self._start_time = self._update_time = now

    def add_jobs(self, specs: Mapping[Hashable, JobSpec] | Mapping[int, JobSpec]) -> None:
        """Add jobs that are going to run."""
        for key, spec in specs.items():
            self._unfinished[key] = estimate_stage_seconds(spec)
            self._remaining_cost += sum(self._unfinished[key].values())

    def update_job(self, key: Hashable, progress: JobProgress, now: float) -> None:
        """Account for the stages that a job has finished."""
        costs = self._unfinished.get(key, {})
        if cost := sum(costs.pop(stage_time.stage, 0) for stage_time in progress.finished_stages):
            self._remaining_cost, self._finished_cost = self._remaining_cost - cost, self._finished_cost + cost
            self._update_time = now

    def remove_job(self, key: Hashable) -> None:
        """Remove a job that has ended, whatever stages it had left."""
        self._remaining_cost -= sum(self._unfinished.pop(key, {}).values())

    def estimate_remaining_seconds(self, now: float) -> float:
        """Return the expected time until the last job ends."""

        def extrapolate_seconds(time: float) -> float:
            slowdown = (time - self._start_time + _PRIOR_SECONDS) / (self._finished_cost + _PRIOR_SECONDS)
            return max(self._remaining_cost, 0) * slowdown

        countdown = extrapolate_seconds(self._update_time) - (now - self._update_time)
        return max(countdown, _MIN_REMAINING_FRACTION * extrapolate_seconds(now))
