"""`foldline export`: from an output directory, or from scores, to CASP's files."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from foldline.errors import InputError
from foldline.formats import casp
from foldline.formats.confidence_scales import ConfidenceScale
from foldline.formats.restraints import read_restraints
from foldline.formats.text import prefix_errors, read_text


@contextmanager
def _read_json(path: Path, expected: str) -> Iterator[Any]:
    """Yield a JSON file's content. A missing key or wrong type in the block is reported as that file's error."""
    try:
        with prefix_errors(path):
            content = json.loads(read_text(path))
        yield content
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: expected {expected}") from error


def _find_result_file(result_directory: Path) -> Path:
    if not (result_directory / "result.json").is_file():
        raise InputError(f"{result_directory} has no result.json; give one target's directory, such as out/ubiquitin")
    return result_directory / "result.json"


def export_ts(result_directory: Path, target: str | None, author: str, scale: ConfidenceScale) -> str:
    """Return a result's best models in CASP's TS format."""
    with _read_json(_find_result_file(result_directory), "a result and its models, as Foldline wrote them") as result:
        models = []
        for path in (result_directory / Path(model["file"]).name for model in result["models"][: casp.MAX_MODELS]):
            with prefix_errors(path):
                models.append(read_text(path))
        header = casp.CaspHeader(target=target or result["target"]["name"], author=author, remarks=result["warnings"])
        return casp.write_ts(header, models, scale, casp.list_parent_entries(result))


def export_rr(result_directory: Path, target: str | None, author: str, distances: bool) -> str:
    """Return a result's predicted contacts in CASP's RR format."""
    with _read_json(_find_result_file(result_directory), "a result as Foldline wrote it") as result:
        header = casp.CaspHeader(target=target or result["target"]["name"], author=author)
        sequence, first_number = result["target"]["sequence"], result["target"].get("first_residue_number", 1)
    with prefix_errors(path := result_directory / "restraints.npz"), path.open("rb") as file:
        dist = read_restraints(file, len(sequence)).geometry.dist
        return casp.write_rr(header, sequence, dist, distances, first_residue_number=first_number)


def _parse_residue_number(label: str, model: str) -> int:
    if not re.fullmatch(r"-?\d+", number := label.rpartition(":")[2]):
        raise InputError(f"{model} has a residue {number}; number the models as the target, without insertion codes")
    return int(number)


def export_qa(scores: Path, target: str, author: str, length: int | None, stage: int) -> str:
    """Return the output of `foldline accuracy --json` in CASP's QA format."""
    with _read_json(scores, "what `foldline accuracy --json` prints") as rows:
        assessments = []
        for row in rows:
            name = PureWindowsPath(row["model"]).name  # it splits at both kinds of slash
            residues = zip(row["residues"], row["per_residue"], strict=True) if length else ()
            per_residue = {_parse_residue_number(label, name): lddt for label, lddt in residues}
            assessments.append(casp.Assessment(name, row["lddt"], per_residue))
        if not assessments:
            raise InputError(f"{scores}: holds no scores")
        return casp.write_qa(casp.CaspHeader(target=target, author=author), assessments, length, stage)
