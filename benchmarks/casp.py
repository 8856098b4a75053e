"""`fast` on the CASP targets: accuracy, soundness of the models, and honesty of their confidence."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import typer
from biotite.structure.io.pdb import PDBFile

from benchmarks.common import run_foldline, use_temporary_home
from benchmarks.targets import CaspTarget, list_casp_targets
from foldline.formats.pairing import pair_with_native
from foldline.formats.traces import read_trace
from foldline.structure.compare import compute_residue_lddt
from foldline.structure.stereochemistry import check_stereochemistry


def main(shared: Path, output: Path, msa: bool = True, multi_domain: bool = False, templates: bool = False) -> None:
    """Predict the short or the multi-domain set. With `templates` the library is searched, which is not blind."""
    targets = list_casp_targets(shared, multi_domain)
    with use_temporary_home() as scratch:
        fasta = scratch / "targets.fasta"
        fasta.write_text("".join(f">{target.name}\n{target.sequence}\n" for target in targets))
        msas = [word for target in targets for word in ("--msa", target.msa)] if msa else []
        start = time.monotonic()
        run_foldline("predict", fasta, "-o", output, "--preset", "fast", *msas, *["--no-templates"] * (not templates))
        print(f"{len(targets)} targets in {time.monotonic() - start:.0f} s", flush=True)
    report_models(shared, output, targets, multi_domain)


def report_models(shared: Path, output: Path, targets: list[CaspTarget], multi_domain: bool = False) -> None:
    """Print the accuracy, the stereochemistry and the calibration of the first models in `output`."""
    choice = ["--max-length", "400", "--whole"] if multi_domain else ["--max-length", "200"]
    subprocess.run([sys.executable, shared / "tools/assess.py", output, "--with-msa", *choice], check=True)
    precisions = [item.compute_precisions(np.load(output / item.name / "restraints.npz")["dist"]) for item in targets]
    print(f"top-L long-range precision: {np.concatenate(precisions).mean():.3f}")

    checks, confidences = [], []
    for directory in (target.directory for target in targets):
        path, native = output / directory.name / "model_1.pdb", read_trace(directory / "native.pdb.gz")
        atoms = PDBFile.read(path).get_structure(1, extra_fields=["b_factor"])
        checks.append(check_stereochemistry(atoms))
        predicted = atoms.b_factor[atoms.atom_name == "CA"][[number - 1 for number, _ in native.labels]] / 100
        confidences.append(
            [predicted, compute_residue_lddt(pair_with_native(read_trace(path), native), native.coordinates)]
        )
    clashes = [check.clashes for check in checks]
    print(f"worst peptide bond: {max(check.peptide_error for check in checks):.3f} Å from ideal")
    print(f"D residues: {sum(check.d_residues for check in checks)}")
    print(f"clashes per 1,000 atoms: mean {np.mean(clashes):.1f}, worst {max(clashes):.1f}")
    means = np.array([np.mean(pair, 1) for pair in confidences]).T
    for label, (predicted, true) in (("residue", np.concatenate(confidences, 1)), ("model", means)):
        print(
            f"confidence per {label}: Pearson {np.corrcoef(predicted, true)[0, 1]:.2f}, "
            f"mean absolute error {np.abs(predicted - true).mean():.3f}, bias {np.mean(predicted - true):+.3f}"
        )


if __name__ == "__main__":
    typer.run(main)
