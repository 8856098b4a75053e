"""The validation of a job before it starts, which is the same for every interface. Errors name the spec's field."""

import io
from collections.abc import Iterable, Sequence
from copy import replace

from foldline.allatom.engine import check_engine
from foldline.core.artifacts import Artifact, ArtifactStore
from foldline.core.sequence import (
    check_ab_initio_sequence,
    check_disorder_sequence,
    check_sequence,
    standardize_sequence,
)
from foldline.core.target import Target
from foldline.disorder.order_score import check_frame_count
from foldline.errors import InputError
from foldline.formats.alignment_matching import AlignmentMatch, require_alignment_match, resolve_model_sequence
from foldline.formats.alignments import parse_alignment_file
from foldline.formats.ensembles import Ensemble, check_same_sequence, parse_ensemble
from foldline.formats.placement import map_to_sequence
from foldline.formats.restraints import read_restraints
from foldline.formats.targets import parse_disorder_targets, parse_target_set
from foldline.formats.text import decode_text, prefix_errors
from foldline.formats.traces import Trace, parse_template_chains, parse_trace
from foldline.pipeline.operations import PredictDisorderRequest
from foldline.pipeline.spec import (
    DEFAULT_DISORDER_MODEL_COUNT,
    DISORDER_BATCH_RESIDUES,
    MAX_MODELS,
    MAX_NAME_LENGTH,
    DisorderTask,
    JobSpec,
    SearchTask,
    StructureFile,
)
from foldline.refinement.start_validation import check_start


def read_chain(store: ArtifactStore, file: StructureFile, chain: str) -> Trace:
    """Read one chain of a stored structure file. `chain` may be empty if the file has only one."""
    return parse_trace(decode_text(store.read_artifact(file.content)), chain or None)


def read_ensemble(store: ArtifactStore, files: Sequence[StructureFile], chain: str) -> Ensemble:
    """Read one chain of every model of stored structure files."""
    texts = ((file.name, decode_text(store.read_artifact(file.content))) for file in files)
    return parse_ensemble(texts, chain or None, MAX_MODELS)


def read_alignment_match(store: ArtifactStore, msa: Artifact, sequence: str) -> AlignmentMatch:
    """Read a stored alignment file, and adapt it to `sequence` if that is a mutant or truncation of its query."""
    return require_alignment_match(parse_alignment_file(decode_text(store.read_artifact(msa))), sequence)


def check_database_names(names: Iterable[str], offered_names: Sequence[str]) -> None:
    """Raise InputError unless a server offers every one of the named databases."""
    if unknown := [name for name in names if name not in offered_names]:
        offered = ", ".join(dict.fromkeys(offered_names)) or "none"
        raise InputError(f"databases: this server has no database named {unknown[0]!r}; it has {offered}")


def complete_spec(spec: JobSpec, store: ArtifactStore, default_engine: str) -> JobSpec:
    """Check a spec and its files. Return it with every default filled in, so that a stored job keeps its meaning."""
    if len(spec.target.name) > MAX_NAME_LENGTH:
        raise InputError(f"target.name: longer than {MAX_NAME_LENGTH} characters")
    spec = _assign_file_names(replace(spec, engine=spec.engine or default_engine))
    spec = replace(spec, target=replace(spec.target, name=spec.target.name or "target"))
    if spec.disorder:
        spec = _complete_disorder(spec, spec.disorder, store)
    elif spec.accuracy or spec.refine:
        spec = replace(spec, target=replace(spec.target, sequence=_resolve_sequence(spec, store)))
    else:
        spec = replace(spec, target=_standardize_target(spec.target))
    check_engine(spec.engine)
    _check_evidence(spec, store)
    return spec.replace_task(refinement=spec.predict.effective_refinement) if spec.predict else spec


def _assign_file_names(spec: JobSpec) -> JobSpec:
    def assign_name(file: StructureFile, default_name: str) -> StructureFile:
        return replace(file, name=file.name or default_name)

    if spec.refine:
        return spec.replace_task(model=assign_name(spec.refine.model, "model"))
    if spec.fold:
        return spec
    field, name = "templates", "template"
    if spec.accuracy or spec.disorder:
        field, name = ("models", "model") if spec.accuracy else ("structures", "structure_{}")
    files = enumerate(getattr(spec.task, field), 1)
    return spec.replace_task(**{field: tuple(assign_name(file, name.format(number)) for number, file in files)})


def _standardize_target(target: Target) -> Target:
    """Clean the sequence as the FASTA reader does, and record the residues that are replaced."""
    with prefix_errors("target.sequence"):
        parsed = parse_target_set(f">target\n{target.sequence}")
        if parsed.invalid_records or parsed.targets[1:]:
            raise InputError(parsed.invalid_records[0].message if parsed.invalid_records else "holds several sequences")
    (cleaned,) = parsed.targets
    offset = target.first_residue_number - 1
    if offset + len(cleaned.sequence) > 99_999:
        raise InputError(f"target.first_residue_number: residue numbers must not exceed 99,999, got {offset + 1}")
    for residue in target.replaced_residues:
        index = residue.residue_number - target.first_residue_number
        if index not in range(len(cleaned.sequence)) or cleaned.sequence[index] != residue.replacement:
            raise InputError(f"target.replaced_residues: residue {residue.residue_number} does not match the sequence")
        if len(residue.original) != 1 or residue.original not in "XBZJUO":
            raise InputError(f"target.replaced_residues: expected X, B, Z, J, U or O, got {residue.original[:10]!r}")
    new = (replace(item, residue_number=item.residue_number + offset) for item in cleaned.replaced_residues)
    return replace(target, sequence=cleaned.sequence, replaced_residues=(*target.replaced_residues, *new))


