"""The summary table and index page of a directory of results, built from its contents."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from foldline.core.files import write_atomically
from foldline.core.target import Target
from foldline.errors import InputError
from foldline.formats.confidence import CONFIDENT, get_confidence_band
from foldline.formats.disorder import escape_cell
from foldline.report.rendering import render_page
from foldline.results.output_directory import OutputDirectory, read_json_object
from foldline.results.prediction import PredictionResult

SUMMARY_FILES = ("index.html", "summary.tsv")
COLUMNS = (
    *("target", "folder", "status", "residues", "mean_plddt", "confidence", "confident_share", "disordered_share"),
    *("msa_depth", "templates", "seconds", "faults", "warnings", "error"),
    *("reference_rmsd", "reference_tm_score", "replaced_residues", "sequence", "header", "source_file"),
)
_OUTCOMES = ".foldline-batch.json"  # each target's name in order of arrival, with its last failure or null


@dataclass(frozen=True)
class SummaryRow:
    """One target's result or failure."""

    target: Target
    directory_name: str  # relative to the index
    result: PredictionResult | None = None
    error: str = ""


def update_summary(path: Path, outcomes: Sequence[tuple[Target, str]], is_required: bool) -> bool:
    """Record each target's error, or "" for a success, and rebuild the summary files of the directory `path`.

    Unless they are required, they are written only where they exist already or there are several targets, and never
    in place of a user's file. Return whether they were written.
    """
    directory = OutputDirectory(path)
    with directory.lock_directory():
        failures = read_json_object(path / _OUTCOMES)
        for target, error in outcomes:
            fields = {"sequence": target.sequence, "header": target.header, "source_file": target.source_file}
            failures[target.name] = {"target": fields, "error": error} if error else None
        write_atomically(path / _OUTCOMES, json.dumps(failures).encode())
        rows = list(_read_rows(path, failures))
        try:
            if is_written := is_required or len(rows) > 1 or bool({*SUMMARY_FILES} & {*directory.list_files()}):
                directory.write_files(render_summary(rows))
        except InputError:
            if is_required:
                raise
            return False
        return is_written


def _read_rows(path: Path, failures: Mapping[str, Any]) -> Iterator[SummaryRow]:
    for name in dict.fromkeys([*failures, *sorted(file.parent.name for file in path.glob("*/result.json"))]):
        result, failure = None, failures.get(name)
        with suppress(OSError, InputError):
            result = PredictionResult.from_json((path / name / "result.json").read_bytes())
        # After a failed rerun, the earlier result of the same sequence is not what was last asked for.
        if result and not (failure and failure["target"]["sequence"] == result.target.sequence):
            yield SummaryRow(result.target, name, result)
        if failure:
            yield SummaryRow(Target(name, **failure["target"]), name, error=failure["error"])


def render_summary(rows: Sequence[SummaryRow]) -> dict[str, bytes]:
    """Return the content of index.html and summary.tsv, with the rows in the order given."""
    summaries = [_summarize_row(row) for row in rows]
    lines = [COLUMNS, *([_format_cell(summary[column]) for column in COLUMNS] for summary in summaries)]
    statuses = Counter(summary["status"] for summary in summaries)
    return {
        "index.html": render_page(
            "index.html", ["assets/sort.js"], rows=summaries, statuses=statuses, limit=CONFIDENT.low
        ),
        "summary.tsv": "".join("\t".join(line) + "\n" for line in lines).encode(errors="replace"),
    }


def _format_cell(value: object) -> str:
    return "" if value is None else escape_cell(" ".join(value) if isinstance(value, list) else str(value))


def _summarize_row(row: SummaryRow) -> dict[str, Any]:
    target, result = row.target, row.result
    summary = dict.fromkeys((*COLUMNS, "link")) | {
        "target": target.name,
        "folder": row.directory_name,
        "status": "done" if result else "failed",
        "error": row.error,
        "replaced_residues": [
            f"{residue.original}{residue.residue_number}{residue.replacement}" for residue in target.replaced_residues
        ],
        "sequence": target.sequence,
        "header": target.header,
        "source_file": target.source_file,
    }
    if result is None:
        return summary
    best, regions = result.models[0], result.disorder and result.disorder.regions
    disordered_count = sum(last - first + 1 for first, last in regions or ())
    return summary | {
        "link": "./" + quote(os.fsencode(f"{row.directory_name}/{result.report or best.file}")),
        "residues": len(best.plddt),
        "mean_plddt": best.mean_plddt,
        "confidence": get_confidence_band(best.mean_plddt).name,
        "confident_share": round(float((best.plddt >= CONFIDENT.low).mean()), 4),
        "disordered_share": round(disordered_count / len(best.plddt), 4) if result.disorder else None,
        "msa_depth": next(iter(result.msa_depths), None),
        "templates": len(result.templates),
        "seconds": round(sum(result.stage_seconds.values()), 2),
        "faults": "; ".join(best.faults),
        "warnings": result.warnings,
        "reference_rmsd": best.reference_rmsd,
        "reference_tm_score": best.reference_tm_score,
    }
