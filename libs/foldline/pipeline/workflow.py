"""The order of the stages, for every task.

    search -> geometry -> folding -> accuracy -> trRefine -> folding -> accuracy -> models [-> refinement]

An executor answers a request that it has recorded from that record, so a job resumes by running again from the top,
and this order can change between releases without breaking a stored job.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from foldline.core.sequence import replace_nonstandard_residues
from foldline.pipeline import operations as ops
from foldline.pipeline import outputs
from foldline.pipeline.concurrency import gather_or_cancel
from foldline.pipeline.executor import StageExecutor
from foldline.pipeline.job import PipelineJob
from foldline.pipeline.presets import FINAL_MODEL_COUNT, PRESET_PLANS, SHORTLIST_SIZE, PresetPlan
from foldline.pipeline.progress import JobOutput, StageTracker
from foldline.pipeline.ranking import (
    RestraintSet,
    SampledModel,
    promote_first_valid_model,
    sort_by_energy,
    sort_by_ranking_score,
)
from foldline.pipeline.refinement import refine_backbone, refine_domains
from foldline.pipeline.spec import (
    AccuracyTask,
    DisorderTask,
    FoldTask,
    GeometryTask,
    JobSpec,
    PredictTask,
    RefineTask,
    SearchTask,
)
from foldline.refinement.plans import PEER_COUNT

type _FinalAndPeerModels = tuple[list[SampledModel], list[SampledModel]]


async def run_pipeline(job_id: str, spec: JobSpec, executor: StageExecutor, tracker: StageTracker) -> JobOutput:
    """Run a spec that `complete_spec` has checked, and return its files once each is known to be intact."""
    job = PipelineJob(job_id, spec, executor, tracker)
    await _TASK_FUNCTIONS[spec.task_name](job, spec.task)
    for artifact in job.files.values():
        await executor.read_artifact(artifact)
    return JobOutput(job.files, tuple(notice.message for notice in job.notices), job.search.unused_templates)


async def _search_and_predict(job: PipelineJob, apart: bool = False) -> list[RestraintSet]:
    async with job.track_stage("search"):
        await job.search_databases()
    async with job.track_stage("geometry"):
        return await job.predict_geometry(apart)


async def _run_predict(job: PipelineJob, task: PredictTask) -> None:
    plan = PRESET_PLANS[task.preset]
    sources = await _search_and_predict(job, apart=plan.runs_trrefine)
    job.files |= {"restraints.npz": sources[-1].restraints, "msa.a3m": job.search.alignments[0].a3m}
    async with job.track_stage("disorder"):
        await job.predict_disorder(method=task.disorder, format="tsv")
    if plan.runs_trrefine:
        models, peers = await _sample_two_rounds(job, sources, plan)
    else:
        models, peers = await _sample_one_round(job, sources[0], plan.backbone_count, plan.model_count, relax=True)
    models, refinement = promote_first_valid_model(models), None
    if options := task.effective_refinement:
        async with job.track_stage("refinement"):
            models[0], refinement = await refine_domains(job, models[0], sources[-1], peers[:PEER_COUNT], options)
    async with job.track_stage("results"):
        await outputs.write_prediction(job, models, refinement)


async def _sample_one_round(
    job: PipelineJob, source: RestraintSet, backbone_count: int, model_count: int, relax: bool
) -> _FinalAndPeerModels:
    async with job.track_stage("folding"):
        backbones = sort_by_energy(await job.fold_backbones([source], max(backbone_count, model_count)))
    return await _relax_and_score(job, backbones[:model_count], source, relax), backbones


async def _sample_two_rounds(job: PipelineJob, sources: list[RestraintSet], plan: PresetPlan) -> _FinalAndPeerModels:
    # Models are always scored against a first prediction. trRefine's is derived from them, so it would overrate them.
    baseline = sources[-1]
    first_round = await _sample_and_rank(job, ("folding", "shortlist"), sources, baseline, plan)
    async with job.track_stage("trrefine"):
        refined = await job.refine_geometry(sources, first_round[:SHORTLIST_SIZE])
    job.files["restraints.npz"] = refined.restraints
    shortlist = (await _sample_and_rank(job, ("refolding", "rescoring"), [refined], baseline, plan))[:SHORTLIST_SIZE]

    async with job.track_stage("selection"):
        if not plan.relaxes_all:
            shortlist = await job.score_models(shortlist, baseline)
        best_by_source = [next(model for model in first_round if model.source is source) for source in sources]
        best_by_source = best_by_source if len(sources) > 1 else []
        count = FINAL_MODEL_COUNT - len(best_by_source)
        models = await job.select_cluster_representatives(sort_by_ranking_score(shortlist), count) + best_by_source
    if plan.runs_corrector:
        async with job.track_stage("correction"):
            models = await job.correct_models(models, baseline, first_round[:PEER_COUNT])
    if not plan.relaxes_all:
        models = await _relax_and_score(job, models, baseline, relax=True)
    return models, first_round


async def _sample_and_rank(
    job: PipelineJob, stages: tuple[str, str], sources: list[RestraintSet], baseline: RestraintSet, plan: PresetPlan
) -> list[SampledModel]:
    async with job.track_stage(stages[0]):
        models = await job.fold_backbones(sources, plan.backbone_count)
        if plan.relaxes_all:
            models = await job.relax_models(models)
    async with job.track_stage(stages[1]):
        return sort_by_ranking_score(await job.score_models(models, baseline, coarse=not plan.relaxes_all))


async def _relax_and_score(
    job: PipelineJob, models: list[SampledModel], baseline: RestraintSet, relax: bool
) -> list[SampledModel]:
    if relax:
        async with job.track_stage("relax"):
            models = await job.relax_models(models)
    async with job.track_stage("accuracy"):
        return await job.score_models(models, baseline, estograms=bool(job.spec.predict))  # the report shows one


async def _run_search(job: PipelineJob, task: SearchTask) -> None:
    async with job.track_stage("search"):
        await job.search_databases()
    await outputs.write_search(job)


async def _run_geometry(job: PipelineJob, task: GeometryTask) -> None:
    job.files["restraints.npz"] = (await _search_and_predict(job))[0].restraints


async def _run_fold(job: PipelineJob, task: FoldTask) -> None:
    source, backbone_count = RestraintSet("given", task.restraints), PRESET_PLANS["fast"].backbone_count
    models, _ = await _sample_one_round(job, source, backbone_count, task.models, not task.skip_relax)
    async with job.track_stage("results"):
        await outputs.write_prediction(job, promote_first_valid_model(models))


async def _run_accuracy(job: PipelineJob, task: AccuracyTask) -> None:
    (baseline,) = await _search_and_predict(job)
    async with job.track_stage("accuracy"):
        request = ops.ImportModelsRequest(sequence=job.sequence, files=task.models, chain=task.chain)
        models = job.record_response(await job.executor.import_models(request)).models
        await outputs.write_scores(job, await job.estimate_accuracy(models, baseline, task.coarse, task.estograms))


async def _run_refine(job: PipelineJob, task: RefineTask) -> None:
    (baseline,) = await _search_and_predict(job)
    request = ops.ImportStartRequest(sequence=job.sequence, file=task.model, chain=task.chain)
    job.sequence = replace_nonstandard_residues(
        job.sequence
    )  # X stands for residues in gaps, which only the peers have
    async with job.track_stage("folding"):
        peers = sort_by_energy(await job.fold_backbones([baseline], PEER_COUNT))
    async with job.track_stage("refinement"):
        start = job.record_response(await job.executor.import_start(request)).model
        conclusion = await refine_backbone(job, start, baseline, peers, task.options)
    async with job.track_stage("relax"):
        relaxed = await gather_or_cancel(job.relax_backbone(model, baseline, True) for model in conclusion.models)
    async with job.track_stage("accuracy"):
        accuracies = await job.estimate_accuracy([response.model for response in relaxed], baseline)
        await outputs.write_refinement(job, conclusion, relaxed, accuracies)


async def _run_disorder(job: PipelineJob, task: DisorderTask) -> None:
    models, energy_function = list[ops.DisorderModel](), ""
    if task.structures:
        request = ops.ImportEnsembleRequest(files=task.structures, chain=task.chain)
        models += job.record_response(await job.executor.import_ensemble(request)).models
    elif task.models:
        async with job.track_stage("geometry"):
            (source,) = await job.predict_geometry()
        async with job.track_stage("folding"):
            models = await job.fold_ensemble(source, task.models)
    if task.method == "energy":
        async with job.track_stage("energies"):
            models, energy_function = await job.score_residues(models)
    async with job.track_stage("disorder"):
        options = task.model_dump(include={"method", "format", "fasta", "per_structure", "events"})
        await job.predict_disorder(models=models, energy_function=energy_function, **options)
        await outputs.write_disorder(job)


_TASK_FUNCTIONS: dict[str, Callable[[PipelineJob, Any], Awaitable[None]]] = {
    "predict": _run_predict,
    "search": _run_search,
    "geometry": _run_geometry,
    "fold": _run_fold,
    "accuracy": _run_accuracy,
    "refine": _run_refine,
    "disorder": _run_disorder,
}
