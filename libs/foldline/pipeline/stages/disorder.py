"""The disorder stage: calls from sequences, or from models."""

import asyncio
import json
from copy import replace
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from foldline.core.artifacts import Artifact
from foldline.core.diagnostics import Notice
from foldline.core.sequence import batch_by_residue_count, replace_nonstandard_residues
from foldline.core.target import Target
from foldline.disorder.calls import Calls
from foldline.disorder.consensus import RMSF_LIMIT, call_by_consensus
from foldline.disorder.membrane import find_membrane_features
from foldline.disorder.order_score import call_by_energy, detect_folding_events, get_order_score_parameters
from foldline.disorder.predictors import FastPredictor, LearnedPredictor, Predictor
from foldline.errors import InputError
from foldline.formats.disorder import FORMATS
from foldline.nn.esm_files import describe_esm_source, locate_esm
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import decode_energies
from foldline.pipeline.spec import DISORDER_BATCH_RESIDUES
from foldline.pipeline.stages.base import PipelineStage, hash_weights
from foldline.pipeline.validation import check_disorder_options, read_disorder_targets, read_ensemble
from foldline.structure.backbone import CA
from foldline.structure.rebuild import complete_backbone

type _TargetCalls = list[tuple[Target, Calls]]

_SLICES_PER_BATCH = 20  # between two slices a request can be cancelled, and other requests can run
_CONCURRENT_REQUESTS = 4


@cache
def _load_predictor(method: str, esm_directory: Path | None) -> tuple[Predictor, dict[str, str]]:
    if method == "fast":
        return (fast := FastPredictor()), hash_weights(fast.weights)
    from foldline.nn.language_model import load_shared_language_model  # its import takes seconds

    learned = LearnedPredictor(load_shared_language_model(locate_esm(esm_directory)).compute_hidden_states)
    return learned, hash_weights(learned.weights, learned.fast_predictor.weights) | describe_esm_source(esm_directory)


def _list_artifacts(request: ops.PredictDisorderRequest, field: str) -> list[Artifact]:
    if not all(artifacts := [getattr(model, field) for model in request.models]):
        raise InputError(f"models[{artifacts.index(None)}].{field}: method {request.method!r} requires it")
    return artifacts


class DisorderStage(PipelineStage):
    """Runs the four disorder methods. In one process it shares the geometry stage's ESM-2."""

    async def load_networks(self) -> None:
        """Load ESM-2 and the default network."""
        await self.run_in_thread(_load_predictor, "learned", self.settings.esm)

    def get_capacity(self, operation_name: str) -> int:
        """Return the number of requests whose slices are interleaved."""
        return _CONCURRENT_REQUESTS

    def import_ensemble(self, request: ops.ImportEnsembleRequest) -> ops.ImportEnsembleResponse:
        """Convert users' structure files to an ensemble of model artifacts."""
        ensemble = read_ensemble(self.store, request.files, request.chain)
        sequence = replace_nonstandard_residues(ensemble.sequence)
        models = tuple(
            ops.DisorderModel(name=name, model=self.write_backbone(complete_backbone(trace.backbone), sequence))
            for name, trace in zip(ensemble.names, ensemble.traces, strict=True)
        )
        notices = tuple(Notice("input", warning) for warning in ensemble.warnings)
        return ops.ImportEnsembleResponse(models=models, notices=notices)

    async def predict_disorder(self, request: ops.PredictDisorderRequest) -> ops.PredictDisorderResponse:
        """Call each residue ordered or disordered."""
        check_disorder_options(request, len(request.models))
        method, weights = request.method, dict[str, str]()
        targets = await asyncio.to_thread(read_disorder_targets, self.store, method, request.target, request.fasta)
        if method in DISORDER_BATCH_RESIDUES:
            predictor, weights = await self.run_in_thread(_load_predictor, method, self.settings.esm)
            results: _TargetCalls = []
            slice_size = DISORDER_BATCH_RESIDUES[method] // _SLICES_PER_BATCH
            for batch in batch_by_residue_count(targets, slice_size, lambda target: len(target.sequence)):
                calls: list[Calls] = await self.run_in_thread(
                    list, predictor.predict_disorder([item.sequence for item in batch])
                )
                results += zip(batch, calls, strict=True)
            details: dict[str, Any] = {"threshold": predictor.threshold}
        else:
            results, details = await asyncio.to_thread(self._call_from_models, request, targets[0])
        return await asyncio.to_thread(self._store_calls, request, results, details, weights)

    def _call_from_models(
        self, request: ops.PredictDisorderRequest, target: Target
    ) -> tuple[_TargetCalls, dict[str, Any]]:
        if request.method == "consensus":
            models = _list_artifacts(request, "model")
            traces = [
                self.read_backbone(model, replace_nonstandard_residues(target.sequence))[:, CA] for model in models
            ]
            return [(target, call_by_consensus(np.array(traces)))], {"threshold": RMSF_LIMIT}

        parameters = get_order_score_parameters(request.energy_function)
        details = {"energy_function": request.energy_function, "parameters": asdict(parameters)}
        contents = map(self.store.read_artifact, _list_artifacts(request, "energies"))
        energies = np.array([decode_energies(content, target.sequence) for content in contents])
        if not request.per_structure:
            return [(target, call_by_energy(energies, parameters))], details
        results = [
            (replace(target, name=model.name), call_by_energy(model_energies[None], parameters))
            for model, model_energies in zip(request.models, energies, strict=True)
        ]
        if not request.events:
            return results, details
        events = detect_folding_events(np.array([calls.disordered.mean() for _, calls in results]))
        return results, details | {"events": [{"frame": frame, "event": event} for frame, event in events]}

    def _store_calls(
        self,
        request: ops.PredictDisorderRequest,
        results: _TargetCalls,
        details: dict[str, Any],
        weights: dict[str, str],
    ) -> ops.PredictDisorderResponse:
        regions = [
            {
                "name": target.name,
                "regions": (np.array(calls.list_regions(), int) + target.first_residue_number - 1).tolist(),
                **asdict(find_membrane_features(target.sequence, target.first_residue_number)),
            }
            for target, calls in results
        ]
        summary = json.dumps({"method": request.method, **details, "targets": regions}).encode()
        return ops.PredictDisorderResponse(
            table=self.store.write_artifact(FORMATS[request.format].format_records(results)),
            summary=self.store.write_artifact(summary),
            weights=weights,
        )
