"""The HTML page of `foldline disorder`: a plot and the regions of each protein."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor, log10

import numpy as np

from foldline.disorder.calls import find_runs
from foldline.disorder.membrane import MembraneFeatures, ResidueRange, find_membrane_features
from foldline.errors import InputError
from foldline.report.rendering import render_page
from foldline.structure.backbone import Floats

MAX_PAGE_PROTEINS = 2_000
_MAX_PLOT_POINTS = 1_000
_MAX_TICK_COUNT = 6
_SCORE_NAMES = {"energy": "order score", "consensus": "RMSF in Å"}


@dataclass(frozen=True)
class _Profile:
    """One protein's rows of the table."""

    name: str
    first_residue_number: int
    scores: Floats
    regions: list[ResidueRange]
    features: MembraneFeatures

    @property
    def disordered_fraction(self) -> float:
        return sum(last - first + 1 for first, last in self.regions) / len(self.scores)

    def format_points(self, minimum: float, maximum: float) -> str:
        """Return SVG points with y from 100 at `minimum` to 0 at `maximum`. Long proteins are averaged in bins."""
        edges = np.linspace(0, len(self.scores), min(len(self.scores), _MAX_PLOT_POINTS) + 1).round().astype(int)
        means = np.add.reduceat(self.scores, edges[:-1]) / np.diff(edges)
        heights = (100 * (maximum - means) / (maximum - minimum)).round(1).tolist()
        positions = [0, *((edges[:-1] + edges[1:]) / 2).tolist(), len(self.scores)]
        return " ".join(f"{x:g},{y:g}" for x, y in zip(positions, [heights[0], *heights, heights[-1]], strict=True))

    def list_ticks(self) -> list[int]:
        """Return the first residue number and a few round ones."""
        first, length = self.first_residue_number, len(self.scores)
        magnitude = 10 ** floor(log10(max(length / _MAX_TICK_COUNT, 1)))
        step = next(magnitude * factor for factor in (1, 2, 5, 10) if length <= _MAX_TICK_COUNT * magnitude * factor)
        return [first, *range(ceil((first + step / 2) / step) * step, first + length, step)]


def check_page_size(protein_count: int) -> None:
    """Raise `InputError` if `protein_count` exceeds `MAX_PAGE_PROTEINS`."""
    if protein_count > MAX_PAGE_PROTEINS:
        raise InputError(f"an HTML page holds at most {MAX_PAGE_PROTEINS:,} proteins; write a table (.tsv) instead")


def _parse_profiles(table: str) -> Iterator[_Profile]:
    rows = (line.split("\t") for line in table.splitlines()[1:])
    # Within a protein, the position minus the row index is constant. This separates proteins that share a name.
    for (name, _), group in groupby(enumerate(rows), lambda item: (item[1][0], int(item[1][1]) - item[0])):
        _, positions, residues, scores, calls = zip(*(row for _, row in group), strict=True)
        first = int(positions[0])
        regions = [(first + run.start, first + run.stop - 1) for run in find_runs(np.array(calls) == "1")]
        features = find_membrane_features("".join(residues), first)
        yield _Profile(name, first, np.array(scores, float), regions, features)


def render_disorder_page(table: str, method: str, threshold: float | None) -> bytes:
    """Return a self-contained page for `table`, the text of `disorder.tsv`. `threshold` is drawn as a dashed line."""
    profiles = list(_parse_profiles(table))
    check_page_size(len(profiles))
    minimum, maximum = 0, 1
    if method in _SCORE_NAMES:
        values = np.concatenate([[threshold or 0], *(profile.scores for profile in profiles)])
        minimum, maximum = floor(values.min()), floor(values.max()) + 1
    return render_page(
        "disorder.html",
        ["assets/sort.js"],
        profiles=profiles,
        method=method,
        score_name=_SCORE_NAMES.get(method, "probability of disorder"),
        threshold=threshold,
        minimum=minimum,
        maximum=maximum,
    )
