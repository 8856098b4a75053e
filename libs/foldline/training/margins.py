"""Fitting, on validation chains, the predicted gain at which a refined model replaces its start."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from foldline.core.files import create_temporary_directory, write_atomically
from foldline.core.geometry import Geometry
from foldline.core.sequence import replace_nonstandard_residues
from foldline.formats.restraints import write_restraints
from foldline.pipeline.cache import LocalCache
from foldline.pipeline.concurrency import run_blocking
from foldline.pipeline.local import LocalExecutor
from foldline.pipeline.operations import RefinementInput
from foldline.pipeline.refinement import evolve_population
from foldline.pipeline.settings import PipelineSettings
from foldline.pipeline.stages.folding import FoldingStage
from foldline.pipeline.stages.refinement import RefinementStage
from foldline.refinement.plans import PEER_COUNT
from foldline.refinement.refiner import RefinementNetworks, RefinementResult
from foldline.structure.backbone import CA, Floats
from foldline.structure.compare import compare_coordinates
from foldline.training.corpus import CorpusChain
from foldline.training.decoys import Decoys

_MARGIN_GRID = np.arange(0, 0.1, 0.0025)


def run_refinement(
    networks: RefinementNetworks, sequence: str, start: Floats, geometry: Geometry, peers: Sequence[Floats], own: bool
) -> RefinementResult:
    """Run the pipeline's standard refinement loop with these networks, on (L, 4, 3) backbones in Å."""
    with create_temporary_directory() as directory:
        settings, cache, sequence = (
            PipelineSettings.from_environment(),
            LocalCache(Path(directory)),
            replace_nonstandard_residues(sequence),
        )
        stage = RefinementStage(settings, cache.store)
        stage.networks = networks
        shared = RefinementInput(
            sequence=sequence,
            restraints=cache.store.write_artifact(write_restraints(geometry)),
            start=stage.write_backbone(start, sequence),
            peers=tuple(stage.write_backbone(peer, sequence) for peer in peers),
            own=own,
        )
        executor = LocalExecutor({"refinement": stage, "folding": FoldingStage(settings, cache.store)}, cache)
        population = run_blocking(evolve_population(executor, shared))
        return stage.get_refiner(shared).build_result([stage.read_backbone(model, sequence) for model in population])


def run_trial(
    networks: RefinementNetworks, chain: CorpusChain, decoys: Decoys, number: int
) -> list[tuple[str, float, float]]:
    """Refine one chain. Return each eligible average's kind, predicted gain in lDDT and true gain in GDT-HA.

    `number` selects one of five kinds of start.
    """
    with_esm, without_esm = decoys.rounds
    own, start, baseline = (
        (True, with_esm.backbones[0], with_esm),
        (False, without_esm.backbones[0], with_esm),
        (False, with_esm.backbones[0], without_esm),
        (False, decoys.others["steered"], with_esm),
        (False, chain.backbone, with_esm),
    )[number % 5]
    peers = list(baseline.backbones[:PEER_COUNT])
    result = run_refinement(networks, chain.sequence, start, baseline.predictions[-1], peers, own)
    averages = {"careful": result.corrected_start} | (
        {"bold": result.ensemble_average} if result.peer_exceeds_start else {}
    )

    def compute_gdt_ha(backbone: Floats) -> float:
        return compare_coordinates(backbone[:, CA], chain.backbone[:, CA]).gdt_ha

    return [
        (name, average.lddt - result.start_lddt, compute_gdt_ha(average.backbone) - compute_gdt_ha(start))
        for name, average in averages.items()
    ]


def fit_margins(outcomes: Iterable[tuple[str, float, float]], path: Path) -> None:
    """Write, for each kind of average, the median of the margins that maximise the total true gain."""
    margins, outcomes = {}, list(outcomes)
    for kind in ("careful", "bold"):
        predicted, gains = np.reshape([row[1:] for row in outcomes if row[0] == kind], (-1, 2)).T
        totals = (predicted > _MARGIN_GRID[:, None]) @ gains
        margins[kind] = round(float(np.median(_MARGIN_GRID[totals == totals.max()])), 4)
    write_atomically(path, json.dumps(margins).encode() + b"\n")
