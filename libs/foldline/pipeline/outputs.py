"""The last step of each task: from the state of a job to its files."""

import asyncio
import json
from collections.abc import Sequence
from copy import replace
from importlib.metadata import version
from typing import Any

from foldline.core.diagnostics import Notice
from foldline.formats.disorder import FORMATS
from foldline.pipeline import operations as ops
from foldline.pipeline.job import PipelineJob
from foldline.pipeline.ranking import SampledModel
from foldline.pipeline.refinement import summarize_conclusion
from foldline.results.prediction import PredictedModel, PredictionResult
from foldline.results.records import (
    RESULT_FORMAT,
    BackboneRecord,
    JobRecord,
    MembraneRecord,
    ModelOrigin,
    RefinementSummary,
    encode_json,
)


def _get_common_fields(job: PipelineJob) -> dict[str, Any]:
    return {
        "format": RESULT_FORMAT,
        "job": job.id,
        "target": job.spec.target,
        "notices": job.notices,
        "notes": job.search.notes,
        "databases": job.search.databases,
        "msas": [{"source": alignment.source, "depth": alignment.depth} for alignment in job.search.alignments],
        "templates": (job.geometry or job.search).template_hits,
    }


async def _write_result(
    job: PipelineJob, models: list[ops.EstimatedModel], engine: str, fields: dict[str, Any], **inputs: Any
) -> None:
    draft = PredictionResult(
        **_get_common_fields(job),
        seed=job.spec.seed,
        stage_seconds=job.tracker.sum_stage_seconds(),
        versions={"foldline": version("foldline")} | ({"engine": engine} if engine else {}),
        weights=dict(sorted(job.weights.items())),
        **fields,
    )
    draft_json = json.dumps(draft.to_dict())
    request = ops.WriteResultRequest(draft_json=draft_json, models=tuple(models), files=job.files, **inputs)
    job.files |= job.record_response(await job.executor.write_result(request)).files


async def write_prediction(
    job: PipelineJob, models: Sequence[SampledModel], refinement: RefinementSummary | None = None
) -> None:
    """Add the files of a predict or fold job, whose scored `models` are sorted best first."""
    spec, offset = job.spec, job.spec.target.first_residue_number - 1
    settings = {"task": spec.task_name, "engine": spec.engine, "backbones": len(job.backbones)}
    if spec.predict:
        settings |= {"preset": spec.predict.preset, "template_search": spec.searches_templates}
    else:
        settings |= {"models": spec.task.models, "relax": not spec.task.skip_relax}
    fields: dict[str, Any] = {
        "settings": settings,
        "restraint_layout": models[0].backbone.restraint_layout,
        "template_regions": [
            {
                "first": region.first + offset,
                "last": region.last + offset,
                "shares": dict(sorted(region.shares.items(), key=lambda item: (-item[1], item[0]))),
            }
            for region in (job.geometry.template_regions if job.geometry else ())
        ],
        "models": [
            PredictedModel(
                rank=rank,
                origin=ModelOrigin(
                    stage=model.stage, prediction=model.source.name, backbone=model.number, cluster=model.cluster
                ),
                violations=model.violations,
                folding_energy=round(model.backbone.energy, 2),
                all_atom_energy=round(model.relaxed.energy, 2) if model.relaxed else None,
            )
            for rank, model in enumerate(models, 1)
        ],
        "backbones": [
            BackboneRecord(
                prediction=model.source.name,
                folding_energy=round(model.backbone.energy, 2),
                mean_plddt=round(100 * model.accuracy.lddt, 2) if model.accuracy else None,
                artifact=model.backbone.model.sha256,
            )
            for model in job.backbones.values()
        ],
    }
    if refinement:
        fields["refinement"] = refinement
    if job.disorder:
        job.files["disorder.tsv"] = job.disorder.table
        summary = json.loads(await job.executor.read_artifact(job.disorder.summary))
        (entry,) = summary.pop("targets")
        fields["disorder"] = summary | {"regions": entry["regions"]}
        fields["membrane"] = membrane = MembraneRecord(**{key: entry[key] for key in MembraneRecord.model_fields})
        for notice in membrane.list_notices():
            if notice.kind == "signal_peptide" and (mature := membrane.mature_range):
                advice = f"To model it alone, select the residues {mature[0]}-{mature[1]} (--residues)."
                notice = replace(notice, message=f"{notice.message} {advice}")
            job.notices.append(notice)
    await _write_result(
        job,
        [ops.EstimatedModel(model=item.artifact, estimate=item.accuracy.estimate) for item in models if item.accuracy],
        models[0].relaxed.engine if models[0].relaxed else "",
        fields,
        templates=job.geometry and job.geometry.templates,
        reference=spec.predict and spec.predict.reference,
        chain=spec.predict.reference_chain if spec.predict else "",
    )


