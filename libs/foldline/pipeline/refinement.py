"""The refinement loop, which alternates between scoring a population and sampling new backbones."""

from collections.abc import Sequence
from copy import replace

from foldline.core.artifacts import Artifact
from foldline.pipeline import operations as ops
from foldline.pipeline.concurrency import gather_or_cancel
from foldline.pipeline.executor import StageExecutor
from foldline.pipeline.job import PipelineJob
from foldline.pipeline.ranking import RestraintSet, SampledModel
from foldline.pipeline.spec import RefinementOptions
from foldline.refinement.plans import ANNEALING_ROUND_COUNT
from foldline.results.records import DomainRefinement, RefinementSummary


async def evolve_population(executor: StageExecutor, shared: ops.RefinementInput) -> tuple[Artifact, ...]:
    """Run the loop, and return the final population, best first, followed by the other models sampled last."""
    folding_input = ops.FoldingInput(sequence=shared.sequence, restraints=shared.restraints, seed=shared.seed)
    models: tuple[Artifact, ...] = ()
    for round_index in range(ANNEALING_ROUND_COUNT if shared.options.protocol == "experimental" else 0):
        request = ops.AnnealModelsRequest(input=shared, round=round_index, models=models)
        models = (await executor.anneal_models(request)).models

    state, iteration, sample_count = ops.AdvancePoolResponse(), 0, 0
    while True:
        advance = ops.AdvancePoolRequest(input=shared, iteration=iteration, pool=state.pool, newcomers=models)
        state = await executor.advance_pool(advance)
        if not state.proposals:
            population = tuple(member.model for member in state.pool)
            return population + tuple(model for model in models if model not in population)
        responses = await gather_or_cancel(
            executor.resample_backbone(
                ops.ResampleRequest(input=folding_input, start=shared.start, proposal=proposal, number=number)
            )
            for number, proposal in enumerate(state.proposals, sample_count)
        )
        models = tuple(response.model for response in responses)
        iteration, sample_count = iteration + 1, sample_count + len(models)


async def refine_backbone(
    job: PipelineJob, start: Artifact, baseline: RestraintSet, peers: Sequence[SampledModel], options: RefinementOptions
) -> ops.ConcludePoolResponse:
    """Refine the backbone `start`. `peers` were folded from the prediction `baseline`."""
    shared = ops.RefinementInput(
        sequence=job.sequence,
        restraints=baseline.restraints,
        start=start,
        peers=tuple(peer.backbone.model for peer in peers),
        own=bool(job.spec.predict),
        seed=job.spec.seed,
        options=options,
    )
    request = ops.ConcludePoolRequest(input=shared, models=await evolve_population(job.executor, shared))
    return job.record_response(await job.executor.conclude_pool(request))


def summarize_conclusion(conclusion: ops.ConcludePoolResponse) -> RefinementSummary:
    """Return the outcome of one refinement, with lDDT from 0 to 100."""
    return RefinementSummary(
        kept_start=conclusion.kept_start,
        start_plddt=round(100 * conclusion.start_lddt, 2),
        candidate_plddt=round(100 * conclusion.candidate_lddt, 2),
        margin=round(100 * conclusion.margin, 2),
    )


async def refine_domains(
    job: PipelineJob,
    model: SampledModel,
    baseline: RestraintSet,
    peers: Sequence[SampledModel],
    options: RefinementOptions,
) -> tuple[SampledModel, RefinementSummary]:
    """Refine a model one domain at a time (paper, 2.9). It is kept as it was if that would add a violation."""
    split = await job.executor.split_domains(ops.SplitDomainsRequest(sequence=job.sequence, model=model.artifact))
    refined_domains, records, offset = list[Artifact](), [], job.spec.target.first_residue_number - 1
    for domain in split.domains:
        reason, scores = domain.obstacle, {}
        if not reason:
            conclusion = await refine_backbone(job, domain.model, baseline, peers, options)
            scores = summarize_conclusion(conclusion).to_dict()
            reason = "no candidate was predicted to be better" if conclusion.kept_start else ""
            refined_domains += () if reason else conclusion.models[:1]
        ranges = tuple((item.first + offset, item.last + offset) for item in domain.ranges)
        scores |= {"first": ranges[0][0], "last": ranges[-1][1], "stretches": ranges}
        records.append(DomainRefinement(refined=not reason, reason=reason, **scores))

    refined = model
    if refined_domains:
        join = ops.JoinDomainsRequest(sequence=job.sequence, model=model.artifact, domains=tuple(refined_domains))
        joined = (await job.executor.join_domains(join)).model
        fit = ops.FitBackboneRequest(input=job.get_folding_input(baseline), backbone=joined)
        backbone = (await job.executor.fit_backbone(fit)).model
        (refined,) = await job.relax_models([replace(model, corrected_backbone=backbone, is_refined=True)])
    (refined,) = await job.score_models([refined], baseline, estograms=True)
    if len(refined.violations) > len(model.violations):
        reason, refined = f"put back, {refined.violations[0].message}", model
        records = [replace(record, refined=False, reason=record.reason or reason) for record in records]
    return refined, RefinementSummary(domains=tuple(records))
