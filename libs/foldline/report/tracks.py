"""What the report draws along the sequence. The residue at position n, from 1, covers x from n - 1 to n."""

import io
import string
from collections.abc import Iterable, Sequence
from itertools import batched, groupby
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.core.template import Template

_INSERTION_LETTERS = string.ascii_lowercase.encode()
_ROW_BATCH_SIZE = 1000
_MAX_TICK_COUNT = 6  # which fit a phone's screen


def msa_coverage(a3m: bytes, length: int) -> NDArray[np.int64]:
    """Count the rows that have a residue in each of `length` columns. `a3m` must have one line per row."""
    rows, counts = (line for line in io.BytesIO(a3m) if not line.startswith(b">")), np.zeros(length, np.int64)
    for batch in batched(rows, _ROW_BATCH_SIZE, strict=False):
        text = b"".join(batch).translate(None, _INSERTION_LETTERS + b"\n")
        counts += (np.frombuffer(text, np.uint8).reshape(-1, length) != ord("-")).sum(0)
    return counts


def encode_runs[T](values: Iterable[T]) -> list[tuple[int, int, T]]:
    """Return the first position, the last position and the value of each run of equal values."""
    runs, last = [], 0
    for value, members in groupby(values):
        runs.append((last + 1, last := last + len(list(members)), value))
    return runs


def format_step_points(values: Sequence[float], maximum: float) -> str:
    """Return the SVG points of a step plot, in which y is 100 for a value of 0, and 0 for `maximum`."""
    heights = encode_runs(round(100 - 100 * value / maximum, 1) for value in values)
    return " ".join(f"{first - 1},{y:g} {last},{y:g}" for first, last, y in heights)


def list_ticks(length: int, first_number: int = 1) -> list[int]:
    """Return the residue numbers of an axis: the first, and a few round ones."""
    step = next(step for step in (5, 10, 20, 50, 100, 200, 500) if length <= _MAX_TICK_COUNT * step)
    return [first_number, *range(ceil((first_number + step / 2) / step) * step, first_number + length, step)]


def list_template_segments(
    template: Template, regions: Sequence[dict[str, Any]], first_number: int = 1
) -> list[tuple[int, int, float]]:
    """Return the runs of positions that `template` covers, each with its attention weight there, from 0 to 1.

    `regions` are result.json's `template_regions`, whose residues are numbered from `first_number`.
    """
    weights = np.zeros(len(template.sequence))
    for region in regions:
        start, stop = region["first"] - first_number, region["last"] - first_number + 1
        weights[start:stop] = region["shares"].get(template.name, 0)
    return [run for run in encode_runs(np.where(template.matched, weights, -1).tolist()) if run[2] >= 0]