async def write_refinement(
    job: PipelineJob,
    conclusion: ops.ConcludePoolResponse,
    relaxed: Sequence[ops.RelaxResponse],
    accuracies: Sequence[ops.ModelAccuracy],
) -> None:
    """Add the files of a refine job."""
    task, pairs = job.spec.task, list(zip(relaxed, accuracies, strict=True))
    if conclusion.kept_start:
        message = "No candidate was predicted to beat the start, so model 1 is the start, repaired."
        job.notices.append(Notice("other", message))
    fields = {
        "settings": {"task": "refine", "engine": job.spec.engine, **task.options.model_dump()},
        "refinement": summarize_conclusion(conclusion),
        "models": [
            PredictedModel(
                rank=rank,
                origin=ModelOrigin(stage="start" if rank == 1 and conclusion.kept_start else "refinement"),
                violations=accuracy.violations,
                all_atom_energy=round(response.energy, 2),
            )
            for rank, (response, accuracy) in enumerate(pairs, 1)
        ],
    }
    models = [ops.EstimatedModel(model=response.model, estimate=accuracy.estimate) for response, accuracy in pairs]
    await _write_result(job, models, relaxed[0].engine, fields, start=task.model, chain=task.chain)


async def write_scores(job: PipelineJob, accuracies: tuple[ops.ModelAccuracy, ...]) -> None:
    """Add the files of an accuracy job."""
    task, draft = job.spec.task, JobRecord(**_get_common_fields(job), weights=dict(sorted(job.weights.items())))
    request = ops.WriteScoresRequest(
        draft_json=json.dumps(draft.to_dict()), files=task.models, chain=task.chain, accuracies=accuracies
    )
    job.files |= (await job.executor.write_scores(request)).files
    if task.estograms:
        job.files |= {f"accuracy_{number}.npz": item.estimate for number, item in enumerate(accuracies, 1)}


async def write_search(job: PipelineJob) -> None:
    """Add the files of a search job."""
    fields = _get_common_fields(job)
    for rank, (alignment, entry) in enumerate(zip(job.search.alignments, fields["msas"], strict=True), 1):
        entry["file"] = "msa.a3m" if rank == 1 else f"msa_{rank}.a3m"
        job.files[entry["file"]] = alignment.a3m
    await _write_json(job, "search.json", JobRecord(**fields).to_dict())


async def write_disorder(job: PipelineJob) -> None:
    """Add the files of a disorder job."""
    assert job.disorder
    job.files[FORMATS[job.spec.task.format].file] = job.disorder.table
    record = {"format": RESULT_FORMAT, "job": job.id, "warnings": [notice.message for notice in job.notices]}
    record |= {"seed": job.spec.seed, "weights": dict(sorted(job.weights.items()))}
    await _write_json(job, "disorder.json", record | json.loads(await job.executor.read_artifact(job.disorder.summary)))


async def _write_json(job: PipelineJob, name: str, record: dict[str, Any]) -> None:
    job.files[name] = await asyncio.to_thread(job.executor.store.write_artifact, encode_json(record))
