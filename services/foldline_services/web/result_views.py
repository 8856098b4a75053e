"""What a job's page shows for scoring and refinement, whose output has no report."""

import json
from dataclasses import dataclass
from typing import Any

from foldline.report.tracks import format_step_points
from foldline_api.client import AsyncClient
from foldline_api.v1 import orchestrator_pb2 as api

_MAX_PROFILE_COUNT = 50


@dataclass(frozen=True)
class ConfidenceProfile:
    """One model's per-residue pLDDT, from 0 to 100, with the labels of its residues."""

    name: str
    mean_plddt: float
    plddt: list[float]
    residue_labels: list[str]
    violations: list[str]

    @property
    def points(self) -> str:
        """The plot, as SVG points on a height of 100."""
        return format_step_points(self.plddt, 100)


@dataclass(frozen=True)
class ResultView:
    """The best models of a job, and the number of others."""

    title: str
    profiles: list[ConfidenceProfile]
    omitted_count: int = 0


def _create_accuracy_view(result: dict[str, Any]) -> ResultView:
    models = sorted(result["models"], key=lambda model: -model["lddt"])
    profiles = [
        ConfidenceProfile(
            model["model"],
            100 * model["lddt"],
            [100 * value for value in model["per_residue"]],
            model["residues"],
            model.get("faults", []),
        )
        for model in models[:_MAX_PROFILE_COUNT]
    ]
    return ResultView("Predicted accuracy, best model first", profiles, len(models) - len(profiles))


def _create_refinement_view(result: dict[str, Any]) -> ResultView:
    profiles = [
        ConfidenceProfile(
            model["file"], model["mean_plddt"], model["plddt"], result.get("residues", []), model["faults"]
        )
        for model in result["models"]
    ]
    return ResultView("Refined models", profiles)


async def load_result_view(client: AsyncClient, job: api.Job) -> ResultView | None:
    """Return the view of a scoring or refinement job that has succeeded, and None for any other job."""
    if "accuracy.json" in job.files:
        return _create_accuracy_view(json.loads(await client.fetch(job, "accuracy.json")))
    if job.spec.HasField("refine") and "result.json" in job.files:
        return _create_refinement_view(json.loads(await client.fetch(job, "result.json")))
    return None
