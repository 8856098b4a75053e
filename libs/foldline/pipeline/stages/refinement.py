"""The refinement stage: it scores and selects, while the folding stage samples."""

from functools import cache, cached_property

import numpy as np

from foldline.core.diagnostics import Notice
from foldline.core.sequence import replace_nonstandard_residues
from foldline.formats.placement import map_to_sequence
from foldline.formats.text import decode_text
from foldline.formats.traces import describe_omitted_content
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import encode_estimate
from foldline.pipeline.stages.base import PipelineStage, hash_weights
from foldline.pipeline.validation import read_chain
from foldline.refinement.domains import find_domains
from foldline.refinement.population import PopulationMember
from foldline.refinement.refiner import WEIGHT_PATHS, ModelRefiner, RefinementNetworks
from foldline.refinement.start_validation import describe_chain_breaks
from foldline.structure.atoms import superpose_backbone
from foldline.structure.rebuild import complete_backbone


class RefinementStage(PipelineStage):
    """Keeps no state that a request does not determine: the caller holds the population."""

    _latest: tuple[ops.RefinementInput, ModelRefiner] | None = None

    @cached_property
    def networks(self) -> RefinementNetworks:
        """The accuracy networks and the corrector. Training assigns its own."""
        return RefinementNetworks()

    async def load_networks(self) -> None:
        """Load the networks."""
        await self.run_in_thread(lambda: self.networks)

    def get_refiner(self, shared: ops.RefinementInput) -> ModelRefiner:
        """Return the refiner for `shared`. The last is kept, as picking its fragments is slow."""
        if self._latest is None or self._latest[0] != shared:
            sequence, plan = shared.sequence, shared.options.plan
            start, *peers = (self.read_backbone(model, sequence) for model in (shared.start, *shared.peers))
            geometry = self.read_geometry(shared.restraints, sequence)
            self._latest = shared, ModelRefiner(self.networks, plan, sequence, start, geometry, peers, shared.own)
        return self._latest[1]

    def import_start(self, request: ops.ImportStartRequest) -> ops.ModelResponse:
        """Convert a user's structure file to the start of a refinement, and report what is left out."""
        trace, sequence = read_chain(self.store, request.file, request.chain), request.sequence
        backbone = np.full((len(sequence), 4, 3), np.nan, np.float32)
        backbone[map_to_sequence(trace, sequence)] = trace.backbone
        messages = describe_omitted_content(
            decode_text(self.store.read_artifact(request.file.content)), request.chain or None
        )
        return ops.ModelResponse(
            model=self.write_backbone(complete_backbone(backbone), replace_nonstandard_residues(sequence)),
            notices=tuple(Notice("input", message) for message in (*messages, *describe_chain_breaks(trace))),
        )

    def anneal_models(self, request: ops.AnnealModelsRequest) -> ops.ModelsResponse:
        """Run one round of Monte Carlo trajectories."""
        sequence, rng = request.input.sequence, np.random.default_rng([request.input.seed, request.round])
        backbones = [self.read_backbone(model, sequence) for model in request.models]
        annealed = self.get_refiner(request.input).anneal_backbones(backbones, rng)
        return ops.ModelsResponse(models=tuple(self.write_backbone(backbone, sequence) for backbone in annealed))

    def advance_pool(self, request: ops.AdvancePoolRequest) -> ops.AdvancePoolResponse:
        """Score new models, update the population, and propose the next models."""
        sequence, refiner = request.input.sequence, self.get_refiner(request.input)
        pool = [
            PopulationMember(self.read_backbone(member.model, sequence), member.lddt, member.uses)
            for member in request.pool
        ]
        newcomers = [self.read_backbone(model, sequence) for model in request.newcomers]
        rng = np.random.default_rng([request.input.seed, request.iteration])
        proposals = refiner.advance_population(pool, newcomers, request.iteration, rng)

        @cache
        def store_parent(member: PopulationMember) -> ops.EstimatedModel:
            estimate = self.store.write_artifact(encode_estimate(refiner.build_parent(member.backbone).estimate))
            return ops.EstimatedModel(model=self.write_backbone(member.backbone, sequence), estimate=estimate)

        return ops.AdvancePoolResponse(
            pool=tuple(
                ops.PoolMember(
                    model=self.write_backbone(member.backbone, sequence), lddt=member.score, uses=member.use_count
                )
                for member in pool
            ),
            proposals=tuple(
                ops.ResampleProposal(
                    parent=store_parent(proposal.parent),
                    partner=store_parent(proposal.partner) if proposal.partner else None,
                    aggressive=proposal.aggressive,
                )
                for proposal in proposals
            ),
        )

    def conclude_pool(self, request: ops.ConcludePoolRequest) -> ops.ConcludePoolResponse:
        """Average and rank the final population."""
        sequence = request.input.sequence
        result = self.get_refiner(request.input).build_result(
            [self.read_backbone(item, sequence) for item in request.models]
        )
        return ops.ConcludePoolResponse(
            models=tuple(self.write_backbone(backbone, sequence) for backbone in result.models),
            kept_start=result.kept_start,
            start_lddt=result.start_lddt,
            candidate_lddt=result.selected_candidate.lddt,
            margin=result.selected_candidate.margin,
            weights=hash_weights(*WEIGHT_PATHS),
        )

    def split_domains(self, request: ops.SplitDomainsRequest) -> ops.SplitDomainsResponse:
        """Split a model into domains, each with a model of its own residues."""
        backbone, domains = self.read_backbone(request.model, request.sequence), []
        for domain in find_domains(backbone):
            own_backbone = np.full_like(backbone, np.nan)
            own_backbone[domain.residue_indices] = backbone[domain.residue_indices]
            ranges = tuple(ops.DomainRange(first=first, last=last) for first, last in domain.segments)
            model = self.write_backbone(own_backbone, request.sequence)
            domains.append(ops.DomainModel(model=model, ranges=ranges, obstacle=domain.skip_reason))
        return ops.SplitDomainsResponse(domains=tuple(domains))

    def join_domains(self, request: ops.JoinDomainsRequest) -> ops.ModelResponse:
        """Superpose each domain onto the model. The bonds between the domains are not yet closed."""
        backbone = self.read_backbone(request.model, request.sequence)
        for domain in request.domains:
            moved = superpose_backbone(self.read_backbone(domain, request.sequence), backbone)
            backbone = np.where(np.isnan(moved), backbone, moved)
        return ops.ModelResponse(model=self.write_backbone(backbone, request.sequence))
