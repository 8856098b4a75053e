"""trRosetta2's bins. Bin 0 means no contact; bin k covers `lower + step * [k - 1, k)`."""

from dataclasses import dataclass
from math import pi

import numpy as np
from numpy.typing import NDArray

from foldline.structure.backbone import Floats, compute_pair_geometry, compute_torsions

UNKNOWN_LABEL = -100  # the label that PyTorch's cross entropy ignores
CONTACT_BINS = slice(1, 13)  # CB within 8 Å
TORSION_BINS = 36


@dataclass(frozen=True)
class BinAxis:
    """`count` equal bins from `lower` to `upper`, in Å or radians."""

    lower: float
    upper: float
    count: int  # without the no-contact bin

    @property
    def step(self) -> float:
        """Return the width of one bin."""
        return (self.upper - self.lower) / self.count

    @property
    def centres(self) -> Floats:
        """Return the (count,) bin centres."""
        return self.lower + self.step * (np.arange(self.count) + 0.5)

    def find_bins(self, values: Floats) -> NDArray[np.int64]:
        """Return the zero-based bin of each of `values`, clamped to the first and last bin."""
        return np.clip((np.nan_to_num(values) - self.lower) / self.step, 0, self.count - 1).astype(np.int64)


AXES = {
    "dist": BinAxis(2.0, 20.0, 36),
    "omega": BinAxis(-pi, pi, 36),
    "theta": BinAxis(-pi, pi, 36),
    "phi": BinAxis(0.0, pi, 18),
}
ANGLES = ("omega", "theta", "phi")
TORSION_AXIS = BinAxis(-pi, pi, TORSION_BINS)


def compute_pair_labels(backbone: Floats) -> dict[str, NDArray[np.int64]]:
    """Return each geometry's (L, L) bins of (L, 4, 3) `backbone`; UNKNOWN_LABEL on the diagonal and at NaN."""
    maps = compute_pair_geometry(backbone)
    is_distant = maps["dist"] >= AXES["dist"].upper
    is_unknown = np.isnan(maps["dist"]) | np.eye(len(backbone), dtype=bool)
    return {
        name: np.where(is_unknown, UNKNOWN_LABEL, np.where(is_distant, 0, axis.find_bins(maps[name]) + 1))
        for name, axis in AXES.items()
    }


def compute_torsion_labels(backbone: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the (L,) joint (phi, psi) bins of (L, 4, 3) `backbone`, and (L,) flags of a following cis bond."""
    phi, psi, omega = compute_torsions(backbone).T
    joint_bins = TORSION_AXIS.find_bins(phi) * TORSION_BINS + TORSION_AXIS.find_bins(psi)
    return np.where(np.isnan(phi + psi), UNKNOWN_LABEL, joint_bins), np.where(
        np.isnan(omega), UNKNOWN_LABEL, np.abs(omega) < pi / 2
    )
