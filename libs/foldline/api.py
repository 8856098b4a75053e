"""The Python API. Each function runs in this process, and keeps its networks loaded for the next call.

A structure is a path or a biotite AtomArray. The keywords are the command's options; a file option takes one value or
a list. Bad input raises `foldline.errors.InputError` before any work, and a failed run raises `FoldlineError`.
"""

import io
import os
import re
import sys
import warnings
from collections import deque
from collections.abc import Coroutine, Iterable
from contextlib import aclosing
from copy import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from foldline.core.files import write_atomically
from foldline.core.sequence import parse_residue_range
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.targets import (
    InvalidRecord,
    TargetSet,
    iter_disorder_targets,
    parse_disorder_targets,
    parse_target_set,
    read_target_set,
)
from foldline.formats.text import prefix_errors
from foldline.pipeline import planning
from foldline.pipeline.batch import BatchObserver, stream_jobs
from foldline.pipeline.concurrency import run_blocking
from foldline.pipeline.inputs import InputFiles, StructureSource, StructureText, read_structure_text
from foldline.pipeline.local import LocalRunner
from foldline.pipeline.presets import Preset
from foldline.pipeline.progress import JobProgress
from foldline.pipeline.runner import FinishedJob
from foldline.pipeline.scoring import score_structures
from foldline.pipeline.settings import PipelineSettings
from foldline.pipeline.spec import (
    DisorderMethod,
    JobSpec,
    RefinementEffort,
    RefinementProtocol,
    create_spec,
    get_refinement_options,
)
from foldline.report.disorder_page import check_page_size
from foldline.results.disorder import parse_disorder_predictions, render_disorder_jobs
from foldline.results.output_directory import OutputDirectory, check_output_file
from foldline.results.prediction import PredictedModel, PredictionResult
from foldline.results.records import DisorderPrediction, ModelScore

if TYPE_CHECKING:
    from biotite.structure import AtomArray, AtomArrayStack

    from foldline.formats.pairing import PairingMethod
    from foldline.structure.compare import Comparison

type FilePath = str | os.PathLike[str]
type FilePaths = FilePath | Iterable[FilePath]
type Structure = FilePath | AtomArray | AtomArrayStack | PredictedModel
type Structures = Structure | Iterable[Structure]

# Dependencies import tqdm, which warns in a notebook without ipywidgets.
warnings.filterwarnings("ignore", message="IProgress not found")


class _ProgressLine(BatchObserver):
    """Shows the current stage on standard error: one line that is rewritten, or without a terminal a line each."""

    def __init__(self, is_enabled: bool) -> None:
        self._is_enabled, self._names, self._lines = is_enabled, dict[int, str](), deque[str]()
        self._is_interactive, self._width = sys.stderr.isatty() or "ipykernel" in sys.modules, 0

    def add_jobs(self, specs: dict[int, JobSpec]) -> None:
        self._names |= {key: spec.target.name for key, spec in specs.items()}

    def update_job(self, key: int, progress: JobProgress) -> None:
        if self._is_enabled:
            self._lines.append(f"{self._names[key]}: {progress.stage}")

    def _print_lines(self) -> None:
        # From the calling thread, so that a notebook shows them under the right cell.
        while self._lines:
            line = self._lines.popleft()
            print(
                f"\r{line:{self._width}}" if self._is_interactive else f"{line}\n", end="", file=sys.stderr, flush=True
            )
            self._width = max(self._width, len(line))

    def run_with_progress[Result](self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        try:
            return run_blocking(coroutine, self._print_lines)
        finally:
            if self._is_interactive and self._width:
                print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)


def _list_values(values: Any) -> list[Any]:
    is_single = isinstance(values, str | PredictedModel) or hasattr(values, "coord") or not isinstance(values, Iterable)
    return [] if values is None else [values] if is_single else list(values)


def _list_paths(paths: FilePaths | None) -> list[Path]:
    return [Path(path).expanduser() for path in _list_values(paths)]


def _list_structures(structures: Structures | None, name: str, split_stacks: bool = False) -> list[StructureSource]:
    """Convert structures to sources. One in memory is called `name`, with a number if there are several."""
    values, sources = _list_values(structures), list[StructureSource]()
    if split_stacks:
        values = [atoms for value in values for atoms in (value if hasattr(value, "stack_depth") else [value])]
    for number, value in enumerate(values, 1):
        label = f"{name}_{number}" if values[1:] else name
        if isinstance(value, str | os.PathLike):
            sources.append(Path(value).expanduser())
        elif isinstance(value, PredictedModel):
            sources.append(StructureText(value.file, value.pdb.decode()))
        elif hasattr(value, "coord") and value.array_length():
            from biotite.structure.io import pdbx

            file, text, atoms = pdbx.CIFFile(), io.StringIO(), value.copy()
            atoms.bonds = None
            pdbx.set_structure(file, atoms)
            file.write(text)
            sources.append(StructureText(label, text.getvalue()))
        else:
            raise InputError(f"{label}: expected a path or a biotite structure with atoms, got {type(value).__name__}")
    return sources


