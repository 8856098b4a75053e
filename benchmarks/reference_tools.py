"""Relax, comparison and batches, each beside a reference tool in one run, on test chains."""

import re
import subprocess
import time
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import typer

from benchmarks.common import generate_test_sequences, run_foldline, use_temporary_home
from foldline.allatom.tmol_engine import FoldForest, PackerPalette, ScoreType, TmolEngine
from foldline.allatom.tmol_poses import HYDROXYL_ANGLES
from foldline.folding.protocol import BackboneSampler
from foldline.formats.models import write_pdb
from foldline.formats.pairing import pair_with_native
from foldline.formats.traces import read_trace
from foldline.geometry.predictor import GeometryPredictor
from foldline.nn.esm_files import locate_esm
from foldline.structure.atoms import make_backbone_atoms
from foldline.structure.compare import compare_coordinates as compare_traces
from foldline.training.corpus import read_corpus, select_held_out_chains
from foldline.training.examples import perturb_backbone
from foldline_services.runtime.process import pause_garbage_collection

# isort: split
from tmol.kinematics import CartesianMoveMap
from tmol.relax import fast_relax

app = typer.Typer()


@app.command("relax")
def measure_relax(shared: Path, lengths: list[int] = [60, 100, 150]) -> None:  # noqa: B006
    """Both start from one predicted backbone. fast_relax's first packing, which it needs to start, is not charged."""
    with pause_garbage_collection():
        predictor, engine, totals = GeometryPredictor(locate_esm()), TmolEngine(), []
        with patch.dict(HYDROXYL_ANGLES, clear=True):  # the reference samples as tmol does by default
            reference = TmolEngine()
    full = float(reference.score_function.get_weight(ScoreType.fa_ljrep))
    torch.set_num_threads(1)
    engine.load_kernels()
    reference.load_kernels()
    for length in lengths:
        sequence = next(generate_test_sequences(shared, length))
        sampler = BackboneSampler(sequence, predictor.predict_geometry(sequence).geometry)
        backbone = min(
            (sampler.fold_backbone(0, number) for number in range(5)), key=lambda item: item.energy
        ).coordinates
        start = time.process_time()
        foldline_result = (
            engine.relax_backbone(sequence, backbone, sampler.restraints, 0)[1],
            time.process_time() - start,
        )

        score, pose = (
            reference.score_function,
            reference.pack_side_chains(reference.pose_builder.build_pose(sequence, backbone), 1, 0, False),
        )
        score.set_weight(ScoreType.fa_ljrep, full)
        start = time.process_time()
        torch.manual_seed(0)
        pose = fast_relax(pose, score, PackerPalette(), CartesianMoveMap(), FoldForest.reasonable_fold_forest(pose))
        seconds = time.process_time() - start
        score.set_weight(ScoreType.fa_ljrep, full)
        totals.append([foldline_result, (score.render_whole_pose_scoring_module(pose)(pose.coords).item(), seconds)])
        print(
            f"{length} residues, energy and CPU seconds, Foldline's and fast_relax's: "
            f"{np.round(totals[-1], 1).tolist()}"
        )
    (energy, seconds), (reference_energy, reference_seconds) = np.sum(totals, 0)
    print(f"{reference_seconds / seconds:.1f} times as fast, {1 - energy / reference_energy:.1%} short of its energy")


@app.command("compare")
def measure_compare(shared: Path, count: int = 1000) -> None:
    """Both read the same PDB files."""
    chains = select_held_out_chains(read_corpus(shared / "data/structures"), "test", range(145, 160))
    chain, rng = next(item for item in chains if np.isfinite(item.backbone).all()), np.random.default_rng(0)
    with use_temporary_home() as scratch:
        native, *models = paths = [scratch / f"{number}.pdb" for number in range(count + 1)]
        for path in paths:
            atoms = make_backbone_atoms(
                chain.sequence, chain.backbone if path is native else perturb_backbone(chain.backbone, rng)
            )
            atoms = atoms[np.isfinite(atoms.coord).all(1)]
            path.write_bytes(write_pdb(atoms, np.zeros(len(set(atoms.res_id)))))
        compare_traces(chain.backbone[:, 1], chain.backbone[:, 1])
        start, true = time.monotonic(), read_trace(native)
        foldline_result = [
            compare_traces(pair_with_native(read_trace(item), true), true.coordinates).gdt_ts for item in models
        ]
        middle = time.monotonic()
        outputs = [subprocess.check_output(["TMscore", item, native], text=True) for item in models]
        seconds, reference = middle - start, time.monotonic() - middle
    differences = np.abs(
        np.subtract(foldline_result, [100 * float(re.search(r"GDT-TS-score= (\S+)", item)[1]) for item in outputs])
    )
    print(
        f"{count} models of {len(chain.sequence)}: {seconds:.1f} s against {reference:.1f} s, "
        f"ratio {reference / seconds:.1f}"
    )
    print(f"GDT-TS differs by {differences.mean():.3f} on average, and {differences.max():.2f} at most")


@app.command("batch")
def measure_batch(shared: Path, count: int = 20, length: int = 60) -> None:
    """`fast` from the command line: one command, against one for each target."""
    records = [f">t{n}\n{item}\n" for n, item in enumerate(islice(generate_test_sequences(shared, length), count))]

    def time_prediction(text: str) -> float:
        with use_temporary_home() as scratch:
            (scratch / "t.fasta").write_text(text)
            start = time.monotonic()
            run_foldline("predict", scratch / "t.fasta", "-o", scratch / "out", "--preset", "fast")
            return time.monotonic() - start

    together, separate = time_prediction("".join(records)), sum(map(time_prediction, records))
    print(f"{count} targets of {length}: {together:.0f} s against {separate:.0f} s, ratio {separate / together:.1f}")


if __name__ == "__main__":
    app()