def _resolve_sequence(spec: JobSpec, store: ArtifactStore) -> str:
    """Return the sequence on which a job's models lie: the given one, or else the first model's or its MSA's."""
    sequence, task, alignments = standardize_sequence(spec.target.sequence), spec.task, []
    if sequence:
        with prefix_errors("target.sequence"):
            check_sequence(sequence, unknown=True)
    for index, msa in enumerate(() if sequence else task.msas):
        with prefix_errors(f"{spec.task_name}.msas[{index}]"):
            alignments.append(parse_alignment_file(decode_text(store.read_artifact(msa))))
    for index, file in enumerate([task.model] if spec.refine else task.models):
        with prefix_errors("refine.model" if spec.refine else f"accuracy.models[{index}]"):
            trace = read_chain(store, file, task.chain)
            if spec.refine:
                _check_refinable(trace)
            sequence = sequence or resolve_model_sequence(trace, alignments)
            map_to_sequence(trace, sequence)
    return sequence


def _check_refinable(trace: Trace) -> None:
    # These need biotite, which a client may lack, so only the side that runs the job imports them.
    from foldline.formats.models import check_pdb_labels
    from foldline.results.model_files import label_atoms
    from foldline.structure.atoms import make_residue_atoms

    check_start(trace)
    check_pdb_labels(label_atoms(make_residue_atoms(trace.sequence, range(len(trace.labels)), trace.atoms), trace))


def _check_evidence(spec: JobSpec, store: ArtifactStore) -> None:
    name, task, sequence = spec.task_name, spec.task, spec.target.sequence
    if spec.no_templates and isinstance(task, SearchTask) and task.templates:
        raise InputError(f"no_templates: cannot be combined with {name}.templates")
    for index, msa in enumerate(getattr(task, "msas", ())):
        with prefix_errors(f"{name}.msas[{index}]"):
            read_alignment_match(store, msa, sequence)
    for index, file in enumerate(getattr(task, "templates", ())):
        with prefix_errors(f"{name}.templates[{index}]"):
            parse_template_chains(decode_text(store.read_artifact(file.content)))
    for index, restraints in enumerate([task.restraints] if spec.fold else getattr(task, "restraints", ())):
        with prefix_errors("fold.restraints" if spec.fold else f"{name}.restraints[{index}]"):
            read_restraints(io.BytesIO(store.read_artifact(restraints)), len(sequence))
    if spec.predict and spec.predict.reference:
        with prefix_errors("predict.reference"):
            read_chain(store, spec.predict.reference, spec.predict.reference_chain)


def check_disorder_options(options: DisorderTask | PredictDisorderRequest, model_count: int) -> None:
    """Raise InputError unless the method, format and flags suit each other and this number of models."""
    if options.method != "energy":
        if options.per_structure or options.events:
            raise InputError("per_structure and events need the method energy")
        if options.format == "rosetta":
            raise InputError("the format rosetta needs the method energy")
    if options.method in DISORDER_BATCH_RESIDUES and model_count:
        raise InputError("models and structures are for the methods energy and consensus")
    if options.method not in DISORDER_BATCH_RESIDUES and model_count < (minimum := 1 + (options.method != "energy")):
        raise InputError(f"models: method {options.method!r} requires at least {minimum}, got {model_count}")
    if model_count > MAX_MODELS:
        raise InputError(f"{model_count:,} models is past the limit of {MAX_MODELS:,}")
    if options.events:
        check_frame_count(model_count)
        if not options.per_structure:
            raise InputError("events: needs per_structure")


def read_disorder_targets(store: ArtifactStore, method: str, target: Target, fasta: Artifact | None) -> list[Target]:
    """Return the checked targets of a disorder job: `target`, or else the records of `fasta`."""
    if fasta is None:
        with prefix_errors("target.sequence"):
            check_disorder_sequence(target.sequence)
        return [target]
    with prefix_errors("fasta"):
        if method not in DISORDER_BATCH_RESIDUES or target.sequence:
            raise InputError("it is for the methods learned and fast, in place of the target's sequence")
        targets, residue_count, limit = [], 0, DISORDER_BATCH_RESIDUES[method]
        for record in parse_disorder_targets(decode_text(store.read_artifact(fasta)), target.name):
            if not isinstance(record, Target):
                raise InputError(str(record))
            targets.append(record)
            if (residue_count := residue_count + len(record.sequence)) > limit:
                raise InputError(f"past the limit of {limit:,} residues a job; send it in parts")
    return targets


def _complete_disorder(spec: JobSpec, task: DisorderTask, store: ArtifactStore) -> JobSpec:
    method, target = task.effective_method, spec.target
    task = replace(task, method=method, per_structure=task.per_structure or task.events)
    if task.structures:
        if task.models:
            raise InputError("disorder.models: cannot be combined with disorder.structures")
        ensemble = read_ensemble(store, task.structures, task.chain)
        target = replace(target, sequence=target.sequence or ensemble.sequence)
        with prefix_errors("target.sequence"):
            check_same_sequence(target.sequence, ensemble.sequence, ensemble.names[0])
    elif method not in DISORDER_BATCH_RESIDUES:
        task = replace(task, models=task.models or DEFAULT_DISORDER_MODEL_COUNT)
        with prefix_errors("target.sequence"):
            check_ab_initio_sequence(target.sequence)
    check_disorder_options(task, len(ensemble.names) if task.structures else task.models)
    read_disorder_targets(store, method, target, task.fasta)
    return replace(spec, target=target, disorder=task)
