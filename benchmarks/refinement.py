"""Refinement of other groups' models, of Foldline's own and of natives; and the `paper` preset, from search to end."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import typer
from scipy.stats import sem

from benchmarks.common import FOLDLINE, measure_process, score_model, start_server, use_temporary_home
from benchmarks.targets import list_casp_targets, read_table
from benchmarks.templates import build_template_database
from foldline.formats.alignments import parse_alignment
from foldline.formats.models import write_pdb
from foldline.formats.text import read_text
from foldline.formats.traces import read_trace
from foldline.structure.atoms import make_backbone_atoms
from foldline.training.corpus import read_corpus, select_held_out_chains
from foldline_api.client import Client

app = typer.Typer()


@dataclass(frozen=True)
class Case:
    name: str
    start: Path
    native: Path
    sequence: str = ""
    msa: bytes | Path | tuple[()] = ()


def list_casp_starts(shared: Path, with_msas: bool) -> Iterator[Case]:
    """An MSA is the whole target's, cut to the start's columns."""
    casp = shared / "data/casp"
    for name in (row["name"] for row in read_table(casp / "refinement/index.tsv")):
        start, native = (casp / "refinement" / name / f"{item}.pdb.gz" for item in ("start", "native"))
        path, sequence, msa = (
            casp / "casp13" / f"T{name[1:].split('-')[0]}" / "msa.a3m.xz",
            read_trace(start).sequence,
            (),
        )
        if with_msas and path.exists():
            rows = [
                "".join(letter for letter in row if not letter.islower())
                for row in parse_alignment(read_text(path)).rows
            ]
            first = rows[0].index(sequence)
            msa = "".join(f">{n}\n{row[first : first + len(sequence)]}\n" for n, row in enumerate(rows)).encode()
        yield Case(name, start, native, msa=msa)


def list_own_models(shared: Path, standard: Path) -> Iterator[Case]:
    for target in sorted(list_casp_targets(shared), key=lambda item: len(item.sequence))[:15]:
        model = standard / target.name / "model_1.pdb"
        yield Case(target.name, model, target.directory / "native.pdb.gz", target.sequence, target.msa)


def list_natives(shared: Path, scratch: Path) -> Iterator[Case]:
    chains = select_held_out_chains(read_corpus(shared / "data/structures"), "test", range(50, 121))
    for chain in [item for item in chains if "X" not in item.sequence and np.isfinite(item.backbone).all()][:20]:
        path = scratch / f"{chain.id}.pdb"
        path.write_bytes(write_pdb(make_backbone_atoms(chain.sequence, chain.backbone), np.zeros(len(chain.sequence))))
        yield Case(chain.id, path, path)


def measure_cases(client: Client, label: str, cases: list[Case], protocol: str, scratch: Path) -> None:
    start_time, rows = time.monotonic(), []
    jobs = [
        client.refine(item.start, sequence=item.sequence, msas=item.msa, protocol=protocol, no_templates=True)
        for item in cases
    ]
    for case, job in zip(cases, jobs, strict=True):
        client.download(job := client.wait(job), output_directory := scratch / job.id)
        kept_start = json.loads((output_directory / "result.json").read_text())["refinement"]["kept_start"]
        before, after = (
            score_model(item, case.native).gdt_ha for item in (case.start, output_directory / "model_1.pdb")
        )
        rows.append((after, after - before, kept_start))
        print(f"  {case.name}: GDT-HA {before:.1f} to {after:.1f}{', the start' * kept_start}", flush=True)
    after, gains, kept_start = np.transpose(rows)
    print(
        f"{label}, {protocol}: GDT-HA {after.mean():.1f}, {gains.mean():+.1f} ± {sem(gains):.1f}, "
        f"worst {gains.min():+.1f}; the start {kept_start.sum():.0f} times of {len(kept_start)}; "
        f"{time.monotonic() - start_time:.0f} s",
        flush=True,
    )


@app.command("accuracy")
def measure_accuracy(
    shared: Path,
    standard: Path,
    group: list[str] = ["casp", "casp-alone", "own", "natives"],  # noqa: B006
    protocol: list[str] = ["standard", "experimental"],  # noqa: B006
) -> None:
    """`standard` is the directory that benchmarks.standard wrote."""
    with start_server() as (_, address), Client(address) as client, use_temporary_home() as scratch:
        groups = {
            "casp": list_casp_starts(shared, with_msas=True),
            "casp-alone": list_casp_starts(shared, with_msas=False),
            "own": list_own_models(shared, standard),
            "natives": list_natives(shared, scratch),
        }
        for label in group:
            cases = list(groups[label])
            for item in protocol:
                measure_cases(client, label, cases, item, scratch)


@app.command("paper")
def measure_paper_preset(shared: Path, swissprot: Path) -> None:
    """T0992, searching Swiss-Prot and the training chains."""
    (target,) = (item for item in list_casp_targets(shared) if item.name == "T0992")
    with use_temporary_home() as scratch:
        templates = build_template_database(
            [item for item in read_corpus(shared / "data/structures") if item.split == "train"], scratch
        )
        command = [FOLDLINE, "predict", target.directory / "sequence.fasta", "-o", scratch / "out", "--preset", "paper"]
        process = psutil.Popen([*command, "--database", swissprot, "--database", templates])
        seconds, memory = measure_process(process, lambda: process.poll() is not None)
        (output_directory,) = (path.parent for path in scratch.glob("out/*/result.json"))
        result, scores = (
            json.loads((output_directory / "result.json").read_text()),
            score_model(output_directory / "model_1.pdb", target.directory / "native.pdb.gz"),
        )
    print(f"{seconds:.0f} s, {memory:.1f} GB, {len(result['backbones'])} backbones, GDT-TS {scores.gdt_ts:.1f}")
    print(result["stage_seconds"], result["refinement"], result["templates"][:3], sep="\n")


if __name__ == "__main__":
    app()
