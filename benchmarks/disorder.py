"""Accuracy of the disorder networks and the membrane annotation, and the networks' speed.

The speed of `fast` is compared with PyPI's metapredict, which is not a dependency: install it, or pass --no-peer.
OUTPUT_DIRECTORY keeps ESM-2's states, so that an interrupted run resumes. `learned` needs an hour of one core for all
sets; --subset gives it the small sets whole, CAID2's proteins of at most 300 residues, and the start of each other set.
"""

import csv
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import typer
from scipy.stats import mannwhitneyu, spearmanr

from benchmarks.common import FOLDLINE, measure_process, use_temporary_home
from foldline.disorder.calls import find_runs
from foldline.disorder.membrane import find_membrane_features
from foldline.disorder.predictors import FastPredictor, LearnedPredictor, Predictor
from foldline.nn.esm_files import locate_esm
from foldline.nn.language_model import load_shared_language_model
from foldline.training.corpus import read_corpus
from foldline.training.disorder_dataset import REPORTING_SETS, build_test_examples, read_labelled_examples
from foldline.training.disorder_examples import DISORDER, TRANSMEMBRANE, Example, select_examples
from foldline.training.disorder_states import StateCache


def print_accuracy(name: str, labels: np.ndarray, scores: np.ndarray, calls: np.ndarray) -> None:
    is_correct = calls == labels
    balanced = (is_correct[labels == 1].mean() + is_correct[labels == 0].mean()) / 2
    disordered, ordered = scores[labels == 1], scores[labels == 0]
    auc = mannwhitneyu(disordered, ordered).statistic / len(disordered) / len(ordered)
    accuracy = is_correct[np.isfinite(labels)].mean()
    print(f"{name}: accuracy {accuracy:.1%}, balanced {balanced:.1%}, AUC {auc:.4f}", flush=True)


def report_network(method: str, predictor: Predictor, tests: Sequence[Example], shared: Path) -> None:
    scores = np.concatenate(
        [calls.scores for calls in predictor.predict_disorder([example.sequence for example in tests])]
    )
    sources = np.repeat([example.source for example in tests], [len(example.sequence) for example in tests])
    targets, calls = np.concatenate([example.targets for example in tests]), scores >= predictor.threshold
    for name in REPORTING_SETS:
        if (rows := sources == name).any():
            title = f"{name} ({len(select_examples(tests, 'test', name))} proteins), {method}"
            print_accuracy(title, targets[rows, DISORDER], scores[rows], calls[rows])
    lines = (shared / "data/disorder/chezod117_zscores.tsv").read_text().splitlines()
    z_scores = {row["id"]: row["zscores"].split(",") for row in csv.DictReader(lines, delimiter="\t")}
    order = np.concatenate([z_scores[example.id] for example in select_examples(tests, "test", "chezod117")])
    print(f"chezod117, {method}: Spearman {-spearmanr(scores[sources == 'chezod117'], order.astype(float))[0]:.4f}")
    ordered_rows = {
        "domains beside a tail": (sources == "domain_with_tail") & (targets[:, DISORDER] == 0),
        "ubiquitin beside a tail": (sources == "ubiquitin_with_tail") & (targets[:, DISORDER] == 0),
        "helices of four single-pass proteins": (sources == "single_pass") & (targets[:, TRANSMEMBRANE] == 1),
        "model-labelled helices": (sources == "predicted") & (targets[:, TRANSMEMBRANE] == 1),
        "the tails": (sources == "domain_with_tail") & (targets[:, DISORDER] > 0),
    }
    for name, rows in ordered_rows.items():
        print(f"{name}, {method}: {calls[rows].mean():.1%} of {rows.sum():,} residues called disordered")


def report_annotation(tests: Sequence[Example], domains: Sequence[Example]) -> None:
    for source in ("single_pass", "predicted"):
        is_found = []
        for example in select_examples(tests, "test", source):
            helices = find_membrane_features(example.sequence).transmembrane_helices
            centers = [(run.start + run.stop + 1) / 2 for run in find_runs(example.targets[:, TRANSMEMBRANE] == 1)]
            is_found += [any(first <= center <= last for first, last in helices) for center in centers]
        print(f"helices annotated, {source}: {sum(is_found)} of {len(is_found)}")
    features = [find_membrane_features("M" + domain.sequence[1:]) for domain in domains]
    helix_rate = np.mean([bool(feature.transmembrane_helices) for feature in features])
    signal_rate = np.mean([bool(feature.signal_peptide) for feature in features])
    print(f"{len(domains)} crystal domains: {helix_rate:.1%} get a helix, {signal_rate:.1%} a signal peptide")


