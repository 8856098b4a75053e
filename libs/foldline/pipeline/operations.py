"""The request and response of each operation. They mirror the stage protos, which document the fields.

Arrays are passed as artifact references. A `sequence` joins its chains with ":".
"""

from pydantic import Field

from foldline.core.artifacts import Artifact
from foldline.core.diagnostics import Notice, Violation
from foldline.core.target import Target
from foldline.core.value import Value
from foldline.pipeline.presets import SHORTLIST_SIZE
from foldline.pipeline.spec import MAX_MODELS, DisorderFormat, DisorderMethod, RefinementOptions, StructureFile
from foldline.results.records import TemplateHit, TemplateRegion


class StageResponse(Value):
    """What any operation may report beside its result."""

    weights: dict[str, str] = Field(default_factory=dict)  # the hash or revision of each set of weights used
    notices: tuple[Notice, ...] = ()

    @property
    def warnings(self) -> list[str]:
        """The messages of the notices."""
        return [notice.message for notice in self.notices]


class ModelResponse(StageResponse):
    """One model artifact."""

    model: Artifact


class ModelsResponse(StageResponse):
    """Several model artifacts."""

    models: tuple[Artifact, ...]


class FilesResponse(StageResponse):
    """Output files, by name."""

    files: dict[str, Artifact]


class EstimatedModel(Value):
    """A model and its accuracy estimate."""

    model: Artifact
    estimate: Artifact


class ListDatabasesRequest(Value):
    """A query for the databases that the search stage offers."""


class ListDatabasesResponse(StageResponse):
    """The database names, and a hash that changes when any search result could."""

    databases: tuple[str, ...]
    fingerprint: str


class SearchRequest(Value):
    """A search for homologues and templates."""

    sequence: str
    msas: tuple[Artifact, ...] = ()
    templates: tuple[StructureFile, ...] = ()
    databases: tuple[str, ...] = ()
    skip_template_databases: bool = False
    skip_unrelated_templates: bool = False


class StoredAlignment(Value):
    """An MSA as an A3M artifact."""

    a3m: Artifact
    depth: int
    source: str


class SearchResponse(StageResponse):
    """The MSAs, deepest first, and the aligned templates."""

    alignments: tuple[StoredAlignment, ...] = ()
    notes: tuple[str, ...] = ()
    templates: Artifact | None = None
    template_hits: tuple[TemplateHit, ...] = ()
    unused_templates: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()


class PredictGeometryRequest(Value):
    """A prediction of distances, orientations and torsions."""

    sequence: str
    msas: tuple[Artifact, ...] = ()
    templates: Artifact | None = None
    restraints: tuple[Artifact, ...] = ()
    apart: bool = False
    use_template_library: bool = False


class PredictGeometryResponse(StageResponse):
    """The predicted restraints, and every template that was used."""

    restraints: Artifact
    without_templates: Artifact | None = None
    templates: Artifact | None = None
    template_hits: tuple[TemplateHit, ...] = ()
    template_regions: tuple[TemplateRegion, ...] = ()


class FoldingInput(Value):
    """What every model of one geometry prediction shares."""

    sequence: str
    restraints: Artifact | None = None  # a tethered relax reads none
    seed: int = 0
    polish: bool = False
    engine: str = ""


class FoldBackboneRequest(Value):
    """One backbone from restraints."""

    input: FoldingInput
    number: int = 0


class FoldBackboneResponse(ModelResponse):
    """A backbone, its folding energy and its violations."""

    energy: float = 0
    restraint_layout: str = ""
    violations: tuple[Violation, ...] = ()

    @property
    def faults(self) -> list[str]:
        """The messages of the violations."""
        return [violation.message for violation in self.violations]


class FoldAbInitioRequest(FoldBackboneRequest):
    """One backbone from fragments."""


class RelaxRequest(Value):
    """Side chains and an all-atom minimisation for one backbone."""

    input: FoldingInput
    backbone: Artifact
    engine: str = ""
    tethered: bool = False


class RelaxResponse(ModelResponse):
    """An all-atom model, its energy, and the engine's name and version."""

    energy: float = 0
    engine: str = ""


class ScoreResiduesRequest(Value):
    """The all-atom energy of each residue of one backbone."""

    sequence: str
    model: Artifact
    seed: int = 0
    engine: str = ""


class ScoreResiduesResponse(StageResponse):
    """Per-residue energies, and the name of their scale."""

    energies: Artifact
    energy_function: str


class ResampleProposal(Value):
    """A parent to rebuild, or to cross with a partner."""

    parent: EstimatedModel
    partner: EstimatedModel | None = None
    aggressive: bool = False


class ResampleRequest(Value):
    """One new backbone of a refinement."""

    input: FoldingInput
    start: Artifact
    proposal: ResampleProposal
    number: int = 0


class FitBackboneRequest(Value):
    """An ideal backbone, fitted to one with stretched bonds."""

    input: FoldingInput
    backbone: Artifact


class ImportModelsRequest(Value):
    """The conversion of users' structure files to model artifacts."""

    sequence: str
    files: tuple[StructureFile, ...]
    chain: str = ""


class EstimateAccuracyRequest(Value):
    """Accuracy estimates for models of one sequence."""

    sequence: str
    restraints: Artifact
    models: tuple[Artifact, ...] = Field(min_length=1, max_length=MAX_MODELS)
    coarse: bool = False
    estograms: bool = False
    own: bool = False


