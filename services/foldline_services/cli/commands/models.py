"""The commands that build and score models."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from foldline_services.cli import options as opt
from foldline_services.cli.terminal import format_table

app = typer.Typer()


@app.command("predict", epilog="Example: foldline predict examples/ubiquitin.fasta -o out")
def predict_models(
    targets: opt.Targets,
    output: opt.Output,
    preset: Annotated[
        Literal["fast", "standard", "paper"],
        Option(help="fast: one model. standard: trRefine, and five ranked models. paper: its counts, slowly."),
    ] = "standard",
    msas: opt.MsasOrDirectories = None,
    templates: opt.Templates = None,
    no_templates: opt.NoTemplates = False,
    databases: opt.Databases = None,
    msa_server: opt.MsaServer = None,
    restraints: opt.Restraints = None,
    residues: opt.Residues = None,
    chain: opt.Chain = None,
    reference: Annotated[
        Path | None,
        Option(metavar="FILE", help="Add RMSD and TM-score against this backbone, and use no template but --template."),
    ] = None,
    reference_chain: Annotated[str | None, Option(metavar="ID", help="Its chain, if it has several.")] = None,
    refinement: Annotated[
        Literal["standard", "experimental"] | None, Option(help="Refine model 1 by this protocol, as `paper` does.")
    ] = None,
    refinement_effort: Annotated[Literal["laptop", "paper"] | None, Option(help="[default: laptop]")] = None,
    disorder: Annotated[Literal["learned", "fast"], Option(help="The method behind disorder.tsv.")] = "learned",
    skip_invalid: opt.SkipInvalid = False,
    overwrite: opt.Overwrite = False,
    seed: opt.Seed = 0,
    engine: opt.Engine = "",
    workers: opt.Workers = None,
    server: opt.Server = None,
) -> None:
    """Predict all-atom models, into DIR/<target>/."""
    from foldline.pipeline.spec import create_spec, get_refinement_options
    from foldline_services.cli import running

    task = {"preset": preset, "disorder": disorder, "reference_chain": reference_chain}
    running.run_sequence_jobs(
        create_spec(
            "predict",
            task | {"refinement": get_refinement_options(refinement, refinement_effort)},
            seed=seed,
            engine=engine,
            no_templates=no_templates,
        ),
        running.read_targets(targets, residues, chain, skip_invalid),
        output,
        running.ExecutionOptions(server, workers, databases, msa_server),
        overwrite,
        msas=msas,
        templates=templates,
        restraints=restraints,
        reference=reference,
    )


@app.command(
    "search", epilog="Example: foldline search examples/ubiquitin.fasta -o out --database uniprot_sprot.fasta.gz"
)
def search_databases(
    targets: opt.Targets,
    output: opt.Output,
    databases: opt.Databases = None,
    msa_server: opt.MsaServer = None,
    msas: opt.MsasOrDirectories = None,
    templates: opt.Templates = None,
    no_templates: opt.NoTemplates = False,
    residues: opt.Residues = None,
    chain: opt.Chain = None,
    skip_invalid: opt.SkipInvalid = False,
    overwrite: opt.Overwrite = False,
    workers: opt.Workers = None,
    server: opt.Server = None,
) -> None:
    """Find homologues and templates, into DIR/<target>/msa.a3m and search.json."""
    from foldline.pipeline.spec import create_spec
    from foldline_services.cli import running

    base = create_spec("search", {}, no_templates=no_templates)
    target_set = running.read_targets(targets, residues, chain, skip_invalid)
    execution = running.ExecutionOptions(server, workers, databases, msa_server)
    running.run_sequence_jobs(base, target_set, output, execution, overwrite, msas=msas, templates=templates)


@app.command("geometry", epilog="Example: foldline geometry examples/ubiquitin.fasta -o out")
def predict_geometry(
    targets: opt.Targets,
    output: opt.Output,
    msas: opt.MsasOrDirectories = None,
    templates: opt.Templates = None,
    no_templates: opt.NoTemplates = False,
    databases: opt.Databases = None,
    msa_server: opt.MsaServer = None,
    restraints: opt.Restraints = None,
    residues: opt.Residues = None,
    chain: opt.Chain = None,
    skip_invalid: opt.SkipInvalid = False,
    overwrite: opt.Overwrite = False,
    workers: opt.Workers = None,
    server: opt.Server = None,
) -> None:
    """Predict distances and orientations, into DIR/<target>/restraints.npz."""
    from foldline.pipeline.spec import create_spec
    from foldline_services.cli import running

    base = create_spec("geometry", {}, no_templates=no_templates)
    target_set = running.read_targets(targets, residues, chain, skip_invalid)
    execution = running.ExecutionOptions(server, workers, databases, msa_server)
    files = {"msas": msas, "templates": templates, "restraints": restraints}
    running.run_sequence_jobs(base, target_set, output, execution, overwrite, **files)


@app.command(
    "fold", epilog="Example: foldline fold out/ubiquitin/restraints.npz examples/ubiquitin.fasta -o folded --models 3"
)
def fold_restraints(
    restraints: Annotated[Path, Argument(metavar="RESTRAINTS.npz", help="From Foldline, trRosetta(2) or RoseTTAFold.")],
    fasta: Annotated[Path, Argument(metavar="TARGET.fasta", help="Their sequence.")],
    output: opt.Output,
    models: Annotated[int, Option(min=1, max=1000, metavar="N", help="How many models to write.")] = 1,
    relax: Annotated[bool, Option(help="Add side chains and relax.")] = True,
    residues: opt.Residues = None,
    chain: opt.Chain = None,
    overwrite: opt.Overwrite = False,
    seed: opt.Seed = 0,
    engine: opt.Engine = "",
    workers: opt.Workers = None,
    server: opt.Server = None,
) -> None:
    """Build models from predicted geometry, into DIR/model_1.pdb and on, best first."""
    from foldline.pipeline.inputs import InputFiles
    from foldline.pipeline.planning import plan_fold_job
    from foldline_services.cli import running

    task, inputs = {"models": models, "skip_relax": not relax}, InputFiles()
    spec = plan_fold_job(
        running.read_targets([fasta], residues, chain), restraints, inputs, task, seed=seed, engine=engine
    )
    running.run_batch([(spec, output)], inputs, running.ExecutionOptions(server, workers), overwrite)


@app.command("accuracy", epilog="Example: foldline accuracy out/ubiquitin/model_*.pdb --msa out/ubiquitin/msa.a3m")
def score_models(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="PDB or mmCIF files, compressed or not.")],
    as_json: opt.AsJson = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write each estogram there: accuracy_1.npz and on.")
    ] = None,
    msas: opt.Msas = None,
    no_templates: opt.NoTemplates = False,
    databases: opt.Databases = None,
    msa_server: opt.MsaServer = None,
    chain: opt.Chain = None,
    coarse: Annotated[bool, Option("--coarse", help="Read the backbone alone, much faster.")] = False,
    workers: opt.Workers = None,
    server: opt.Server = None,
) -> None:
    """Estimate the CA-lDDT of anyone's models, from 0 to 1, without a native."""
    from foldline.pipeline.scoring import score_structures
    from foldline_services.cli import progress, running

    runner = running.ExecutionOptions(server, workers, databases, msa_server).create_runner()
    task = {"chain": chain, "coarse": coarse, "estograms": output is not None}
    with progress.ProgressDisplay() as display:
        scoring = score_structures(runner, display, models, msas or (), task, no_templates, output)
        scores = running.run_interruptibly(scoring)
    rows = ({"model": score.model, "lddt": score.lddt, "faults": "; ".join(score.faults)} for score in scores)
    print(json.dumps([score.to_dict() for score in scores], indent=2) if as_json else format_table(rows))