def _get_structure(structure: Structure, name: str) -> StructureSource:
    if len(sources := _list_structures(structure, name)) != 1:
        raise InputError(f"{name}: expected one structure, got {len(sources)}")
    return sources[0]


def _is_path(target: object) -> bool:
    """A string is a path if it names a file, or is one line with a slash or a suffix, which no sequence has."""
    if not isinstance(target, str):
        return isinstance(target, os.PathLike)
    return not re.search("[\n>]", target) and (os.path.exists(target) or bool(re.search(r"[/\\]|\.\w", target)))  # noqa: PTH110


def _create_runner(databases: FilePaths | None = None, **settings: Any) -> LocalRunner:
    paths = None if databases is None else _list_paths(databases)
    return LocalRunner(PipelineSettings.from_environment(databases=paths, **settings))


def _run_jobs(runner: LocalRunner, jobs: Iterable[tuple[JobSpec, InputFiles]], progress: bool) -> list[FinishedJob]:
    async def collect_jobs() -> list[FinishedJob]:
        async with aclosing(stream_jobs(runner, jobs, observer)) as finished_jobs:
            return [job async for job in finished_jobs]

    observer = _ProgressLine(progress)
    return observer.run_with_progress(collect_jobs())


def predict_structure(
    target: str | Structure,
    *,
    preset: Preset = "standard",
    seed: int = 0,
    name: str | None = None,
    residues: str | tuple[int, int] | None = None,
    chain: str | None = None,
    msas: FilePaths | None = None,
    templates: Structures | Literal[False] | None = None,
    no_templates: bool = False,
    restraints: FilePaths | None = None,
    reference: Structure | None = None,
    reference_chain: str | None = None,
    refinement: RefinementProtocol | None = None,
    refinement_effort: RefinementEffort | None = None,
    disorder: Literal["learned", "fast"] = "learned",
    databases: FilePaths | None = None,
    msa_server: str | None = None,
    engine: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> PredictionResult:
    """Predict all-atom models of one protein, best first.

    `target` is a sequence, FASTA text, a file with one sequence, an alignment or a structure. `residues`, such as
    "19-147", selects a range that keeps its numbering. `templates=False` is the same as `no_templates=True`.

    >>> result = foldline.predict_structure("NLYIQWLKDGGPSSGRPPPS", preset="fast", progress=False)
    >>> model = result.models[0]
    >>> model.plddt.shape, int((model.structure.atom_name == "CA").sum())
    ((20,), 20)
    >>> result.write_files("out/trp-cage")
    """
    residue_range = parse_residue_range("-".join(map(str, _list_values(residues)))) if residues else None
    if _is_path(target):
        target_set = read_target_set(_list_paths(target), residue_range=residue_range, chain=chain)  # type: ignore[arg-type]
    else:
        text = target if isinstance(target, str) else read_structure_text(_get_structure(target, "target"))
        target_set = parse_target_set(text, residue_range=residue_range, chain=chain)
    target_set.raise_if_invalid()
    if len(target_set.targets) > 1:
        raise InputError(f"target: expected one sequence, got {len(target_set.targets)}; predict each in turn")
    if name:
        target_set.targets[0] = replace(target_set.targets[0], name=name)
    task = {"preset": preset, "disorder": disorder, "reference_chain": reference_chain}
    task["refinement"] = get_refinement_options(refinement, refinement_effort)  # type: ignore[assignment]
    no_templates = no_templates or templates is False
    (spec,) = planning.plan_sequence_jobs(
        create_spec("predict", task, seed=seed, engine=engine, no_templates=no_templates),
        target_set,
        inputs := InputFiles(),
        on_warning=lambda message: None,
        msas=_list_paths(msas),
        templates=[] if isinstance(templates, bool) else _list_structures(templates, "template"),
        restraints=_list_paths(restraints),
        reference=None if reference is None else _get_structure(reference, "reference"),
    )
    (job,) = _run_jobs(_create_runner(databases, msa_server=msa_server, workers=workers), [(spec, inputs)], progress)
    return PredictionResult.from_files(job.files)


def score_models(
    models: Structures,
    *,
    msas: FilePaths | None = None,
    chain: str | None = None,
    coarse: bool = False,
    estograms: bool = False,
    no_templates: bool = False,
    databases: FilePaths | None = None,
    msa_server: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> list[ModelScore]:
    """Estimate the CA-lDDT, from 0 to 1, of any predictor's models. Return one score for each, in order.

    >>> (score,) = foldline.score_models("out/trp-cage/model_1.pdb", progress=False)
    >>> score.per_residue.shape, 0 < score.lddt < 1
    ((20,), True)
    """
    runner, observer = _create_runner(databases, msa_server=msa_server, workers=workers), _ProgressLine(progress)
    sources = _list_structures(models, "model", split_stacks=True)
    task = {"chain": chain, "coarse": coarse, "estograms": estograms}
    return observer.run_with_progress(
        score_structures(runner, observer, sources, _list_paths(msas), task, no_templates)
    )


def refine_model(
    model: Structure,
    *,
    protocol: RefinementProtocol = "standard",
    effort: RefinementEffort = "laptop",
    seed: int = 0,
    msas: FilePaths | None = None,
    chain: str | None = None,
    no_templates: bool = False,
    databases: FilePaths | None = None,
    msa_server: str | None = None,
    engine: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> PredictionResult:
    """Refine any predictor's model. The new models keep its numbering, chain and frame.

    >>> refined = foldline.refine_model("out/trp-cage/model_1.pdb", progress=False)
    >>> refined.models[0].plddt.shape
    (20,)
    """
    task, inputs = {"chain": chain, "options": {"protocol": protocol, "effort": effort}}, InputFiles()
    options = {"seed": seed, "engine": engine, "no_templates": no_templates}
    sources = [_get_structure(model, "model")]
    ((spec, _),) = planning.plan_model_jobs("refine", sources, _list_paths(msas), inputs, task, **options)
    (job,) = _run_jobs(_create_runner(databases, msa_server=msa_server, workers=workers), [(spec, inputs)], progress)
    return PredictionResult.from_files(job.files)


def predict_disorder(
    targets: str | FilePath | None = None,
    *,
    method: DisorderMethod | None = None,
    structures: Structures | None = None,
    chain: str | None = None,
    models: int | None = None,
    per_structure: bool = False,
    events: bool = False,
    html_path: FilePath | None = None,
    seed: int = 0,
    engine: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> list[DisorderPrediction]:
    """Predict which residues are disordered, from a sequence, a file of sequences, or `structures` of one sequence.

    Return a prediction per sequence, or with `per_structure` per model. `html_path` receives a page of plots.

    >>> (prediction,) = foldline.predict_disorder("SGSEQPSGKESPDTSQEGKPSNEDSTPQKS", method="fast", progress=False)
    >>> prediction.scores.shape, bool(prediction.disordered.all()), prediction.regions
    ((30,), True, ((1, 30),))
    """
    sources = _list_structures(structures, "structure")
    task = {"method": method or ("energy" if sources else "learned"), "chain": chain, "models": models}
    task |= {"per_structure": per_structure or events, "events": events}
    base = create_spec("disorder", task, seed=seed, engine=engine)
    validate, records = planning.get_disorder_validator(base.task, bool(sources)), list[Target | InvalidRecord]()
    if _is_path(targets):
        records += iter_disorder_targets(_list_paths(targets), validate, chain=chain)
    elif isinstance(targets, str):
        records += parse_disorder_targets(targets, validate=validate)
    elif targets is not None or not sources:
        raise InputError("targets: expected a sequence or a path; give structures as `structures`")
    TargetSet(invalid_records=[record for record in records if isinstance(record, InvalidRecord)]).raise_if_invalid()
    if sources:
        jobs = [(planning.plan_ensemble_job(base, sources, records, inputs := InputFiles()), inputs)]
    else:
        jobs = list(planning.plan_disorder_jobs(base, [record for record in records if isinstance(record, Target)]))
    for path in _list_paths(html_path):
        check_page_size(len(records))
        input_paths = [Path(record.source_file) for record in records]
        check_output_file(path, [*input_paths, *(source for source in sources if isinstance(source, Path))])
    job_files = [job.files for job in _run_jobs(_create_runner(workers=workers), jobs, progress)]
    for path in _list_paths(html_path):
        write_atomically(path, render_disorder_jobs(job_files))
    return [prediction for files in job_files for prediction in parse_disorder_predictions(files)]


def compare_structures(
    model: Structure, native: Structure, *, chain: str | None = None, pair_by: PairingMethod = "auto"
) -> Comparison:
    """Score a model against a native structure: GDT-TS and GDT-HA from 0 to 100, TM-score, CA-lDDT, and RMSD in Å.

    >>> scores = foldline.compare_structures("out/trp-cage/model_1.cif", "out/trp-cage/model_1.pdb")
    >>> scores.gdt_ts, round(scores.rmsd, 2)
    (100.0, 0.0)
    """
    from foldline.formats.comparison import compare_traces
    from foldline.formats.traces import parse_trace

    traces = []
    for source in (_get_structure(model, "model"), _get_structure(native, "native")):
        with prefix_errors(source):
            traces.append(parse_trace(read_structure_text(source), chain))
    return compare_traces(traces[0], traces[1], pair_by).scores


def load_result(output_directory: FilePath) -> PredictionResult:
    """Read the output directory of one target, as any release of `predict`, `fold` or `refine` wrote it.

    >>> foldline.load_result("out/trp-cage").target.sequence
    'NLYIQWLKDGGPSSGRPPPS'
    """
    (directory,) = _list_paths(output_directory)
    if not (directory / "result.json").is_file():
        raise InputError(f"{directory} has no result.json; give one target's directory, such as out/ubiquitin")
    # A copy of the directory may lack the hidden manifest, so the usual names count too.
    patterns = ("model_*", "result.json", "report.html", "restraints.npz", "msa.a3m", "disorder.tsv")
    names = OutputDirectory(directory).list_files() or [path.name for item in patterns for path in directory.glob(item)]
    with prefix_errors(directory):
        return PredictionResult.from_files({name: (directory / name).read_bytes() for name in {*names, "result.json"}})