class ModelAccuracy(Value):
    """One model's mean predicted lDDT from 0 to 1, its estimate artifact and its violations."""

    lddt: float
    estimate: Artifact
    violations: tuple[Violation, ...] = ()

    @property
    def faults(self) -> list[str]:
        """The messages of the violations."""
        return [violation.message for violation in self.violations]


class EstimateAccuracyResponse(StageResponse):
    """The estimates, in the request's order."""

    models: tuple[ModelAccuracy, ...]


class ClusterModelsRequest(Value):
    """The choice of `count` cluster representatives among models that are sorted best first."""

    sequence: str
    models: tuple[Artifact, ...] = Field(min_length=3, max_length=MAX_MODELS)
    count: int = Field(ge=3)


class ClusterModelsResponse(StageResponse):
    """The index of each cluster's representative."""

    indices: tuple[int, ...]


class WriteResultRequest(Value):
    """The model files, report and result.json of a finished job."""

    draft_json: str  # result.json, without what is computed from the models
    models: tuple[EstimatedModel, ...] = Field(min_length=1, max_length=MAX_MODELS)
    files: dict[str, Artifact] = Field(default_factory=dict)
    templates: Artifact | None = None
    reference: StructureFile | None = None
    start: StructureFile | None = None
    chain: str = ""


class WriteScoresRequest(Value):
    """The accuracy.json of a finished job."""

    draft_json: str  # accuracy.json, without its models
    files: tuple[StructureFile, ...]
    chain: str = ""
    accuracies: tuple[ModelAccuracy, ...]


class RefineGeometryRequest(Value):
    """A second geometry prediction, from the first round's predictions and models."""

    sequence: str
    predictions: tuple[Artifact, ...] = Field(min_length=1, max_length=2)
    models: tuple[EstimatedModel, ...] = Field(min_length=1, max_length=SHORTLIST_SIZE)


class RefineGeometryResponse(StageResponse):
    """trRefine's restraints."""

    restraints: Artifact


class CorrectModelsRequest(Value):
    """The correction of backbones by the corrector network."""

    sequence: str
    restraints: Artifact
    models: tuple[Artifact, ...] = Field(min_length=1, max_length=SHORTLIST_SIZE)
    peers: tuple[Artifact, ...] = Field(min_length=1, max_length=SHORTLIST_SIZE)


class ImportStartRequest(Value):
    """The conversion of a user's structure file to the start of a refinement."""

    sequence: str
    file: StructureFile
    chain: str = ""


class RefinementInput(Value):
    """What every step of one refinement shares."""

    sequence: str
    restraints: Artifact
    start: Artifact
    peers: tuple[Artifact, ...] = Field(min_length=1, max_length=SHORTLIST_SIZE)
    own: bool = False
    seed: int = 0
    options: RefinementOptions = RefinementOptions()


class PoolMember(Value):
    """A member of the refinement's population."""

    model: Artifact
    lddt: float
    uses: int = 0


class AdvancePoolRequest(Value):
    """One iteration of the evolutionary loop."""

    input: RefinementInput
    iteration: int = 0
    pool: tuple[PoolMember, ...] = ()
    newcomers: tuple[Artifact, ...] = ()


class AdvancePoolResponse(StageResponse):
    """The updated population, and the next proposals. The last iteration has none."""

    pool: tuple[PoolMember, ...] = ()
    proposals: tuple[ResampleProposal, ...] = ()


class AnnealModelsRequest(Value):
    """One round of Monte Carlo trajectories."""

    input: RefinementInput
    round: int = 0
    models: tuple[Artifact, ...] = ()


class ConcludePoolRequest(Value):
    """The averaging and ranking of the final population."""

    input: RefinementInput
    models: tuple[Artifact, ...] = Field(min_length=1)


class ConcludePoolResponse(ModelsResponse):
    """The refined backbones, best first, and the predicted lDDT from 0 to 1 of the start and the best candidate."""

    kept_start: bool
    start_lddt: float
    candidate_lddt: float
    margin: float


class SplitDomainsRequest(Value):
    """The division of a model into domains."""

    sequence: str
    model: Artifact


class DomainRange(Value):
    """Consecutive residues, counted from 1."""

    first: int
    last: int


class DomainModel(Value):
    """A model of one domain's residues, and the reason why it cannot be refined alone, if there is one."""

    model: Artifact
    ranges: tuple[DomainRange, ...]
    obstacle: str = ""


class SplitDomainsResponse(StageResponse):
    """The domains, in sequence order."""

    domains: tuple[DomainModel, ...]


class JoinDomainsRequest(Value):
    """The superposition of refined domains onto the model that they came from."""

    sequence: str
    model: Artifact
    domains: tuple[Artifact, ...]


class ImportEnsembleRequest(Value):
    """The conversion of users' structure files, each of one or more models, to model artifacts."""

    files: tuple[StructureFile, ...]
    chain: str = ""


class DisorderModel(Value):
    """A named model, and its per-residue energies once it has been scored."""

    name: str = ""
    model: Artifact | None = None
    energies: Artifact | None = None


class ImportEnsembleResponse(StageResponse):
    """The models of the files, in order."""

    models: tuple[DisorderModel, ...]


class PredictDisorderRequest(Value):
    """Disorder calls from sequences, or from models of one sequence."""

    method: DisorderMethod
    format: DisorderFormat
    target: Target = Target("", "")
    fasta: Artifact | None = None
    models: tuple[DisorderModel, ...] = ()
    energy_function: str = ""
    per_structure: bool = False
    events: bool = False


class PredictDisorderResponse(StageResponse):
    """The table in the requested format, and a JSON summary."""

    table: Artifact
    summary: Artifact
