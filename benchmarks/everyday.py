"""`fast` from sequence alone on 40 ordinary proteins."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import run_foldline, use_temporary_home
from benchmarks.targets import read_table
from foldline import compare_structures, load_result
from foldline.formats.fasta import read_targets


def main(shared: Path, output: Path, templates: bool = True) -> None:
    """Predict the everyday set into `output`. A stopped run resumes."""
    directory, rows = shared / "data/everyday", read_table(shared / "data/everyday/index.tsv")
    inputs = {row["name"]: directory / row["set"] / row["name"] for row in rows}
    with use_temporary_home() as scratch:
        records = [f">{name}\n{read_targets(path / 'sequence.fasta')[0].sequence}\n" for name, path in inputs.items()]
        (scratch / "targets.fasta").write_text("".join(records))
        run_foldline(
            "predict",
            scratch / "targets.fasta",
            "-o",
            output,
            "--preset",
            "fast",
            *["--no-templates"] * (not templates),
        )
    subprocess.run([sys.executable, shared / "tools/assess.py", output, "--data", directory], check=True)

    for label, has_homologue in (("with a homologue in the corpus", True), ("without", False)):
        names = [row["name"] for row in rows if (float(row["corpus_identity"]) > 0) == has_homologue]
        scores = [compare_structures(output / name / "model_1.pdb", inputs[name] / "native.pdb.gz") for name in names]
        plddt = [load_result(output / name).models[0].plddt.mean() / 100 for name in names]
        errors = np.subtract(plddt, [score.lddt for score in scores])
        print(
            f"{len(names)} {label}: GDT-TS {np.mean([score.gdt_ts for score in scores]):.1f}; "
            f"pLDDT's mean absolute error {np.abs(errors).mean():.3f}, bias {errors.mean():+.3f}"
        )


if __name__ == "__main__":
    typer.run(main)
