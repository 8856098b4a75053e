"""The parts of result.json, search.json and accuracy.json. docs/outputs.md describes each key."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    computed_field,
    field_serializer,
    model_validator,
)

from foldline.core.diagnostics import Notice, NoticeKind, Violation
from foldline.core.target import Target, TargetChain
from foldline.core.value import Value
from foldline.disorder.membrane import MembraneFeatures

RESULT_FORMAT = 1

FloatArray = Annotated[
    np.ndarray, PlainValidator(lambda values: np.array(values, float)), PlainSerializer(np.ndarray.tolist)
]


def encode_json(record: dict[str, Any]) -> bytes:
    """Return `record` as the content of a JSON file."""
    return json.dumps(record, indent=2).encode() + b"\n"


class Record(Value):
    """A JSON object in a result file. Keys that this release does not know are kept."""

    model_config = ConfigDict(extra="allow")

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object, without the keys that were never set."""
        return self.model_dump(mode="json", exclude_unset=True)


def _restore_typed_values(record: Any, typed_key: str, text_key: str) -> Any:
    """Drop the derived messages. Where a file has only those, derive the typed values from them."""
    if not isinstance(record, dict):
        return record
    values = [{"kind": "other", "message": message} for message in record.get(text_key, ())]
    return {typed_key: values} | {key: value for key, value in record.items() if key != text_key}


class ModelRecord(Record):
    """What is recorded of any model."""

    violations: tuple[Violation, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def faults(self) -> list[str]:
        """The messages of the violations."""
        return [violation.message for violation in self.violations]

    @model_validator(mode="before")
    @classmethod
    def _restore_violations(cls, record: Any) -> Any:
        return _restore_typed_values(record, "violations", "faults")


class ModelScore(ModelRecord):
    """The estimated accuracy of one model."""

    model: str  # its file name
    lddt: float  # the mean predicted CA-lDDT, from 0 to 1
    per_residue: FloatArray  # (L,)
    residues: tuple[str, ...]  # labels, such as "A:52"
    estogram: FloatArray | None = Field(default=None, exclude=True, repr=False)  # (L, L, 15), if requested
    mask: FloatArray | None = Field(default=None, exclude=True, repr=False)  # (L, L), if requested


class MsaRecord(Record):
    """One MSA of the search."""

    source: str
    depth: int


class TemplateHit(Record):
    """A template, with its identity and coverage from 0 to 1."""

    name: str
    pvalue: float
    identity: float
    coverage: float


class TemplateRegion(Record):
    """Consecutive residues, and the fraction of the network's attention that each template had there."""

    first: int
    last: int
    shares: dict[str, float]


class ModelOrigin(Record):
    """Where a model came from."""

    stage: str
    prediction: str | None = None
    backbone: int | None = None
    cluster: int | None = None


class BackboneRecord(Record):
    """One sampled backbone."""

    prediction: str
    folding_energy: float
    mean_plddt: float | None
    artifact: str


class RefinementScores(Record):
    """The predicted lDDT, from 0 to 100, before and after a refinement."""

    kept_start: bool | None = None
    start_plddt: float | None = None
    candidate_plddt: float | None = None
    margin: float | None = None


class DomainRefinement(RefinementScores):
    """What refinement did to one domain."""

    first: int
    last: int
    stretches: tuple[tuple[int, int], ...] = ()
    refined: bool
    reason: str = ""


class RefinementSummary(RefinementScores):
    """The scores of a refine job, or the domains of a prediction that was refined."""

    domains: tuple[DomainRefinement, ...] = ()


class MembraneRecord(Record):
    """The predicted signal peptide and transmembrane helices, each as its first and last residue number."""

    signal_peptide: tuple[int, int] | None = None
    mature_range: tuple[int, int] | None = None  # the residues after the signal peptide
    transmembrane_helices: tuple[tuple[int, int], ...] = ()

    def list_notices(self) -> list[Notice]:
        """Return a warning for the signal peptide and one for the helices, where the sequence has them."""
        features = MembraneFeatures(self.signal_peptide, self.mature_range, self.transmembrane_helices)
        kinds: list[NoticeKind] = ["signal_peptide", "transmembrane"] if self.signal_peptide else ["transmembrane"]
        return [Notice(kind, text) for kind, text in zip(kinds, features.describe_features(), strict=False)]


class DisorderPrediction(MembraneRecord):
    """The disorder calls for one sequence."""

    method: str
    threshold: float | None = None
    regions: tuple[tuple[int, int], ...]  # the first and last residue number of each disordered region
    name: str = Field(default="", exclude=True)
    scores: FloatArray | None = Field(default=None, exclude=True, repr=False)  # (L,); higher is more disordered
    disordered: Annotated[np.ndarray, PlainValidator(np.asarray)] | None = Field(default=None, exclude=True, repr=False)


class JobRecord(Record):
    """The keys that every task's JSON file has."""

    format: int = RESULT_FORMAT
    job: str = ""
    target: Target
    notices: tuple[Notice, ...] = ()
    notes: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()
    msas: tuple[MsaRecord, ...] = ()
    templates: tuple[TemplateHit, ...] = ()
    weights: dict[str, str] = Field(default_factory=dict)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def chains(self) -> tuple[TargetChain, ...]:
        """The target's chains."""
        return self.target.chains

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """The messages of the notices."""
        return [notice.message for notice in self.notices]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def msa_depths(self) -> list[int]:
        """The row count of each MSA."""
        return [msa.depth for msa in self.msas]

    @model_validator(mode="before")
    @classmethod
    def _restore_derived_keys(cls, record: Any) -> Any:
        if isinstance(record := _restore_typed_values(record, "notices", "warnings"), dict):
            record.pop("chains", None)
            record.setdefault("msas", [{"source": "", "depth": depth} for depth in record.pop("msa_depths", ())])
        return record

    @field_serializer("target")
    def _serialize_target(self, target: Target) -> dict[str, Any]:
        replaced = [asdict(residue) | {"name": residue.name} for residue in target.replaced_residues]
        return {key: value for key, value in vars(target).items() if key != "notes"} | {"replaced_residues": replaced}
