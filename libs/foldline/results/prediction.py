"""PredictionResult: the one source of result.json, the output directory, the report and the batch summary."""

import io
import json
import os
from collections.abc import Mapping
from copy import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from foldline.errors import InputError
from foldline.results.disorder import parse_disorder_table
from foldline.results.output_directory import OutputDirectory
from foldline.results.records import (
    RESULT_FORMAT,
    BackboneRecord,
    DisorderPrediction,
    FloatArray,
    JobRecord,
    MembraneRecord,
    ModelOrigin,
    ModelRecord,
    RefinementSummary,
    TemplateRegion,
)

if TYPE_CHECKING:
    from biotite.structure import AtomArray


class PredictedModel(ModelRecord):
    """One ranked model."""

    rank: int
    file: str = ""
    origin: ModelOrigin | None = None
    folding_energy: float | None = None
    all_atom_energy: float | None = None
    mean_plddt: float = 0
    plddt: FloatArray = Field(default_factory=lambda: np.empty(0), repr=False)  # (L,) from 0 to 100
    reference_rmsd: float | None = None  # in Å, if a reference was given
    reference_tm_score: float | None = None
    pdb: bytes = Field(default=b"", exclude=True, repr=False)  # the content of `file`

    @cached_property
    def structure(self) -> AtomArray:
        """The heavy atoms, with pLDDT as the B-factor."""
        from biotite.structure.io.pdb import PDBFile

        return PDBFile.read(io.StringIO(self.pdb.decode())).get_structure(model=1, extra_fields=["b_factor"])


class PredictionResult(JobRecord):
    """The models of a predict, fold or refine job, best first, with their provenance and files."""

    seed: int = 0
    settings: dict[str, Any] = Field(default_factory=dict)
    template_regions: tuple[TemplateRegion, ...] = ()
    restraint_layout: str = ""
    stage_seconds: dict[str, float] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    plddt_unit: str = ""
    report: str = ""
    models: tuple[PredictedModel, ...] = Field(min_length=1)
    backbones: tuple[BackboneRecord, ...] = ()
    chain: str = ""  # of a refine job: the chain of its models, and the label of each residue
    residues: tuple[str, ...] = ()
    refinement: RefinementSummary | None = None
    disorder: DisorderPrediction | None = None
    membrane: MembraneRecord | None = None
    files: dict[str, bytes] = Field(default_factory=dict, exclude=True)  # the output directory's, by name

    @classmethod
    def from_json(cls, content: bytes | str) -> PredictionResult:
        """Parse the result.json of any release. The result has no files, and its models no structures."""
        try:
            result = cls.model_validate(json.loads(content))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError("result.json is not a result that Foldline wrote") from error
        if result.format > RESULT_FORMAT:
            raise InputError(f"result.json has format {result.format}, which needs a later release of Foldline")
        return result

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> PredictionResult:
        """Build a result from the content of its files, by name."""
        result = cls.from_json(files["result.json"])
        if missing := [model.file for model in result.models if model.file not in files]:
            raise InputError(f"{missing[0]}, which result.json names, is missing")
        if result.disorder and "disorder.tsv" in files:
            arrays = parse_disorder_table(files["disorder.tsv"])[0]
            result = replace(result, disorder=replace(result.disorder, name=result.target.name, **arrays))
        models = tuple(replace(model, pdb=files[model.file]) for model in result.models)
        return replace(result, models=models, files=dict(files))

    def write_files(self, output_directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the files that the command writes. `overwrite` permits replacing another protein's result."""
        directory = OutputDirectory(Path(output_directory), self.settings.get("task"), self.target.sequence, overwrite)
        directory.write_files(self.files)

    def __repr__(self) -> str:
        return (
            f"<PredictionResult {self.target.name!r}: {len(self.models)} model(s) of {len(self.models[0].plddt)} "
            f"residues, best mean pLDDT {self.models[0].mean_plddt:.1f}>"
        )

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from foldline.results.notebook import render_notebook_view

        return render_notebook_view(str(self).strip("<>"), self.models[0].pdb, self.warnings)
