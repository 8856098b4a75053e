"""One job's calls to the executor, and the provenance that they accumulate. workflow.py decides their order."""

from collections.abc import Sequence
from copy import replace

from foldline.allatom.engine import DEFAULT_ENGINE
from foldline.core.artifacts import Artifact
from foldline.core.diagnostics import Notice
from foldline.core.sequence import replace_nonstandard_residues
from foldline.pipeline import operations as ops
from foldline.pipeline.concurrency import gather_or_cancel
from foldline.pipeline.executor import StageExecutor
from foldline.pipeline.progress import StageTracker
from foldline.pipeline.ranking import RestraintSet, SampledModel
from foldline.pipeline.spec import JobSpec


class PipelineJob:
    """The state of one running job. Methods that take models return new ones."""

    def __init__(self, job_id: str, spec: JobSpec, executor: StageExecutor, tracker: StageTracker) -> None:
        self.id, self.spec, self.executor, self.tracker = job_id, spec, executor, tracker
        self.track_stage = tracker.track_stage
        # Models are built of the twenty amino acids, also where a job's target may hold X.
        self.sequence = replace_nonstandard_residues(spec.target.sequence) if spec.disorder else spec.target.sequence
        self.files: dict[str, Artifact] = {}
        self.weights: dict[str, str] = {}
        self.notices = [Notice("input", note) for note in spec.target.notes]
        self.notices += [Notice("replaced_residue", text) for text in spec.target.describe_replacements()]
        self.search = ops.SearchResponse()
        self.geometry: ops.PredictGeometryResponse | None = None
        self.disorder: ops.PredictDisorderResponse | None = None
        self.backbones: dict[int, SampledModel] = {}  # all that were sampled, by number, as last scored

    def record_response[Response: ops.StageResponse](self, response: Response) -> Response:
        """Add the weights and notices of `response` to the job's, and return it."""
        self.weights |= response.weights
        self.notices = list(dict.fromkeys([*self.notices, *response.notices]))
        return response

    async def search_databases(self) -> None:
        """Find the target's MSAs and templates."""
        request = ops.SearchRequest(
            sequence=self.sequence,
            msas=self.spec.task.msas,
            templates=getattr(self.spec.task, "templates", ()),
            databases=self.spec.databases,
            skip_template_databases=not self.spec.searches_templates,
            skip_unrelated_templates=getattr(self.spec.task, "skip_unrelated_templates", False),
        )
        self.search = self.record_response(await self.executor.search_databases(request))

    async def predict_geometry(self, apart: bool = False) -> list[RestraintSet]:
        """Return one merged prediction, or if `apart`, the one without templates and then any with them."""
        given_names = {file.name for file in getattr(self.spec.task, "templates", ())}
        has_given_template = bool(given_names - set(self.search.unused_templates))  # remote hits would compete with it
        request = ops.PredictGeometryRequest(
            sequence=self.sequence,
            msas=tuple(alignment.a3m for alignment in self.search.alignments),
            templates=self.search.templates,
            restraints=getattr(self.spec.task, "restraints", ()),
            apart=apart,
            use_template_library=self.spec.searches_templates and not has_given_template,
        )
        self.geometry = response = self.record_response(await self.executor.predict_geometry(request))
        if response.without_templates:
            return [RestraintSet("msa", response.without_templates), RestraintSet("templates", response.restraints)]
        return [RestraintSet("msa" if apart else "merged", response.restraints)]

    def get_folding_input(self, source: RestraintSet) -> ops.FoldingInput:
        """Return what every folding request from `source` shares."""
        return ops.FoldingInput(
            sequence=self.sequence,
            restraints=source.restraints,
            seed=self.spec.seed,
            polish=source.polish,
            engine=self.spec.engine,
        )

    async def fold_backbones(self, sources: Sequence[RestraintSet], count: int) -> list[SampledModel]:
        """Fold `count` backbones from each source. Their numbers, which seed them, run on through the job."""

        async def fold_backbone(number: int, source: RestraintSet) -> SampledModel:
            request = ops.FoldBackboneRequest(input=self.get_folding_input(source), number=number)
            return SampledModel(source, number, self.record_response(await self.executor.fold_backbone(request)))

        numbered = enumerate((source for source in sources for _ in range(count)), len(self.backbones))
        models = await gather_or_cancel(fold_backbone(number, source) for number, source in numbered)
        self.backbones |= {model.number: model for model in models}
        return models

    async def relax_backbone(self, backbone: Artifact, source: RestraintSet, is_tethered: bool) -> ops.RelaxResponse:
        """Relax one backbone, under its restraints or tethered to its own coordinates."""
        request = ops.RelaxRequest(
            input=self.get_folding_input(source), backbone=backbone, engine=self.spec.engine, tethered=is_tethered
        )
        return await self.executor.relax_model(request)

    async def relax_models(self, models: Sequence[SampledModel]) -> list[SampledModel]:
        """Relax the models, which then need a new accuracy estimate."""
        responses = await gather_or_cancel(
            self.relax_backbone(
                model.corrected_backbone or model.backbone.model, model.source, bool(model.corrected_backbone)
            )
            for model in models
        )
        return [replace(model, relaxed=item, accuracy=None) for model, item in zip(models, responses, strict=True)]

    async def estimate_accuracy(
        self, models: Sequence[Artifact], baseline: RestraintSet, coarse: bool = False, estograms: bool = False
    ) -> tuple[ops.ModelAccuracy, ...]:
        """Estimate the accuracy of model artifacts against the prediction `baseline`."""
        request = ops.EstimateAccuracyRequest(
            sequence=self.sequence,
            restraints=baseline.restraints,
            models=tuple(models),
            coarse=coarse,
            estograms=estograms,
            own=not (self.spec.accuracy or self.spec.refine),
        )
        return self.record_response(await self.executor.estimate_accuracy(request)).models

    async def score_models(
        self, models: Sequence[SampledModel], baseline: RestraintSet, coarse: bool = False, estograms: bool = False
    ) -> list[SampledModel]:
        """Give the models a new accuracy estimate."""
        estimates = await self.estimate_accuracy([model.artifact for model in models], baseline, coarse, estograms)
        models = [replace(model, accuracy=estimate) for model, estimate in zip(models, estimates, strict=True)]
        self.backbones |= {model.number: model for model in models if not model.is_refined}
        return models

    async def select_cluster_representatives(self, models: Sequence[SampledModel], count: int) -> list[SampledModel]:
        """Return the best model of each of `count` clusters. `models` are sorted best first."""
        artifacts = tuple(model.artifact for model in models)
        request = ops.ClusterModelsRequest(sequence=self.sequence, models=artifacts, count=count)
        indices = (await self.executor.cluster_models(request)).indices
        return [replace(models[index], cluster=cluster) for cluster, index in enumerate(indices, 1)]

    async def refine_geometry(self, sources: Sequence[RestraintSet], models: Sequence[SampledModel]) -> RestraintSet:
        """Run trRefine, which was trained on unrelaxed backbones and the coarse network's estograms."""
        backbones = [model.backbone.model for model in models]
        estimates = await self.estimate_accuracy(backbones, sources[-1], coarse=True, estograms=True)
        request = ops.RefineGeometryRequest(
            sequence=self.sequence,
            predictions=tuple(source.restraints for source in sources),
            models=tuple(
                ops.EstimatedModel(model=backbone, estimate=accuracy.estimate)
                for backbone, accuracy in zip(backbones, estimates, strict=True)
            ),
        )
        response = self.record_response(await self.executor.refine_geometry(request))
        return RestraintSet("trrefine", response.restraints, polish=True)

    async def correct_models(
        self, models: Sequence[SampledModel], baseline: RestraintSet, peers: Sequence[SampledModel]
    ) -> list[SampledModel]:
        """Give each model the corrector network's backbone."""
        request = ops.CorrectModelsRequest(
            sequence=self.sequence,
            restraints=baseline.restraints,
            models=tuple(model.backbone.model for model in models),
            peers=tuple(peer.backbone.model for peer in peers),
        )
        backbones = self.record_response(await self.executor.correct_models(request)).models
        return [replace(model, corrected_backbone=item) for model, item in zip(models, backbones, strict=True)]

    async def fold_ensemble(self, source: RestraintSet, count: int) -> list[ops.DisorderModel]:
        """Fold `count` backbones for disorder prediction, with no selection.

        The order score's constants were fitted on restrained models for tmol, and on fragment assembly for PyRosetta.
        """
        shared = self.get_folding_input(source)
        responses: Sequence[ops.ModelResponse] = await gather_or_cancel(
            self.executor.fold_backbone(ops.FoldBackboneRequest(input=shared, number=number))
            if shared.engine == DEFAULT_ENGINE
            else self.executor.fold_ab_initio(ops.FoldAbInitioRequest(input=shared, number=number))
            for number in range(count)
        )
        return [
            ops.DisorderModel(name=f"model_{number}", model=self.record_response(response).model)
            for number, response in enumerate(responses, 1)
        ]

    async def score_residues(self, models: Sequence[ops.DisorderModel]) -> tuple[list[ops.DisorderModel], str]:
        """Return the models with their per-residue energies, and the name of the energy function."""
        common = {"sequence": self.sequence, "seed": self.spec.seed, "engine": self.spec.engine}
        responses = await gather_or_cancel(
            self.executor.score_residues(ops.ScoreResiduesRequest.from_input(model=model.model, **common))
            for model in models
        )
        scored = [replace(model, energies=item.energies) for model, item in zip(models, responses, strict=True)]
        return scored, responses[0].energy_function

    async def predict_disorder(self, **fields: object) -> None:
        """Call the target's disorder. `fields` are those of PredictDisorderRequest."""
        request = ops.PredictDisorderRequest.from_input(target=self.spec.target, **fields)
        self.disorder = self.record_response(await self.executor.predict_disorder(request))
