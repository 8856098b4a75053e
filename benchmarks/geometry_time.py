"""Geometry with an MSA: beside the original trRosetta's five networks, and alone at 2,000 residues.

The peer is PyPI's tr-rosetta-pytorch, a third party's conversion, which is no dependency. Install it to run this.
"""

import resource
import time
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import use_temporary_home
from benchmarks.targets import list_casp_targets, read_msa
from foldline.core.msa import GAP, Msa
from foldline.core.sequence import MAX_LENGTH
from foldline.formats.restraints import write_restraints
from foldline.formats.text import read_text
from foldline.geometry.predictor import GeometryPredictor
from foldline.nn.esm_files import locate_esm


def main(shared: Path, peer: bool = True, longest: bool = True) -> None:
    predictor, targets = GeometryPredictor(locate_esm()), list_casp_targets(shared)

    def time_prediction(sequence: str, msa: Msa) -> float:
        start = time.monotonic()
        write_restraints(predictor.predict_geometry(sequence, [msa]).geometry)
        return time.monotonic() - start

    def join_targets(length: int) -> tuple[str, Msa]:
        """Return the targets end to end, with the first 256 rows of their MSAs side by side."""
        parts = [read_msa(target.msa).residues[:256] for target in targets]
        residues = np.hstack([np.pad(item, ((0, 256 - len(item)), (0, 0)), constant_values=GAP) for item in parts])
        residues = residues[:, :length]
        return "".join(item.sequence for item in targets)[:length], Msa(residues, np.zeros_like(residues, bool))

    if peer:
        from tr_rosetta_pytorch.cli import get_ensembled_predictions

        short = next(target for target in targets if len(target.sequence) == 164)
        long = min(list_casp_targets(shared, multi_domain=True), key=lambda target: abs(len(target.sequence) - 400))
        with use_temporary_home() as scratch:
            for target in (min(targets, key=lambda item: len(item.sequence)), short, long):  # the first warms both
                (scratch / "t.a3m").write_text(read_text(target.msa))
                start = time.monotonic()
                get_ensembled_predictions(scratch / "t.a3m", scratch / "t.npz")
                peer_seconds, seconds = time.monotonic() - start, time_prediction(target.sequence, read_msa(target.msa))
                times = f"trRosetta {peer_seconds:.1f} s, Foldline {seconds:.1f} s, ratio {peer_seconds / seconds:.1f}"
                print(f"{target.name}, {len(target.sequence)} residues: {times}", flush=True)
    if longest:
        seconds = time_prediction(*join_targets(MAX_LENGTH))
        print(
            f"{MAX_LENGTH} residues: {seconds:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB"
        )


if __name__ == "__main__":
    typer.run(main)
