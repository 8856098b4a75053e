"""Folding other predictors' restraints: accuracy through `foldline fold`, and the kernel's speed beside tmol's."""

import time
from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.common import run_foldline, score_model, use_temporary_home
from benchmarks.tmol_reference import TmolMinimizer
from foldline.folding.protocol import BackboneSampler, FoldedBackbone, compile_kernel
from foldline.formats.fasta import read_targets
from foldline.formats.restraints import read_restraints
from foldline.formats.traces import read_trace
from foldline.structure.backbone import CA
from foldline.structure.compare import compare_coordinates


def measure_accuracy(restraints: Path) -> None:
    for name in ("T1078", "T1008", "1guuA"):
        inputs = restraints / name
        for option in ("--no-relax", "--relax"):
            with use_temporary_home() as scratch:
                start = time.monotonic()
                run_foldline(
                    "fold", inputs / "prediction.npz", inputs / "sequence.fasta", "-o", scratch / "out", option
                )
                seconds = time.monotonic() - start
                gdt_ts = score_model(scratch / "out/model_1.pdb", inputs / "native.pdb.gz").gdt_ts
            print(f"{name} {option}: GDT-TS {gdt_ts:.1f}, in {seconds:.1f} s", flush=True)


def measure_speed(inputs: Path, starts: int) -> None:
    torch.set_num_threads(1)
    sequence, native = read_targets(inputs / "sequence.fasta")[0].sequence, read_trace(inputs / "native.pdb.gz")
    with (inputs / "prediction.npz").open("rb") as file:
        geometry = read_restraints(file, len(sequence)).geometry
    rows = [number - 1 for number, _ in native.labels]

    def print_scores(label: str, models: list[FoldedBackbone], seconds: float) -> None:
        scores = [compare_coordinates(model.coordinates[rows, CA], native.coordinates).gdt_ts for model in models]
        best = scores[np.argmin([model.energy for model in models])]
        print(
            f"{label}: {seconds / starts:.3f} CPU s a backbone over {starts}; "
            f"GDT-TS {best:.1f} at the best energy, {np.mean(scores):.1f} on average",
            flush=True,
        )

    compile_kernel()
    start = time.process_time()
    sampler = BackboneSampler(sequence, geometry)
    models = [sampler.fold_backbone(0, number) for number in range(starts)]
    kernel_seconds = time.process_time() - start
    print_scores("Foldline", models, kernel_seconds)
    minimizer = TmolMinimizer(sequence)
    models = [sampler.fold_backbone(0, number, minimizer) for number in range(starts)]
    print_scores("tmol's minimiser", models, minimizer.seconds)
    print(f"ratio: {minimizer.seconds / kernel_seconds:.1f}")


def main(shared: Path, starts: int = 45) -> None:
    measure_accuracy(shared / "data/casp/restraints")
    measure_speed(shared / "data/casp/restraints/T1078", starts)


if __name__ == "__main__":
    typer.run(main)
