"""The StageExecutor protocol: every operation that the pipeline can request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, get_type_hints

from foldline.core.artifacts import Artifact, ArtifactStore
from foldline.core.value import Value
from foldline.pipeline import operations as ops


@dataclass(frozen=True)
class Operation:
    """A method of StageExecutor, and the stage whose method of the same name implements it."""

    name: str
    stage: str
    request_type: type[Value]
    response_type: type[ops.StageResponse]

    @property
    def rpc_name(self) -> str:
        """The name of the gRPC method."""
        return self.request_type.__name__.removesuffix("Request")


OPERATIONS: dict[type[Value], Operation] = {}  # by request type


def _register_operation[Method: Callable[..., Any]](stage: str) -> Callable[[Method], Method]:
    def register_method(method: Method) -> Method:
        hints = get_type_hints(method)
        OPERATIONS[hints["request"]] = Operation(method.__name__, stage, hints["request"], hints["return"])
        return method

    return register_method


class StageExecutor(Protocol):
    """Runs operations, in this process or on other servers. The same request always gives the same response.

    An implementation provides `store`, `execute_request` and `read_artifact`.
    """

    store: ArtifactStore

    async def execute_request(self, request: Value) -> Any:
        """Run the operation that takes this type of request, and return its response."""

    async def read_artifact(self, artifact: Artifact) -> bytes:
        """Return the content of an operation's output."""

    @_register_operation("search")
    async def list_databases(self, request: ops.ListDatabasesRequest) -> ops.ListDatabasesResponse:
        """List the databases that can be searched."""
        return await self.execute_request(request)

    @_register_operation("search")
    async def search_databases(self, request: ops.SearchRequest) -> ops.SearchResponse:
        """Find homologues and templates, and align the given templates."""
        return await self.execute_request(request)

    @_register_operation("geometry")
    async def predict_geometry(self, request: ops.PredictGeometryRequest) -> ops.PredictGeometryResponse:
        """Predict distances, orientations and torsions."""
        return await self.execute_request(request)

    @_register_operation("folding")
    async def fold_backbone(self, request: ops.FoldBackboneRequest) -> ops.FoldBackboneResponse:
        """Fold one backbone under restraints."""
        return await self.execute_request(request)

    @_register_operation("folding")
    async def fold_ab_initio(self, request: ops.FoldAbInitioRequest) -> ops.ModelResponse:
        """Fold one backbone from fragments."""
        return await self.execute_request(request)

    @_register_operation("folding")
    async def relax_model(self, request: ops.RelaxRequest) -> ops.RelaxResponse:
        """Add side chains to a backbone and minimise its all-atom energy."""
        return await self.execute_request(request)

    @_register_operation("folding")
    async def score_residues(self, request: ops.ScoreResiduesRequest) -> ops.ScoreResiduesResponse:
        """Compute the all-atom energy of each residue."""
        return await self.execute_request(request)

    @_register_operation("folding")
    async def resample_backbone(self, request: ops.ResampleRequest) -> ops.ModelResponse:
        """Build one new backbone of a refinement."""
        return await self.execute_request(request)

    @_register_operation("folding")
    async def fit_backbone(self, request: ops.FitBackboneRequest) -> ops.ModelResponse:
        """Fit an ideal backbone to one with stretched bonds."""
        return await self.execute_request(request)

    @_register_operation("accuracy")
    async def import_models(self, request: ops.ImportModelsRequest) -> ops.ModelsResponse:
        """Convert users' structure files to model artifacts."""
        return await self.execute_request(request)

    @_register_operation("accuracy")
    async def estimate_accuracy(self, request: ops.EstimateAccuracyRequest) -> ops.EstimateAccuracyResponse:
        """Estimate the lDDT of models, and find their violations."""
        return await self.execute_request(request)

    @_register_operation("accuracy")
    async def cluster_models(self, request: ops.ClusterModelsRequest) -> ops.ClusterModelsResponse:
        """Choose the best model of each cluster."""
        return await self.execute_request(request)

    @_register_operation("accuracy")
    async def write_result(self, request: ops.WriteResultRequest) -> ops.FilesResponse:
        """Write the model files, the report and result.json."""
        return await self.execute_request(request)

    @_register_operation("accuracy")
    async def write_scores(self, request: ops.WriteScoresRequest) -> ops.FilesResponse:
        """Write accuracy.json."""
        return await self.execute_request(request)

    @_register_operation("trrefine")
    async def refine_geometry(self, request: ops.RefineGeometryRequest) -> ops.RefineGeometryResponse:
        """Predict the geometry again from a first round of models."""
        return await self.execute_request(request)

    @_register_operation("trrefine")
    async def correct_models(self, request: ops.CorrectModelsRequest) -> ops.ModelsResponse:
        """Move backbones to where the corrector network expects them."""
        return await self.execute_request(request)

    @_register_operation("refinement")
    async def import_start(self, request: ops.ImportStartRequest) -> ops.ModelResponse:
        """Convert a user's structure file to the start of a refinement."""
        return await self.execute_request(request)

    @_register_operation("refinement")
    async def anneal_models(self, request: ops.AnnealModelsRequest) -> ops.ModelsResponse:
        """Run one round of Monte Carlo trajectories."""
        return await self.execute_request(request)

    @_register_operation("refinement")
    async def advance_pool(self, request: ops.AdvancePoolRequest) -> ops.AdvancePoolResponse:
        """Score new models, update the population, and propose the next models."""
        return await self.execute_request(request)

    @_register_operation("refinement")
    async def conclude_pool(self, request: ops.ConcludePoolRequest) -> ops.ConcludePoolResponse:
        """Average and rank the final population."""
        return await self.execute_request(request)

    @_register_operation("refinement")
    async def split_domains(self, request: ops.SplitDomainsRequest) -> ops.SplitDomainsResponse:
        """Split a model into domains."""
        return await self.execute_request(request)

    @_register_operation("refinement")
    async def join_domains(self, request: ops.JoinDomainsRequest) -> ops.ModelResponse:
        """Superpose refined domains onto their model."""
        return await self.execute_request(request)

    @_register_operation("disorder")
    async def import_ensemble(self, request: ops.ImportEnsembleRequest) -> ops.ImportEnsembleResponse:
        """Convert users' structure files to an ensemble of model artifacts."""
        return await self.execute_request(request)

    @_register_operation("disorder")
    async def predict_disorder(self, request: ops.PredictDisorderRequest) -> ops.PredictDisorderResponse:
        """Call each residue ordered or disordered."""
        return await self.execute_request(request)
