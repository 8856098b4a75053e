"""From a user's files and options to job specs. Every file is checked here, so that an error can name its path."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from functools import partial
from pathlib import Path
from typing import Any

from foldline.core.sequence import batch_by_residue_count, check_ab_initio_sequence, check_disorder_sequence
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.alignment_matching import resolve_model_sequence
from foldline.formats.ensembles import check_same_sequence, parse_ensemble, read_structures
from foldline.formats.targets import InvalidRecord, TargetSet
from foldline.formats.text import prefix_errors
from foldline.formats.traces import Trace, parse_trace
from foldline.pipeline.inputs import (
    AlignmentSource,
    InputFiles,
    StructureSource,
    add_restraints,
    add_template,
    match_alignments,
    match_restraints,
    read_structure_text,
    select_artifacts,
)
from foldline.pipeline.spec import (
    DEFAULT_DISORDER_MODEL_COUNT,
    DISORDER_BATCH_RESIDUES,
    MAX_FILES,
    MAX_MODELS,
    DisorderTask,
    JobSpec,
    StructureFile,
    create_spec,
    format_label,
)
from foldline.pipeline.validation import check_disorder_options
from foldline.refinement.start_validation import check_start


def plan_sequence_jobs(
    base: JobSpec,
    target_set: TargetSet,
    inputs: InputFiles,
    on_warning: Callable[[str], object],
    *,
    msas: Sequence[Path] = (),
    templates: Sequence[StructureSource] = (),
    restraints: Sequence[Path] = (),
    reference: StructureSource | None = None,
) -> list[JobSpec]:
    """Return a copy of the predict, geometry or search spec `base` for each target, with the files that match it."""
    targets = target_set.targets
    if base.no_templates and templates:
        raise InputError("a template cannot be combined with the option to use no templates")
    if not targets:
        return []
    inputs.paths |= {path.resolve() for path in target_set.source_paths}
    msas_by_name = match_alignments(msas, targets, inputs, on_warning)
    restraints_by_name = match_restraints(restraints, targets, inputs)
    base = base.replace_task(
        templates=tuple(add_template(source, inputs) for source in dict.fromkeys(templates)),
        # In a batch each template is meant for some of the targets.
        skip_unrelated_templates=bool(templates) and len({target.sequence for target in targets}) > 1,
    )
    if reference:
        base = base.replace_task(reference=_add_chain(reference, base.task.reference_chain, inputs)[0])

    def read_own_alignment(target: Target) -> bytes:
        match = target_set.load_alignment(target)
        return match.alignment.to_a3m().encode() if match else b""

    specs = []
    for target in targets:
        files = {"msas": msas_by_name[target.name], "restraints": restraints_by_name[target.name]}
        if not files["msas"] and (content := read_own_alignment(target)):
            files["msas"] = [inputs.add_content(Path(target.source_file), content, partial(read_own_alignment, target))]
        if max(len(base.task.templates), *map(len, files.values())) > MAX_FILES:
            raise InputError(f"a target may have {MAX_FILES} files each of MSAs, templates and restraints")
        spec = base.replace_task(**{field: tuple(artifacts) for field, artifacts in files.items() if artifacts})
        specs.append(replace(spec, target=_make_encodable(target)))
    return specs


def _make_encodable(target: Target) -> Target:
    """A path may hold bytes that are not text, which neither JSON nor a protobuf message can carry."""
    return replace(target, source_file=target.source_file.encode(errors="replace").decode())


def plan_fold_job(
    target_set: TargetSet, restraints: Path, inputs: InputFiles, task: dict[str, Any], **fields: Any
) -> JobSpec:
    """Return the spec that folds the one target of `target_set` from a restraint file."""
    target, *others = target_set.targets
    if others:
        raise InputError(f"{target.source_file}: holds {1 + len(others)} sequences, and restraints are for one")
    inputs.paths |= {path.resolve() for path in target_set.source_paths}
    task = task | {"restraints": add_restraints(restraints, target.sequence, inputs)}
    return create_spec("fold", task, target=_make_encodable(target), **fields)


def _add_chain(source: StructureSource, chain: str | None, inputs: InputFiles) -> tuple[StructureFile, Trace]:
    with prefix_errors(source):
        trace = parse_trace(text := read_structure_text(source), chain or None)
    return inputs.add_structure(source, text), trace


def plan_model_jobs(
    task_name: str,
    models: Sequence[StructureSource],
    msas: Sequence[Path],
    inputs: InputFiles,
    task: dict[str, Any],
    **fields: Any,
) -> list[tuple[JobSpec, list[int]]]:
    """Return an accuracy or refine spec for each sequence among `models`, with the indices of its models."""
    if not 0 < len(models) <= MAX_MODELS or len(msas) > MAX_FILES:
        raise InputError(f"expected 1 to {MAX_MODELS:,} models and up to {MAX_FILES} MSAs at a time")
    alignments, files = [AlignmentSource(path, inputs) for path in msas], []
    indices_by_sequence = defaultdict(list)
    for index, source in enumerate(models):
        file, trace = _add_chain(source, task.get("chain"), inputs)
        files.append(file)
        with prefix_errors(source):
            if task_name == "refine":
                check_start(trace)
            indices_by_sequence[resolve_model_sequence(trace, [item.file for item in alignments])].append(index)
    jobs = []
    for sequence, indices in indices_by_sequence.items():
        matches = [match for alignment in alignments if (match := alignment.match_sequence(sequence))]
        own_files = {"model": files[0]} if task_name == "refine" else {"models": [files[index] for index in indices]}
        target = _make_encodable(Target(files[indices[0]].name, sequence, source_file=str(models[indices[0]])))
        spec = create_spec(task_name, task | own_files | {"msas": select_artifacts(matches)}, target=target, **fields)
        jobs.append((spec, indices))
    return jobs


def get_disorder_validator(task: DisorderTask, has_structures: bool) -> Callable[[str], None]:
    """Return the check that a sequence must pass for this disorder task."""
    return (
        check_disorder_sequence
        if has_structures or task.method in DISORDER_BATCH_RESIDUES
        else check_ab_initio_sequence
    )


def plan_disorder_jobs(base: JobSpec, targets: Iterable[Target]) -> Iterator[tuple[JobSpec, InputFiles]]:
    """Yield the disorder jobs for any number of sequences: batches, or one job each if models are built."""
    task = base.task
    if task.per_structure or task.events:
        raise InputError("per_structure and events need structures")
    if task.method not in DISORDER_BATCH_RESIDUES:
        check_disorder_options(task, task.models or DEFAULT_DISORDER_MODEL_COUNT)
        for target in targets:
            yield replace(base, target=Target(format_label(target.name), target.sequence)), InputFiles()
        return
    check_disorder_options(task, task.models)
    for batch in batch_by_residue_count(
        targets, DISORDER_BATCH_RESIDUES[task.method], lambda target: len(target.sequence)
    ):
        name, inputs = batch[0].name if len(batch) == 1 else f"{batch[0].name} to {batch[-1].name}", InputFiles()
        fasta = inputs.add_content(name, "".join(f">{item.name}\n{item.sequence}\n" for item in batch).encode())
        yield replace(base.replace_task(fasta=fasta), target=Target(format_label(name), "")), inputs


def plan_ensemble_job(
    base: JobSpec, structures: Sequence[StructureSource], records: Sequence[Target | InvalidRecord], inputs: InputFiles
) -> JobSpec:
    """Return the disorder job for structures, or lists of them. `records` may hold their one sequence."""
    task, texts = base.task, list[tuple[StructureSource, str]]()
    if task.models:
        raise InputError("the models option builds models, and structures gives them; choose one")
    for source in structures:
        texts += read_structures([source]) if isinstance(source, Path) else [(source, source.text)]
    ensemble = parse_ensemble(((str(source), text) for source, text in texts), task.chain or None, MAX_MODELS)
    check_disorder_options(task, len(ensemble.names))
    name = texts[0][0].name.split(".")[0]
    for record in records[:1]:
        if isinstance(record, InvalidRecord):
            raise InputError(str(record))
        with prefix_errors(record.source_file or record.name):
            if records[1:]:
                raise InputError("holds several sequences, and structures are of one")
            check_same_sequence(record.sequence, ensemble.sequence, ensemble.names[0])
        name = record.name
    files = tuple(replace(inputs.add_structure(source, text), name=format_label(str(source))) for source, text in texts)
    return replace(base.replace_task(structures=files), target=Target(format_label(name), ""))
