"""What a job is to compute. The fields mirror orchestrator.proto, which documents them."""

from copy import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from foldline.core.artifacts import Artifact
from foldline.core.target import Target
from foldline.core.value import Value
from foldline.errors import InputError
from foldline.pipeline.presets import PRESET_PLANS, Preset
from foldline.refinement.plans import EFFORTS, RefinementPlan

type DisorderMethod = Literal["learned", "fast", "energy", "consensus"]
type DisorderFormat = Literal["tsv", "caid", "casp", "rosetta"]
type RefinementProtocol = Literal["standard", "experimental"]
type RefinementEffort = Literal["laptop", "paper"]

STAGES = ("search", "geometry", "folding", "accuracy", "trrefine", "refinement", "disorder")
TASK_NAMES = ("predict", "search", "geometry", "fold", "accuracy", "refine", "disorder")
MAX_MODELS = 1000
MAX_FILES = 100  # of each kind for one target: MSAs, templates, restraints
MAX_NAME_LENGTH = 200
DEFAULT_DISORDER_MODEL_COUNT = 100
# The most residues in one job, for the disorder methods that read sequences alone.
DISORDER_BATCH_RESIDUES: dict[str, int] = {"learned": 50_000, "fast": 1_000_000}

_Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
_Artifacts = Annotated[tuple[Artifact, ...], Field(max_length=MAX_FILES)]
_STAGES_BY_TASK = {
    "search": ("search",),
    "geometry": ("search", "geometry"),
    "accuracy": ("search", "geometry", "accuracy"),
    "refine": ("search", "geometry", "folding", "accuracy", "refinement"),
    "fold": ("folding", "accuracy"),
}


def format_label(name: str) -> str:
    """Return a file name as valid UTF-8 text of at most MAX_NAME_LENGTH characters."""
    return name.encode(errors="replace").decode()[-MAX_NAME_LENGTH:]


class StructureFile(Value):
    """A user's PDB or mmCIF file."""

    name: _Name = ""
    content: Artifact


class RefinementOptions(Value):
    """How a model is refined."""

    protocol: RefinementProtocol = "standard"
    effort: RefinementEffort = "laptop"

    @property
    def plan(self) -> RefinementPlan:
        """The sample sizes that these options select."""
        return replace(EFFORTS[self.effort], is_experimental=self.protocol == "experimental")


class SearchTask(Value):
    """From a sequence to its MSAs and templates."""

    msas: _Artifacts = ()
    templates: tuple[StructureFile, ...] = Field(default=(), max_length=MAX_FILES)
    skip_unrelated_templates: bool = False


class GeometryTask(SearchTask):
    """From a sequence to restraints.npz."""

    restraints: _Artifacts = ()


class PredictTask(GeometryTask):
    """From a sequence to models."""

    preset: Preset = "standard"
    disorder: Literal["learned", "fast"] = "learned"
    refinement: RefinementOptions | None = None
    reference: StructureFile | None = None
    reference_chain: str = ""

    @property
    def corrected(self) -> bool:
        """Whether the final backbones pass through the corrector network."""
        return PRESET_PLANS[self.preset].runs_corrector

    @property
    def effective_refinement(self) -> RefinementOptions | None:
        """The refinement that was requested, or else the preset's, if it has one."""
        return self.refinement or (RefinementOptions() if PRESET_PLANS[self.preset].runs_refinement else None)


class FoldTask(Value):
    """From a restraint file to models."""

    restraints: Artifact
    models: int = Field(default=1, ge=1, le=MAX_MODELS)
    skip_relax: bool = False


class AccuracyTask(Value):
    """From models of one sequence to their estimated accuracy."""

    models: tuple[StructureFile, ...] = Field(min_length=1, max_length=MAX_MODELS)
    msas: _Artifacts = ()
    chain: str = ""
    coarse: bool = False
    estograms: bool = False


class RefineTask(Value):
    """From a model to refined models."""

    model: StructureFile
    msas: _Artifacts = ()
    chain: str = ""
    options: RefinementOptions = RefinementOptions()


class DisorderTask(Value):
    """From sequences or structures to disorder calls."""

    method: DisorderMethod | None = None
    format: DisorderFormat = "tsv"
    fasta: Artifact | None = None
    models: int = Field(default=0, ge=0)
    structures: tuple[StructureFile, ...] = ()
    chain: str = ""
    per_structure: bool = False
    events: bool = False

    @property
    def effective_method(self) -> DisorderMethod:
        """The method that was requested, or else the default for the input."""
        return self.method or ("energy" if self.structures else "learned")


class JobSpec(Value):
    """A target, and exactly one task."""

    target: Target = Target("", "")
    seed: int = Field(default=0, ge=0, lt=2**32)
    engine: str = ""
    databases: tuple[_Name, ...] = Field(default=(), max_length=MAX_FILES)
    no_templates: bool = False
    predict: PredictTask | None = None
    search: SearchTask | None = None
    geometry: GeometryTask | None = None
    fold: FoldTask | None = None
    accuracy: AccuracyTask | None = None
    refine: RefineTask | None = None
    disorder: DisorderTask | None = None

    @property
    def task_name(self) -> str:
        """The name of the task field that is set."""
        if name := next((name for name in TASK_NAMES if getattr(self, name) is not None), None):
            return name
        raise InputError(f"spec: one of {', '.join(TASK_NAMES[:-1])} and {TASK_NAMES[-1]} is required")

    @property
    def task(self) -> Any:
        """The value of the task field that is set."""
        return getattr(self, self.task_name)

    @property
    def searches_templates(self) -> bool:
        """Whether templates other than the given ones may be used. One would let a bad design match its reference."""
        return not (self.no_templates or self.disorder or (self.predict and self.predict.reference))

    @property
    def stages(self) -> tuple[str, ...]:
        """The stages that the job calls."""
        if self.predict:
            optional = {
                "trrefine": PRESET_PLANS[self.predict.preset].runs_trrefine,
                "refinement": self.predict.effective_refinement,
            }
            return tuple(stage for stage in STAGES if optional.get(stage, True))
        if not self.disorder:
            return _STAGES_BY_TASK[self.task_name]
        if self.disorder.effective_method in DISORDER_BATCH_RESIDUES:
            return ("disorder",)
        if not self.disorder.structures:
            return ("geometry", "folding", "disorder")
        return ("folding", "disorder") if self.disorder.effective_method == "energy" else ("disorder",)

    @property
    def needs_engine(self) -> bool:
        """Whether the job runs an all-atom engine."""
        is_backbone_only = (self.fold and self.fold.skip_relax) or (self.disorder and self.task.method == "consensus")
        return "folding" in self.stages and not is_backbone_only

    @property
    def needs_language_model(self) -> bool:
        """Whether the job runs ESM-2."""
        return "geometry" in self.stages or bool(self.disorder and self.disorder.effective_method == "learned")

    def replace_task(self, **fields: Any) -> JobSpec:
        """Return a copy in which these fields of the task are replaced."""
        return replace(self, **{self.task_name: replace(self.task, **fields)})


def create_spec(task_name: str, task: dict[str, Any], **fields: Any) -> JobSpec:
    """Create a spec from a user's options, of which None means the default. Raise InputError for a bad one."""
    return JobSpec.from_input(**fields, **{task_name: {key: item for key, item in task.items() if item is not None}})


def get_refinement_options(protocol: str | None, effort: str | None) -> dict[str, str] | None:
    """Return the `refinement` field of a predict task, or None if neither option is given."""
    return {name: value for name, value in (("protocol", protocol), ("effort", effort)) if value} or None
