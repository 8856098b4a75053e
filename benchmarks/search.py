"""The whole iterative search on Swiss-Prot, with both back ends, beside five rounds of jackhmmer."""

import os
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import run_foldline
from benchmarks.targets import list_casp_targets
from foldline.core.alignment import Alignment
from foldline.formats.alignments import parse_alignment
from foldline.search.catalog import check_sources
from foldline.search.iterative_search import filter_alignment
from foldline.search.searcher import DatabaseSearcher


def jackhmmer(database: Path, threads: int, sequence: str) -> Alignment:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "q").write_text(f">query\n{sequence}\n")
        options = f"-N 5 --cpu {threads} --noali -o /dev/null -A found q".split()
        subprocess.run(["jackhmmer", *options, database.absolute()], cwd=folder, check=True)
        text = Path(folder, "found").read_text()
    return parse_alignment(text, [sequence]) if text.strip() else Alignment.from_sequence(sequence)


def deepest(searcher: DatabaseSearcher, sequence: str) -> Alignment:
    return max((found.alignment for found in searcher.find_homologues(sequence).msas), key=lambda one: len(one.rows))


def main(shared: Path, swissprot: Path, hhsuite: Path) -> None:
    """The HH-suite database is built in `hhsuite`, unless it is there. Depth is rows at 95% identity."""
    if not hhsuite.exists():
        run_foldline("database", "build", swissprot, "-o", hhsuite, "--hhsuite")
    threads = len(os.sched_getaffinity(0))
    methods = {"jackhmmer": partial(jackhmmer, swissprot, threads)}
    for name, path in (("pyhmmer", swissprot), ("HHblits", hhsuite)):
        methods[name] = partial(deepest, DatabaseSearcher(check_sources([path], None), None, threads))
    depths, seconds = defaultdict(list), defaultdict(list)
    for target in list_casp_targets(shared):
        for name, search in methods.items():
            start = time.monotonic()
            alignment = search(target.sequence)
            seconds[name].append(time.monotonic() - start)
            depths[name].append(len(filter_alignment(alignment, 0.95).rows))
        print(
            target.name,
            *(f"{depths[name][-1]} rows {seconds[name][-1]:.1f} s" for name in methods),
            sep="\t",
            flush=True,
        )
    for name in methods:
        shallower = sum(ours < theirs for ours, theirs in zip(depths[name], depths["jackhmmer"], strict=True))
        print(
            f"{name}: median {np.median(seconds[name]):.1f} s, longest {max(seconds[name]):.0f} s; median depth "
            f"{np.median(depths[name]):.0f}, mean {np.mean(depths[name]):.0f}; shallower than jackhmmer on {shallower}"
        )


if __name__ == "__main__":
    typer.run(main)
