"""Accuracy of the methods `energy` and `consensus` from sequences, and the time of `energy`.

OUTPUT_DIRECTORY keeps each protein's models and energies, so that an interrupted run resumes.
"""

from functools import cache
from pathlib import Path

import numpy as np
import psutil
import typer

from benchmarks.common import FOLDLINE, measure_process, use_temporary_home
from benchmarks.disorder import print_accuracy, write_fasta
from foldline.allatom.engine import DEFAULT_ENGINE, load_engine
from foldline.disorder.consensus import call_by_consensus
from foldline.disorder.order_score import call_by_energy, get_order_score_parameters
from foldline.folding.protocol import BackboneSampler
from foldline.geometry.predictor import GeometryPredictor
from foldline.nn.esm_files import locate_esm
from foldline.structure.backbone import CA
from foldline.training.corpus import read_corpus, select_held_out_chains
from foldline.training.disorder_sets import read_labelled_proteins


def time_command(shared: Path) -> None:
    (chain, *_) = select_held_out_chains(read_corpus(shared / "data/structures"), "test", range(100, 101))
    with use_temporary_home() as directory:
        fasta = write_fasta(directory / "in.fasta", [chain.sequence])
        process = psutil.Popen([FOLDLINE, "disorder", fasta, "--method", "energy", "-o", directory / "out"])
        seconds, memory = measure_process(process, lambda: process.poll() is not None)
    print(f"100 models of 100 residues, cold: {seconds:.0f} s, {memory:.1f} GB, status {process.returncode}")


def main(
    shared: Path,
    output_directory: Path,
    model_count: int = 15,
    scored_model_count: int = 5,
    nmr_stride: int = 1,
    timing: bool = True,
) -> None:
    load_predictor, engine = cache(lambda: GeometryPredictor(locate_esm())), load_engine(DEFAULT_ENGINE)
    parameters = get_order_score_parameters(engine.energy_function)
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, stride in (("paper16", 1), ("nmr_rmsf", nmr_stride)):
        proteins, results = read_labelled_proteins(shared / "data/disorder", name)[::stride], []
        for protein in proteins:
            if not (path := output_directory / f"{protein.id}-{model_count}-{scored_model_count}.npz").exists():
                sampler = BackboneSampler(
                    protein.sequence, load_predictor().predict_geometry(protein.sequence).geometry
                )
                models = np.array([sampler.fold_backbone(0, index).coordinates for index in range(model_count)])
                energies = [
                    engine.compute_residue_energies(protein.sequence, model, 0) for model in models[:scored_model_count]
                ]
                np.savez(path, traces=models[:, :, CA], energies=energies)
            results.append(dict(np.load(path)))
        methods = {
            f"energy of {scored_model_count}": [call_by_energy(result["energies"], parameters) for result in results],
            f"consensus of {model_count}": [call_by_consensus(result["traces"]) for result in results],
        }
        labels = np.concatenate([protein.labels for protein in proteins])
        for method, calls in methods.items():
            scores = np.concatenate([protein_calls.scores for protein_calls in calls])
            disordered = np.concatenate([protein_calls.disordered for protein_calls in calls])
            print_accuracy(f"{name} ({len(proteins)} proteins), {method}", labels, scores, disordered)
    if timing:
        time_command(shared)


if __name__ == "__main__":
    typer.run(main)
