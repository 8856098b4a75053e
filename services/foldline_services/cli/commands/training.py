"""`foldline train`."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


class TrainingTarget(StrEnum):
    """What `foldline train` can make, in the order in which it runs."""

    features = "features"
    homologues = "homologues"
    geometry = "geometry"
    library = "library"
    second_geometry = "second-geometry"
    ramachandran = "ramachandran"
    background = "background"
    decoys = "decoys"
    accuracy = "accuracy"
    trrefine = "trrefine"
    corrector = "corrector"
    margins = "margins"
    fragments = "fragments"
    order_score = "order-score"
    disorder = "disorder"


@app.command("train", epilog="Example: foldline train --data ../shared/data/structures -o training")
def train_networks(
    data: Annotated[Path, Option(metavar="DIR", help="The structure corpus.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the cache, checkpoints and weights.")],
    targets: Annotated[
        list[TrainingTarget] | None,
        Argument(metavar="[TARGET]...", help="By default, all that have data, except second-geometry."),
    ] = None,
    labels: Annotated[Path | None, Option(metavar="DIR", help="Proteins with disorder labels.")] = None,
    alignments: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Further chains, with deep MSAs. Repeatable.")
    ] = None,
    predicted: Annotated[Path | None, Option(metavar="DIR", help="Predicted structures, with pLDDT.")] = None,
    dimers: Annotated[Path | None, Option(metavar="DIR", help="Dimers, for second-geometry.")] = None,
    database: Annotated[Path | None, Option(metavar="FASTA", help="To search for the chains' MSAs.")] = None,
    chains: Annotated[
        int | None, Option(min=1, metavar="N", help="Training chains to cache.  [default: as shipped]")
    ] = None,
    steps: Annotated[int | None, Option(min=1, metavar="N", help="Steps per phase.  [default: as shipped]")] = None,
    minutes: Annotated[
        float | None, Option(min=0.01, metavar="N", help="Schedule second-geometry by time, not steps.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N")] = 0,
) -> None:
    """Reproduce the weights: the tables and the networks. It resumes."""
    from foldline.training.library_run import LibraryRun
    from foldline.training.options import TrainingOptions
    from foldline.training.run import TrainingRun
    from foldline_services.cli.disorder_training import DisorderTraining
    from foldline_services.cli.progress import console, track_progress
    from foldline_services.runtime.settings import load_settings

    options = TrainingOptions(
        structure_directory=data,
        output_directory=output,
        predicted_directory=predicted,
        dimer_directory=dimers,
        alignment_directories=alignments or (),
        database=database,
        esm_directory=load_settings().esm,
        chain_count=chains,
        step_count=steps,
        minutes=minutes,
        seed=seed,
    )
    run, library_run = TrainingRun(options, track_progress), LibraryRun(options)
    actions = {
        "features": run.cache_features,
        "homologues": run.find_homologues,
        "geometry": run.train_geometry,
        "library": library_run.build_library,
        "second-geometry": library_run.train_second_geometry,
        "ramachandran": run.fit_ramachandran,
        "background": run.fit_background,
        "decoys": run.make_decoys,
        "accuracy": run.train_accuracy,
        "trrefine": run.train_trrefine,
        "corrector": run.train_corrector,
        "margins": run.fit_margins,
        "fragments": run.fit_fragments,
    }
    if labels:
        disorder = DisorderTraining(labels, run.corpus, output, chains, steps, seed, database)
        actions |= {"order-score": disorder.fit_order_score_weights, "disorder": disorder.train_disorder_networks}
    if unavailable := [target for target in targets or () if target not in actions]:
        raise typer.BadParameter(f"{unavailable[0]} needs --labels")
    output.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("foldline.training").setLevel(logging.INFO)
    for target, action in actions.items():
        if target in (targets or set(actions) - {"second-geometry"}):
            action()
    console.print(f"wrote {output}")