@app.command("refine", epilog="Example: foldline refine out/ubiquitin/model_1.pdb -o refined")
def refine_model(
    model: Annotated[Path, Argument(metavar="MODEL", help="A PDB or mmCIF file, compressed or not.")],
    output: opt.Output,
    protocol: Annotated[
        Literal["standard", "experimental"],
        Option(help="standard: an evolutionary loop. experimental: Monte Carlo first, and five models."),
    ] = "standard",
    effort: Annotated[
        Literal["laptop", "paper"], Option(help="paper: its counts, about a hundred times as many.")
    ] = "laptop",
    msas: opt.Msas = None,
    no_templates: opt.NoTemplates = False,
    databases: opt.Databases = None,
    msa_server: opt.MsaServer = None,
    chain: opt.Chain = None,
    overwrite: opt.Overwrite = False,
    seed: opt.Seed = 0,
    engine: opt.Engine = "",
    workers: opt.Workers = None,
    server: opt.Server = None,
) -> None:
    """Improve anyone's model, into DIR/model_1.pdb and on, in its own numbering."""
    from foldline.pipeline.inputs import InputFiles
    from foldline.pipeline.planning import plan_model_jobs
    from foldline_services.cli import running

    task, inputs = {"chain": chain, "options": {"protocol": protocol, "effort": effort}}, InputFiles()
    fields = {"seed": seed, "engine": engine, "no_templates": no_templates}
    ((spec, _),) = plan_model_jobs("refine", [model], msas or (), inputs, task, **fields)
    execution = running.ExecutionOptions(server, workers, databases, msa_server)
    running.run_batch([(spec, output)], inputs, execution, overwrite)


@app.command("compare", epilog="Example: foldline compare folded/model_*.pdb 1ubq.cif")
def compare_models(
    files: Annotated[list[Path], Argument(metavar="MODEL... NATIVE", help="PDB or mmCIF files, compressed or not.")],
    chain: opt.Chain = None,
    pair_by: Annotated[
        Literal["auto", "sequence", "position", "number"], Option(help="How to pair residues with the native's.")
    ] = "auto",
    as_json: opt.AsJson = False,
) -> None:
    """Score models against a native: GDT-TS, GDT-HA, TM-score, CA-lDDT and RMSD."""
    from foldline.errors import InputError
    from foldline.formats.comparison import compare_files

    if len(files) < 2:
        raise typer.BadParameter("give at least one model, and then the native")
    rows = compare_files(files[:-1], files[-1], chain, pair_by)
    errors = [f"{row['model']}: {row['error'].removeprefix(row['model'] + ': ')}" for row in rows if row["error"]]
    if len(rows) > 1 or not errors:
        print(json.dumps(rows, indent=2) if as_json else format_table(rows))
    if errors:
        raise InputError("\n".join([f"{len(errors)} of {len(rows)} models were rejected:"] * (len(rows) > 1) + errors))