def measure_throughput(predict: Callable[[list[str]], object], sequences: list[str], repeat_count: int = 3) -> float:
    """Return residues per CPU second once warm, as the best of `repeat_count` runs."""
    predict(sequences[:2])
    durations = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        predict(sequences)
        durations.append(time.process_time() - start_time)
    return sum(map(len, sequences)) / min(durations)


def compare_with_metapredict(fast: FastPredictor, examples: Sequence[Example]) -> None:
    import metapredict

    def predict_with_peer(sequences: list[str]) -> list:
        return metapredict.predict_disorder(sequences, show_progress_bar=False)

    sequences = [example.sequence.replace("X", "G") for example in examples]
    scores = np.concatenate([values for _, values in predict_with_peer(sequences)])
    labels = np.concatenate([example.targets[:, DISORDER] for example in examples])
    print_accuracy("metapredict", labels, scores, scores >= 0.5)
    fast_rate = measure_throughput(lambda batch: list(fast.predict_disorder(batch)), sequences)
    peer_rate = measure_throughput(predict_with_peer, sequences)
    print(
        f"residues a CPU second: fast {fast_rate:,.0f}, metapredict {peer_rate:,.0f}, ratio {fast_rate / peer_rate:.1f}"
    )


def write_fasta(path: Path, sequences: Sequence[str]) -> Path:
    path.write_text("".join(f">p{index}\n{sequence}\n" for index, sequence in enumerate(sequences)))
    return path


def time_command(sequences: list[str]) -> None:
    """Run from a cold start on files of two sizes, to show that memory does not grow."""
    with use_temporary_home() as directory:
        for copy_count in (14, 42):
            fasta = write_fasta(directory / "many.fasta", sequences * copy_count)
            process = psutil.Popen([FOLDLINE, "disorder", fasta, "--method", "fast", "-o", directory / "out"])
            seconds, memory = measure_process(process, lambda: process.poll() is not None)  # noqa: B023
            residue_count = copy_count * sum(map(len, sequences))
            print(f"command, {residue_count:,} residues: {seconds:.0f} s, {memory:.2f} GB, status {process.returncode}")


def select_subset(tests: Sequence[Example]) -> list[Example]:
    subset, residue_counts = [], Counter()
    for example in tests:
        is_short = len(example.sequence) <= 300
        has_budget = example.source.startswith("caid2") or residue_counts[example.source] < 3_000
        if example.source in ("paper16", "chezod117") or (is_short and has_budget and example.source != "nmr_rmsf"):
            subset.append(example)
            residue_counts[example.source] += len(example.sequence)
    return subset


def main(shared: Path, output_directory: Path, subset: bool = False, peer: bool = True, timing: bool = True) -> None:
    data = shared / "data"
    examples = read_labelled_examples(data / "disorder", data / "predicted", read_corpus(data / "structures"))
    tests, fast = build_test_examples(examples, data / "disorder"), FastPredictor()
    load_language_model = cache(lambda: load_shared_language_model(locate_esm()))

    def compute_hidden_states(sequences: Sequence[str], layers: Sequence[int]) -> list:
        return load_language_model().compute_hidden_states(sequences, layers)

    cached = LearnedPredictor(StateCache(output_directory, compute_hidden_states).compute_hidden_states)
    report_network("fast", fast, tests, shared)
    if subset:
        report_network("fast on the subset", fast, select_subset(tests), shared)
    report_network("learned", cached, select_subset(tests) if subset else tests, shared)
    report_annotation(tests, select_examples(examples, "test", "domain"))
    caid = select_examples(tests, "test", "caid2_disorder_pdb")
    if peer:
        compare_with_metapredict(fast, caid)
    if timing:
        learned, peptides = LearnedPredictor(compute_hidden_states), [example.sequence[:30] for example in caid[:32]]
        rate = measure_throughput(lambda batch: list(learned.predict_disorder(batch)), peptides, 1)
        print(f"learned, 32 sequences of 30 residues: {rate:,.0f} residues a CPU second")
        time_command([example.sequence for example in caid])


if __name__ == "__main__":
    typer.run(main)
