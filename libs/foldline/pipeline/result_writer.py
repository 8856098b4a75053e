"""Completing a PredictionResult from stored models, and storing its files."""

import io
from collections.abc import Iterator, Mapping
from copy import replace

import numpy as np

from foldline.core.artifacts import Artifact, ArtifactStore
from foldline.core.diagnostics import Notice
from foldline.core.sequence import replace_nonstandard_residues
from foldline.errors import InputError
from foldline.formats.comparison import compare_traces
from foldline.formats.confidence import UNIT, VERY_LOW, compute_mean_plddt, convert_to_plddt, get_confidence_band
from foldline.formats.templates import read_templates
from foldline.formats.traces import Trace
from foldline.pipeline import operations as ops
from foldline.pipeline.codecs import decode_estimate, decode_model
from foldline.pipeline.validation import read_chain
from foldline.refinement.start_validation import describe_chain_breaks
from foldline.report.maps import expected_errors, predicted_distances
from foldline.report.page import ReportSources, render_report
from foldline.report.tracks import msa_coverage
from foldline.results.disorder import parse_disorder_table
from foldline.results.model_files import format_predicted_model, format_refined_model
from foldline.results.prediction import PredictedModel, PredictionResult
from foldline.results.records import encode_json
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import Floats

_REPORT = "report.html"


def write_result(request: ops.WriteResultRequest, store: ArtifactStore) -> ops.FilesResponse:
    """Store the model files, result.json and, except for a refine job, the report. Models are decoded one at a time."""
    result, files = PredictionResult.from_json(request.draft_json), dict(request.files)
    target, models, backbones, notices = result.target, list[PredictedModel](), [], list[Notice]()
    start = read_chain(store, request.start, request.chain) if request.start else None
    reference = read_chain(store, request.reference, request.chain) if request.reference else None
    for model, stored in zip(result.models, request.models, strict=True):
        atoms = decode_model(store.read_artifact(stored.model), replace_nonstandard_residues(target.sequence))
        lddt = decode_estimate(store.read_artifact(stored.estimate)).lddt
        contents = format_refined_model(atoms, lddt, start) if start else format_predicted_model(atoms, lddt, target)
        files |= {f"model_{model.rank}.{suffix}": store.write_artifact(item) for suffix, item in contents.items()}
        backbones.append(extract_backbone(atoms, len(target.sequence)))
        model = replace(
            model, file=f"model_{model.rank}.pdb", mean_plddt=compute_mean_plddt(lddt), plddt=convert_to_plddt(lddt)
        )
        if reference:
            try:
                trace = Trace.from_backbone(target.sequence, backbones[-1], target.first_residue_number)
                scores = compare_traces(trace, reference).scores
                model = replace(
                    model, reference_rmsd=round(scores.rmsd, 2), reference_tm_score=round(scores.tm_score, 4)
                )
            except InputError as error:
                notices.append(Notice("input", f"The models could not be compared with the reference: {error}."))
        notices += _list_model_notices(model, start)
        models.append(model)

    notices = list(dict.fromkeys(notices))
    result = replace(result, models=tuple(models), notices=(*result.notices, *notices), plddt_unit=UNIT)
    if start:
        result = replace(result, chain=start.chain, residues=tuple(map(start.format_label, range(len(start.labels)))))
    else:
        result = replace(result, report=_REPORT)
        sources = _load_report_sources(request, result, files, backbones, store)
        files[_REPORT] = store.write_artifact(render_report(result.to_dict(), sources))
    files["result.json"] = store.write_artifact(encode_json(result.to_dict()))
    return ops.FilesResponse(files=files, notices=tuple(notices))


def _list_model_notices(model: PredictedModel, start: Trace | None) -> Iterator[Notice]:
    if model.rank == 1 and not start and get_confidence_band(model.mean_plddt) is VERY_LOW:
        message = f"Confidence is low (mean pLDDT {model.mean_plddt:.0f} of 100): the fold may well be wrong."
        yield Notice("low_confidence", message)
    for violation in model.violations:
        if not (
            violation.kind == "chain_break" and start and describe_chain_breaks(start)
        ):  # those have their own notices
            yield Notice("violation", f"In model {model.rank}, {violation.message}.")


def _load_report_sources(
    request: ops.WriteResultRequest,
    result: PredictionResult,
    files: Mapping[str, Artifact],
    backbones: list[Floats],
    store: ArtifactStore,
) -> ReportSources:
    """Reduce each large array as it is read, so that no two are in memory together."""
    length = len(result.target.sequence)
    estogram = decode_estimate(store.read_artifact(request.models[0].estimate)).estogram
    sources = ReportSources(
        pdbs=[store.read_artifact(files[model.file]) for model in result.models],
        backbones=backbones,
        expected_errors=None if estogram is None else expected_errors(estogram),
        templates=read_templates(store.read_artifact(request.templates), length) if request.templates else (),
    )
    del estogram
    if "restraints.npz" in files:
        with np.load(io.BytesIO(store.read_artifact(files["restraints.npz"])), allow_pickle=False) as arrays:
            sources = replace(sources, predicted_distances=predicted_distances(arrays["dist"]))
    if "disorder.tsv" in files:
        (arrays,) = parse_disorder_table(store.read_artifact(files["disorder.tsv"]))
        sources = replace(sources, disorder=arrays["scores"].tolist())
    if "msa.a3m" in files:
        sources = replace(sources, msa_coverage=msa_coverage(store.read_artifact(files["msa.a3m"]), length).tolist())
    return sources
