"""Reading the files of disorder jobs."""

import csv
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foldline.results.records import DisorderPrediction


def parse_disorder_table(table: bytes) -> list[dict[str, Any]]:
    """Return the `scores` and `disordered` arrays, each of shape (L,), of every target in a disorder.tsv."""
    targets: list[list[tuple[float, bool]]] = []
    previous_position = np.inf
    for row in csv.DictReader(table.decode().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE):
        if (position := int(row["position"])) <= previous_position:
            targets.append([])
        targets[-1].append((float(row["score"]), row["disordered"] == "1"))
        previous_position = position
    return [
        dict(zip(("scores", "disordered"), map(np.array, zip(*rows, strict=True)), strict=True)) for rows in targets
    ]


def parse_disorder_predictions(files: Mapping[str, bytes]) -> list[DisorderPrediction]:
    """Return the predictions in a job's disorder.json and disorder.tsv."""
    summary = json.loads(files["disorder.json"])
    pairs = zip(summary.pop("targets"), parse_disorder_table(files["disorder.tsv"]), strict=True)
    return [DisorderPrediction(**summary, **entry, **arrays) for entry, arrays in pairs]


def render_disorder_jobs(job_files: Sequence[Mapping[str, bytes]]) -> bytes:
    """Return one HTML page for the files of one or more jobs of the same method, in the format tsv."""
    from foldline.report.disorder_page import render_disorder_page

    summary, (first, *others) = (
        json.loads(job_files[0]["disorder.json"]),
        [files["disorder.tsv"] for files in job_files],
    )
    table = b"".join([first, *(other.partition(b"\n")[2] for other in others)]).decode()
    threshold = summary["threshold"] if "threshold" in summary else summary["parameters"]["cutoff"]
    return render_disorder_page(table, summary["method"], threshold)
