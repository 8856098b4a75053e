"""`foldline accuracy` on other groups' CASP models, beside Rosetta's energy; and the two networks' speed."""

import json
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer
from biotite.structure import BondList, index_distance
from biotite.structure.io.pdb import PDBFile
from xopen import xopen

from benchmarks.common import FOLDLINE, start_server
from benchmarks.targets import read_table
from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.features import CandidateModel
from foldline.allatom.tmol_poses import CPU
from foldline.formats.fasta import read_targets
from foldline.formats.restraints import read_restraints
from foldline.formats.traces import read_trace
from foldline.weights import ACCURACY, ACCURACY_COARSE

# isort: split
from tmol.io import build_context_from_atom_array, pose_stack_from_atom_array
from tmol.score import beta2016_score_function


def print_correlations(name: str, scores: dict[str, list[float]], truths: dict[str, list[float]]) -> None:
    within = [np.corrcoef(scores[target], truths[target])[0, 1] for target in truths]
    loss = [max(truths[target]) - truths[target][np.argmax(scores[target])] for target in truths]
    predicted, true = (np.concatenate([values[target] for target in truths]) for values in (scores, truths))
    print(
        f"{name}: Pearson pooled {np.corrcoef(predicted, true)[0, 1]:.3f}, within a target {np.mean(within):.3f}; "
        f"the top choice is {np.mean(loss):.3f} below the best; "
        f"mean absolute error {np.abs(predicted - true).mean():.3f}",
        flush=True,
    )


def compute_energies(paths: list[Path]) -> list[float]:
    """Of the models as they stand, a residue, negated so that higher is better."""
    score, energies, context = beta2016_score_function(CPU), [], None
    for path in paths:
        with xopen(path) as file:
            atoms = PDBFile.read(file).get_structure(1, include_bonds=True)
        atoms = atoms[atoms.element != "H"]
        bonds = atoms.bonds.as_array()  # without those that span a break in the chain
        atoms.bonds = BondList(len(atoms), bonds[index_distance(atoms, bonds[:, :2]) < 2.4])
        context = context or build_context_from_atom_array(atoms, CPU)
        pose = pose_stack_from_atom_array(atoms, CPU, context=context, no_optH=True)
        energies.append(-score.render_whole_pose_scoring_module(pose)(pose.coords).item() / pose.max_n_blocks)
    return energies


def measure_speed(casp: Path, paths: list[Path]) -> None:
    directory = casp / "restraints/T1078"
    sequence = read_targets(directory / "sequence.fasta")[0].sequence
    with (directory / "prediction.npz").open("rb") as file:
        geometry = read_restraints(file, len(sequence)).geometry
    backbones = [read_trace(path).backbone for path in paths] * 2
    seconds = []
    for estimator in map(AccuracyEstimator, (ACCURACY, ACCURACY_COARSE)):
        next(estimator.estimate_accuracy(sequence, geometry, map(CandidateModel, backbones[:1])))
        start = time.monotonic()
        list(estimator.estimate_accuracy(sequence, geometry, map(CandidateModel, backbones)))
        seconds.append((time.monotonic() - start) / len(backbones))
    print(f"a model of 138: all-atom {seconds[0]:.3f} s, coarse {seconds[1]:.4f} s, ratio {np.divide(*seconds):.1f}")


def estimate_lddt(address: str, paths: list[Path], msa: Path) -> list[float]:
    command = [
        FOLDLINE,
        "accuracy",
        *paths,
        *(["--msa", msa] if msa.exists() else []),
        "--json",
        "--no-templates",
        "--server",
        address,
    ]
    return [values["lddt"] for values in json.loads(subprocess.check_output(command))]


def main(shared: Path, timing: bool = True, network: bool = True, energy: bool = True) -> None:
    casp, paths, truths, msas = shared / "data/casp", defaultdict(list), defaultdict(list), {}
    for row in read_table(casp / "decoys/index.tsv"):
        target = row["target"]
        paths[target].append(casp / "decoys" / target / f"{row['model']}.pdb.gz")
        truths[target].append(float(row["lddt_ca"]))
        msas[target] = casp / row["set"] / target.split("-")[0] / "msa.a3m.xz"
    if timing:
        measure_speed(casp, paths["T1078-D1"])
    if network:
        with start_server("search", "geometry", "accuracy", "orchestrator") as (_, address):
            print_correlations(
                "all-atom",
                {target: estimate_lddt(address, model_paths, msas[target]) for target, model_paths in paths.items()},
                truths,
            )
    if energy:
        print_correlations(
            "tmol's energy", {target: compute_energies(model_paths) for target, model_paths in paths.items()}, truths
        )


if __name__ == "__main__":
    typer.run(main)
