"""The scales on which benchmarks expect a residue's confidence."""

import math
from enum import StrEnum


class ConfidenceScale(StrEnum):
    """The unit of the B-factor column."""

    plddt = "plddt"  # CAMEO, and CASP from round 15
    fraction = "fraction"
    error = "error"  # CASP through round 14

    @property
    def meaning(self) -> str:
        """The scale in words."""
        return {
            ConfidenceScale.plddt: "the predicted CA-lDDT, from 0 to 100",
            ConfidenceScale.fraction: "the predicted CA-lDDT, from 0 to 1",
            ConfidenceScale.error: "the estimated error in Angstroms",
        }[self]

    def convert_lddt(self, lddt: float) -> float:
        """Convert `lddt` from 0 to 1 to this scale. The error, in Å, follows trRosetta2's empirical formula."""
        if self is ConfidenceScale.error:
            return 1.5 * math.exp(4 * (0.7 - lddt))
        return 100 * lddt if self is ConfidenceScale.plddt else lddt
