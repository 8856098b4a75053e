"""The trRefine stage: a second geometry prediction, and the correction of final backbones."""

from collections.abc import Sequence
from functools import cached_property

from foldline.accuracy.features import CandidateModel
from foldline.core.artifacts import Artifact
from foldline.formats.restraints import write_restraints
from foldline.nn.memory import check_memory
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import decode_complete_backbone, decode_estimate, decode_model
from foldline.pipeline.stages.base import PipelineStage, hash_weights
from foldline.refinement.chain import LinkedChain
from foldline.refinement.corrector import Corrector
from foldline.structure.backbone import Floats
from foldline.trrefine.network import FirstRound
from foldline.trrefine.refiner import GeometryRefiner
from foldline.weights import CORRECTOR, TRREFINE


class TrrefineStage(PipelineStage):
    """Runs trRefine and the corrector network."""

    @cached_property
    def _refiner(self) -> GeometryRefiner:
        return GeometryRefiner()

    @cached_property
    def _corrector(self) -> Corrector:
        return Corrector()

    async def load_networks(self) -> None:
        """Load both networks."""
        await self.run_in_thread(lambda: (self._refiner, self._corrector))

    def refine_geometry(self, request: ops.RefineGeometryRequest) -> ops.RefineGeometryResponse:
        """Predict the geometry again from a first round of models."""
        sequence, read_artifact = request.sequence, self.store.read_artifact
        check_memory(len(sequence), len(request.predictions) - 1)
        first_round = FirstRound(
            sequence,
            [self.read_geometry(prediction, sequence) for prediction in request.predictions],
            [
                CandidateModel.from_atoms(decode_model(read_artifact(item.model), sequence), len(sequence))
                for item in request.models
            ],
            [decode_estimate(read_artifact(item.estimate)) for item in request.models],
        )
        restraints = self.store.write_artifact(write_restraints(self._refiner.refine_geometry(first_round)))
        return ops.RefineGeometryResponse(restraints=restraints, weights=hash_weights(TRREFINE))

    def correct_models(self, request: ops.CorrectModelsRequest) -> ops.ModelsResponse:
        """Move each backbone to where the corrector expects it, and fit an ideal backbone to that."""
        sequence = request.sequence

        def read_backbones(models: Sequence[Artifact], field: str) -> list[Floats]:
            contents = enumerate(map(self.store.read_artifact, models))
            return [decode_complete_backbone(content, sequence, f"{field}[{index}]") for index, content in contents]

        geometry, peers = self.read_geometry(request.restraints, sequence), read_backbones(request.peers, "peers")
        chain, corrected = LinkedChain(sequence, geometry), []
        for backbone in read_backbones(request.models, "models"):
            moved = self._corrector.correct_backbone(
                sequence, geometry, CandidateModel(backbone, is_folded_from_prediction=True), peers
            )
            corrected.append(self.write_backbone(chain.idealize_backbone(moved), sequence))
        return ops.ModelsResponse(models=tuple(corrected), weights=hash_weights(CORRECTOR))
