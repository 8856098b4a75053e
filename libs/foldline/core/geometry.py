"""Predicted inter-residue geometry, from Foldline's network or another predictor."""

from dataclasses import dataclass

from foldline.structure.backbone import Floats


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """Probabilities over equal bins, as (L, L, bins) with no contact in bin 0. Angles may have any number of bins."""

    dist: Floats
    omega: Floats
    theta: Floats
    phi: Floats
    torsions: Floats | None = None  # (L, 36, 36) over phi and psi, from -180°
    cis: Floats | None = None  # (L,) probability that the peptide bond after the residue is cis

    def __len__(self) -> int:
        return len(self.dist)

    def get_arrays(self) -> dict[str, Floats]:
        """Return the arrays that are present, by field name."""
        return {name: array for name, array in vars(self).items() if array is not None}
