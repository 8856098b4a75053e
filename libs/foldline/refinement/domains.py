"""Domain splitting by contacts, and selection of the domains that can be refined separately (paper, 2.9)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.structure.backbone import Floats, compute_distances, compute_virtual_cb

MAX_DOMAIN_LENGTH = 299
_MIN_DOMAIN_LENGTH, _CONTACT_DISTANCE, _MIN_SEPARATION = 40, 8.0, 4
_MAX_CROSSING_RATIO = 0.14  # contacts across a cut, divided by the contacts within its smaller side
_MAX_INTERFACE_CONTACTS = 8  # a linker alone makes fewer contacts


@dataclass(frozen=True)
class StructuralDomain:
    """A domain of a model, which may consist of several sequence segments."""

    residue_indices: NDArray[np.int64]  # zero-based and ascending
    skip_reason: str  # why it cannot be refined separately; empty if it can

    @property
    def segments(self) -> list[tuple[int, int]]:
        """Return the first and last residue number of each segment, counted from 1."""
        runs = np.split(self.residue_indices, np.flatnonzero(np.diff(self.residue_indices) > 1) + 1)
        return [(int(run[0]) + 1, int(run[-1]) + 1) for run in runs]


def _split_residues(contacts: NDArray[np.bool_], indices: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Split off the segment with the lowest ratio of crossing contacts, recursively, while it is below the limit."""
    sums = np.pad(contacts[indices[:, None], indices].cumsum(0).cumsum(1), (1, 0))
    start, stop = np.ogrid[: len(sums), : len(sums)]
    inside = sums[stop, stop] - 2 * sums + sums[start, start]
    across = sums[stop, -1] - sums[start, -1] - inside
    outside, size = sums[-1, -1] - inside - 2 * across, stop - start
    # Penalise a second cut; otherwise a flexible terminus could be assigned to the domain at the other end.
    crossing_ratio = (2 * across + _MAX_INTERFACE_CONTACTS * ((start > 0) & (stop < len(indices)))) / np.maximum(
        np.minimum(inside, outside), 1
    )
    crossing_ratio[
        (size < _MIN_DOMAIN_LENGTH)
        | (size > len(indices) - _MIN_DOMAIN_LENGTH)
        | (np.minimum(inside, outside) < 2 * _MIN_DOMAIN_LENGTH)
    ] = np.inf
    if crossing_ratio.min() > _MAX_CROSSING_RATIO:
        return [indices]
    segment = np.arange(*np.unravel_index(crossing_ratio.argmin(), crossing_ratio.shape))
    return _split_residues(contacts, indices[segment]) + _split_residues(contacts, np.delete(indices, segment))


def find_domains(backbone: Floats) -> list[StructuralDomain]:
    """Return the domains of (L, 4, 3) `backbone`, in Å, ordered by their first residue."""
    indices = np.arange(len(backbone))
    contacts = (compute_distances(compute_virtual_cb(backbone)) < _CONTACT_DISTANCE) & (
        np.abs(indices - indices[:, None]) >= _MIN_SEPARATION
    )
    parts, domains = sorted(_split_residues(contacts, indices), key=lambda part: part[0]), []
    for part in parts:
        others = [other for other in parts if other is not part]
        checks = {
            f"it has more than {MAX_DOMAIN_LENGTH} residues": len(part) > MAX_DOMAIN_LENGTH,
            "it is intertwined with another domain": any(
                part[0] < other_part[-1] and other_part[0] < part[-1] for other_part in others
            ),
            "it is in contact with another domain": np.delete(contacts[part], part, 1).sum() > _MAX_INTERFACE_CONTACTS,
        }
        domains.append(StructuralDomain(part, next((reason for reason, applies in checks.items() if applies), "")))
    return domains
