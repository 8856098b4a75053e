"""The result type of every disorder method."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.structure.backbone import Floats


def find_runs(mask: NDArray[np.bool_], min_length: int = 1) -> list[slice]:
    """Return each maximal run of true values in `mask` that has at least `min_length` elements."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist() if stop - start >= min_length]


@dataclass(frozen=True)
class Calls:
    """The (L,) scores and binary calls of one sequence."""

    scores: Floats  # higher is more disordered: a probability, an order score or an RMSF
    disordered: NDArray[np.bool_]
    scaled: Floats  # the scores on a scale of 0 to 1, for the formats that need one
    raw: Floats | None = None  # the mean energies behind order scores

    @classmethod
    def from_scores(
        cls, cutoff: float, scores: Floats, disordered: NDArray[np.bool_], raw: Floats | None = None
    ) -> Self:
        """Return calls for `scores` that are not probabilities. `scaled` is 0.5 at `cutoff`, and is not calibrated."""
        return cls(scores, disordered, 0.5 + 0.5 * np.tanh(scores - cutoff), raw)

    def list_regions(self) -> list[list[int]]:
        """Return the first and last position, from 1, of each disordered region."""
        return [[run.start + 1, run.stop] for run in find_runs(self.disordered)]
