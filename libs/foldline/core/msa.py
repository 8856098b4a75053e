"""An alignment as arrays, with row weights and redundancy filters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foldline.core.alignment import Alignment
from foldline.core.sequence import BYTE_CODES

GAP = 20  # also the code of every unknown letter
type ResidueCodes = NDArray[np.uint8]

_CODE_OF_BYTE = np.array(BYTE_CODES, np.uint8)
_NEIGHBOUR_IDENTITY = 0.8


@dataclass(frozen=True)
class Msa:
    """An alignment of N rows over the query's L columns."""

    residues: ResidueCodes  # (N, L); the query is first
    insertions: NDArray[np.bool_]  # (N, L): the row has an insertion before this column

    @classmethod
    def from_alignment(cls, alignment: Alignment) -> Self:
        """Return the (N, L) residue codes and insertion flags of `alignment`."""
        letters = np.frombuffer("".join(f"{row}\n" for row in alignment.rows).encode(), np.uint8)
        is_column, shape = letters < ord("a"), (len(alignment.rows), len(alignment.query) + 1)
        after_insertion = np.roll(~is_column, 1)
        return cls(
            _CODE_OF_BYTE[letters[is_column]].reshape(shape)[:, :-1], after_insertion[is_column].reshape(shape)[:, :-1]
        )

    def __len__(self) -> int:
        return len(self.residues)

    def select_rows(self, selection: NDArray[np.integer] | NDArray[np.bool_]) -> Self:
        """Return the MSA of the rows in `selection`, which holds indices or a (N,) mask."""
        return type(self)(self.residues[selection], self.insertions[selection])

    def compute_coverage(self) -> NDArray[np.floating]:
        """Return the (N,) fraction of the query's columns that each row covers."""
        return (self.residues != GAP).mean(1)

    def compute_weights(self) -> NDArray[np.float32]:
        """Return (N,) reciprocal counts of the rows that match a row in over 80% of columns. Their sum is Neff."""
        threshold = _NEIGHBOUR_IDENTITY * self.residues.shape[1]
        return np.reciprocal(_count_neighbours(np.ascontiguousarray(self.residues), threshold))

    def select_distinct_rows(self, max_identity: float, max_row_count: int) -> NDArray[np.int64]:
        """Return the indices of up to `max_row_count` rows, chosen greedily in order.

        A row is dropped if an earlier chosen row matches more than `max_identity` of its residues.
        """
        return _select_distinct_rows(np.ascontiguousarray(self.residues), max_identity, max_row_count)


def compile_filters() -> None:
    """Compile the weighting and filtering kernels into Numba's on-disk cache."""
    msa = Msa.from_alignment(Alignment.from_sequence("A"))
    msa.compute_weights()
    msa.select_distinct_rows(0.9, 1)


@njit(cache=True, nogil=True)
def _count_neighbours(residues: ResidueCodes, threshold: float) -> NDArray[np.float32]:
    counts = np.ones(len(residues), np.float32)
    for i in range(len(residues)):
        first = residues[i]
        for j in range(i):
            second, identical_count = residues[j], np.uint16(0)
            for k in range(len(first)):
                identical_count = np.uint16(identical_count + (first[k] == second[k]))
            if identical_count > threshold:
                counts[i] += 1
                counts[j] += 1
    return counts


@njit(cache=True, nogil=True)
def _select_distinct_rows(residues: ResidueCodes, max_identity: float, max_row_count: int) -> NDArray[np.int64]:
    selected, count = np.empty(min(len(residues), max_row_count), np.int64), 0
    for i in range(len(residues)):
        first = residues[i]
        residue_count = (first != GAP).sum()
        for j in selected[:count]:
            second, identical_count = residues[j], np.uint16(0)
            for k in range(len(first)):
                identical_count = np.uint16(identical_count + ((first[k] == second[k]) & (first[k] != GAP)))
            if identical_count > max_identity * residue_count:
                break
        else:
            selected[count] = i
            count += 1
            if count == max_row_count:
                break
    return selected[:count]
