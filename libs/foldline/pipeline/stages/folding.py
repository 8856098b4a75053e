"""The folding stage: backbones on threads, since the kernel releases the GIL, and all-atom work in processes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from foldline.accuracy.faults import FaultDetector
from foldline.allatom.engine import DEFAULT_ENGINE, check_engine
from foldline.core.artifacts import Artifact, ArtifactStore
from foldline.errors import InputError
from foldline.folding.ab_initio import FragmentAssembler
from foldline.folding.protocol import BackboneSampler, FoldedBackbone, compile_kernel
from foldline.formats.restraints import RestraintFile
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import (
    decode_backbone,
    decode_complete_backbone,
    decode_estimate,
    decode_restraints,
    encode_backbone,
)
from foldline.pipeline.relax_pool import RelaxPool
from foldline.pipeline.settings import PipelineSettings
from foldline.pipeline.stages.base import PipelineStage, hash_weights
from foldline.refinement.chain import LinkedChain
from foldline.refinement.sampler import OffspringSampler, ParentModel
from foldline.weights import FRAGMENTS, RAMACHANDRAN

_CACHED_PREDICTION_COUNT = 3  # a job has up to three


def _read_restraints(store: ArtifactStore, sequence: str, restraints: Artifact | None) -> RestraintFile:
    if restraints is None:
        raise InputError("input.restraints: a value is required")
    return decode_restraints(store.read_artifact(restraints), sequence)


@dataclass(frozen=True)
class PreparedRestraints:
    """One geometry prediction, converted once for all the backbones that are folded from it."""

    sampler: BackboneSampler
    detector: FaultDetector
    layout: str

    def store_backbone(self, store: ArtifactStore, backbone: FoldedBackbone) -> ops.FoldBackboneResponse:
        """Store a backbone that was folded from these restraints, and find its violations."""
        return ops.FoldBackboneResponse(
            model=store.write_artifact(encode_backbone(self.sampler.sequence, backbone.coordinates)),
            energy=backbone.energy,
            violations=tuple(self.detector.find_backbone_violations(backbone.coordinates)),
            restraint_layout=self.layout,
            weights=hash_weights(RAMACHANDRAN),
        )


@lru_cache(_CACHED_PREDICTION_COUNT)
def prepare_restraints(store: ArtifactStore, sequence: str, restraints: Artifact | None) -> PreparedRestraints:
    """Read a restraint file and convert it for folding, or return the result of a recent call."""
    file = _read_restraints(store, sequence, restraints)
    return PreparedRestraints(BackboneSampler(sequence, file.geometry), FaultDetector(file.geometry), file.layout)


@lru_cache(_CACHED_PREDICTION_COUNT)
def _prepare_fragments(store: ArtifactStore, sequence: str, restraints: Artifact | None) -> FragmentAssembler:
    return FragmentAssembler(sequence, _read_restraints(store, sequence, restraints).geometry.torsions)


@lru_cache(_CACHED_PREDICTION_COUNT)
def _prepare_resampler(
    store: ArtifactStore, sequence: str, restraints: Artifact | None, start: Artifact
) -> OffspringSampler:
    backbone = decode_backbone(store.read_artifact(start), sequence)
    return OffspringSampler(sequence, backbone, _read_restraints(store, sequence, restraints).geometry)


class FoldingStage(PipelineStage):
    """Builds models. Each request is a small task for one core."""

    def __init__(self, settings: PipelineSettings, store: ArtifactStore) -> None:
        super().__init__(settings, store)
        self.threads = ThreadPoolExecutor(settings.workers)
        self._pool = RelaxPool(min(settings.workers, settings.relax_workers), store)
        self._preparation_lock = threading.Lock()  # a target's requests arrive together, and one prepares for all

    def start_engine(self, name: str) -> None:
        """Start the first relax process, and have it load the engine `name`."""
        self._pool.start_engine(name)

    async def load_networks(self) -> None:
        """Compile the kernel, and wait for any engine that is starting."""
        await self.run_in_thread(compile_kernel)
        await self._pool.wait_for_engine()

    def get_capacity(self, operation_name: str) -> int:
        """Return the number of relax processes for all-atom operations, and otherwise that of threads."""
        return self._pool.size if operation_name in ("relax_model", "score_residues") else self.settings.workers

    def close(self) -> None:
        """Stop the relax processes."""
        self._pool.close()

    async def _run_on_engine(self, request: Any, engine: str) -> Any:
        check_engine(engine := engine or self.settings.engine)
        return await self._pool.run_request(request, engine)

    async def fold_backbone(self, request: ops.FoldBackboneRequest) -> ops.FoldBackboneResponse:
        """Fold one backbone, with Foldline's own kernel unless another engine is named."""
        shared = request.input

        def fold_with_kernel() -> ops.FoldBackboneResponse:
            with self._preparation_lock:
                prepared = prepare_restraints(self.store, shared.sequence, shared.restraints)
            backbone = prepared.sampler.fold_backbone(shared.seed, request.number, polish=shared.polish)
            return prepared.store_backbone(self.store, backbone)

        if shared.engine in ("", DEFAULT_ENGINE):
            return await self.run_in_thread(fold_with_kernel)
        return await self._run_on_engine(request, shared.engine)

    async def relax_model(self, request: ops.RelaxRequest) -> ops.RelaxResponse:
        """Add side chains to a backbone and minimise its all-atom energy."""
        return await self._run_on_engine(request, request.engine)

    async def score_residues(self, request: ops.ScoreResiduesRequest) -> ops.ScoreResiduesResponse:
        """Compute the all-atom energy of each residue."""
        return await self._run_on_engine(request, request.engine)

    def fold_ab_initio(self, request: ops.FoldAbInitioRequest) -> ops.ModelResponse:
        """Fold one backbone from fragments."""
        shared = request.input
        with self._preparation_lock:
            sampler = _prepare_fragments(self.store, shared.sequence, shared.restraints)
        model = self.write_backbone(sampler.fold_backbone(shared.seed, request.number).coordinates, shared.sequence)
        return ops.ModelResponse(model=model, weights=hash_weights(RAMACHANDRAN, FRAGMENTS))

    def resample_backbone(self, request: ops.ResampleRequest) -> ops.ModelResponse:
        """Build one new backbone of a refinement."""
        shared, proposal = request.input, request.proposal

        def read_parent(parent: ops.EstimatedModel) -> ParentModel:
            estimate = decode_estimate(self.store.read_artifact(parent.estimate))
            return ParentModel(self.read_backbone(parent.model, shared.sequence), estimate)

        with self._preparation_lock:
            sampler = _prepare_resampler(self.store, shared.sequence, shared.restraints, request.start)
        partner = read_parent(proposal.partner) if proposal.partner else None
        rng = np.random.default_rng([shared.seed, request.number])
        backbone = sampler.sample_offspring(read_parent(proposal.parent), partner, proposal.aggressive, rng)
        return ops.ModelResponse(model=self.write_backbone(backbone, shared.sequence))

    def fit_backbone(self, request: ops.FitBackboneRequest) -> ops.ModelResponse:
        """Fit an ideal backbone to one with stretched bonds."""
        sequence = request.input.sequence
        backbone = decode_complete_backbone(self.store.read_artifact(request.backbone), sequence, "backbone")
        geometry = _read_restraints(self.store, sequence, request.input.restraints).geometry
        return ops.ModelResponse(
            model=self.write_backbone(LinkedChain(sequence, geometry).idealize_backbone(backbone), sequence)
        )
