"""`standard` on the short set, each target from a cold start: accuracy, time, and what each stage adds and costs.

A run that is stopped goes on from its last finished target.
"""

import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil
import typer

from benchmarks.casp import report_models
from benchmarks.common import FOLDLINE, measure_process
from benchmarks.targets import CaspTarget, list_casp_targets
from foldline.accuracy.selection import compute_ranking_scores
from foldline.core.artifacts import Artifact, DirectoryStore
from foldline.formats.traces import read_trace
from foldline.pipeline.codecs import decode_model
from foldline.structure.atoms import extract_backbone
from foldline.structure.backbone import CA


def predict_target(target: CaspTarget, output: Path) -> tuple[float, float]:
    """Return the seconds and the peak memory in GB of a cold prediction."""
    record, fasta = output / "runs" / f"{target.name}.json", output / "runs" / f"{target.name}.fasta"
    if not record.exists():
        fasta.write_text(f">{target.name}\n{target.sequence}\n")
        process = psutil.Popen([FOLDLINE, "predict", fasta, "-o", output, "--msa", target.msa, "--no-templates"])
        figures = measure_process(process, lambda: process.poll() is not None)
        if process.returncode:
            raise typer.Exit(1)
        record.write_text(json.dumps(figures))
    return json.loads(record.read_text())


def score_stages(target: CaspTarget, output: Path, result: dict) -> dict[str, np.ndarray]:
    """Return each domain's GDT-TS, had the pipeline stopped at each point."""
    store, sampled = DirectoryStore(output / "home/cache/artifacts"), result["backbones"]
    atoms = [decode_model(store.read_artifact(Artifact(sha256=item["artifact"])), target.sequence) for item in sampled]
    scores = np.array([target.compute_gdt_ts(extract_backbone(item)[:, CA]) for item in atoms])
    finals = np.array(
        [target.compute_gdt_ts(read_trace(output / target.name / m["file"]).coordinates) for m in result["models"]]
    )
    first, second = ([n for n, item in enumerate(sampled) if (item["prediction"] == "trrefine") == s] for s in (0, 1))
    merit = compute_ranking_scores(
        *([sampled[n][key] for n in first] for key in ("mean_plddt", "folding_energy", "prediction"))
    )
    return {
        "first round, mean": scores[first].mean(0),
        "first round, lowest energy": scores[min(first, key=lambda n: sampled[n]["folding_energy"])],
        "first round, rescored": scores[first[merit.argmax()]],
        "second round, mean": scores[second].mean(0),
        "second round, lowest energy": scores[min(second, key=lambda n: sampled[n]["folding_energy"])],
        "model 1's backbone": scores[result["models"][0]["origin"]["backbone"]],
        "model 1, corrected and relaxed": finals[0],
        "best of five": finals.max(0),
        "best backbone sampled": scores.max(0),
    }


def main(shared: Path, output: Path) -> None:
    os.environ["FOLDLINE_HOME"] = str(output / "home")
    (output / "runs").mkdir(parents=True, exist_ok=True)
    targets = list_casp_targets(shared)
    seconds, memory = np.array([predict_target(target, output) for target in targets]).T
    report_models(shared, output, targets)
    print(f"a target: median {np.median(seconds):.0f} s, longest {seconds.max():.0f} s, at most {memory.max():.1f} GB")

    scores, times = defaultdict(list), defaultdict(list)
    for target in targets:
        result = json.loads((output / target.name / "result.json").read_text())
        for name, values in score_stages(target, output, result).items():
            scores[name] += values.tolist()
        for name, value in result["stage_seconds"].items():
            times[name].append(value)
    for name, values in scores.items():
        gain = np.subtract(values, scores["first round, lowest energy"])
        print(f"{name}: GDT-TS {np.mean(values):.1f}, {gain.mean():+.2f} ± {gain.std(ddof=1) / len(gain) ** 0.5:.2f}")
    print("median seconds:", {name: round(float(np.median(values)), 1) for name, values in times.items()})
    near = np.subtract(scores["best backbone sampled"], scores["model 1, corrected and relaxed"]) <= 2
    print(f"model 1 within 2 GDT-TS of the best backbone: {near.sum()} of {len(near)} domains, {near.mean():.0%}")


if __name__ == "__main__":
    typer.run(main)
