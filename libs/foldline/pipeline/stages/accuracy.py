"""The accuracy stage: scoring and clustering models, and writing a job's result from them."""

import json
from functools import cache
from pathlib import Path

from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.faults import FaultDetector
from foldline.accuracy.features import CandidateModel
from foldline.accuracy.selection import select_cluster_representatives
from foldline.core.diagnostics import Notice
from foldline.formats.placement import map_to_sequence
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import decode_estimate, decode_model, encode_estimate, encode_model
from foldline.pipeline.result_writer import write_result
from foldline.pipeline.stages.base import PipelineStage, hash_weights
from foldline.pipeline.validation import read_chain
from foldline.results.records import ModelScore, encode_json
from foldline.structure.atoms import make_residue_atoms
from foldline.structure.backbone import CA
from foldline.weights import ACCURACY, ACCURACY_COARSE


@cache
def _load_estimator(weights: Path) -> AccuracyEstimator:
    return AccuracyEstimator(weights)


class AccuracyStage(PipelineStage):
    """Runs the two accuracy networks."""

    async def load_networks(self) -> None:
        """Load both networks."""
        for weights in (ACCURACY, ACCURACY_COARSE):
            await self.run_in_thread(_load_estimator, weights)

    def import_models(self, request: ops.ImportModelsRequest) -> ops.ModelsResponse:
        """Convert users' structure files to model artifacts."""
        sequence, models, notes = request.sequence, [], dict[str, None]()
        for file in request.files:
            trace = read_chain(self.store, file, request.chain)
            notes |= dict.fromkeys(trace.modification_notes)
            atoms = make_residue_atoms(sequence, map_to_sequence(trace, sequence), trace.atoms)
            models.append(self.store.write_artifact(encode_model(sequence, atoms)))
        return ops.ModelsResponse(models=tuple(models), notices=tuple(Notice("input", note) for note in notes))

    def estimate_accuracy(self, request: ops.EstimateAccuracyRequest) -> ops.EstimateAccuracyResponse:
        """Estimate the lDDT of models. With the all-atom network, also find their violations."""
        sequence, weights = request.sequence, ACCURACY_COARSE if request.coarse else ACCURACY
        geometry = self.read_geometry(request.restraints, sequence)
        models = [decode_model(self.store.read_artifact(model), sequence) for model in request.models]
        candidates, detector = (
            (CandidateModel.from_atoms(atoms, len(sequence), request.own) for atoms in models),
            FaultDetector(geometry),
        )
        estimates = _load_estimator(weights).estimate_accuracy(sequence, geometry, candidates, request.estograms)
        return ops.EstimateAccuracyResponse(
            models=tuple(
                ops.ModelAccuracy(
                    lddt=float(estimate.lddt.mean()),
                    estimate=self.store.write_artifact(encode_estimate(estimate)),
                    violations=() if request.coarse else tuple(detector.find_violations(atoms)),
                )
                for atoms, estimate in zip(models, estimates, strict=True)
            ),
            weights=hash_weights(weights),
            notices=tuple(Notice("restraints", warning) for warning in detector.warnings),
        )

    def cluster_models(self, request: ops.ClusterModelsRequest) -> ops.ClusterModelsResponse:
        """Choose the best model of each cluster."""
        traces = [self.read_backbone(model, request.sequence)[:, CA] for model in request.models]
        return ops.ClusterModelsResponse(indices=tuple(select_cluster_representatives(traces, request.count)))

    def write_result(self, request: ops.WriteResultRequest) -> ops.FilesResponse:
        """Write the model files, the report and result.json."""
        return write_result(request, self.store)

    def write_scores(self, request: ops.WriteScoresRequest) -> ops.FilesResponse:
        """Write accuracy.json."""
        scores = []
        for file, accuracy in zip(request.files, request.accuracies, strict=True):
            trace = read_chain(self.store, file, request.chain)
            lddt = decode_estimate(self.store.read_artifact(accuracy.estimate)).lddt.tolist()
            score = ModelScore(
                model=file.name,
                lddt=round(accuracy.lddt, 4),
                per_residue=[round(value, 4) for value in lddt],  # type: ignore[arg-type]
                residues=tuple(
                    f"{trace.chain}:{trace.format_label(row)}".lstrip(":") for row in range(len(trace.labels))
                ),
                violations=accuracy.violations,
            )
            scores.append(score.to_dict())
        content = encode_json(json.loads(request.draft_json) | {"models": scores})
        return ops.FilesResponse(files={"accuracy.json": self.store.write_artifact(content)})
