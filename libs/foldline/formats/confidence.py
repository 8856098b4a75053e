"""Confidence in output files: pLDDT from 0 to 100, in AlphaFold's four bands."""

import json
from dataclasses import dataclass

import numpy as np

from foldline.structure.backbone import Floats

UNIT = "predicted CA-lDDT, from 0 to 100"


@dataclass(frozen=True)
class ConfidenceBand:
    """A range of pLDDT, with its AlphaFold category and colour."""

    low: int
    high: int  # exclusive, except for 100
    letter: str
    name: str
    colour: str


BANDS = (
    VERY_HIGH := ConfidenceBand(90, 100, "H", "very high", "#0053d6"),
    CONFIDENT := ConfidenceBand(70, 90, "M", "confident", "#65cbf3"),
    LOW := ConfidenceBand(50, 70, "L", "low", "#ffdb13"),
    VERY_LOW := ConfidenceBand(0, 50, "D", "very low", "#ff7d45"),
)


def get_confidence_band(plddt: float) -> ConfidenceBand:
    """Return the band of a pLDDT from 0 to 100."""
    return next((band for band in BANDS if plddt >= band.low), VERY_LOW)


def convert_to_plddt(lddt: Floats) -> Floats:
    """Convert lDDT from 0 to 1 to pLDDT from 0 to 100. It is rounded here, so that all files agree."""
    return np.round(100 * lddt.astype(np.float64), 2)


def compute_mean_plddt(lddt: Floats) -> float:
    """Return the mean pLDDT, from 0 to 100, of (L,) `lddt` from 0 to 1."""
    return round(float(convert_to_plddt(lddt).mean()), 2)


def write_confidence(lddt: Floats, first_residue_number: int = 1) -> bytes:
    """Format (L,) `lddt` from 0 to 1 as AlphaFold's confidence JSON, with the unit added."""
    scores = convert_to_plddt(lddt).tolist()
    record = {
        "residueNumber": list(range(first_residue_number, first_residue_number + len(scores))),
        "confidenceScore": scores,
        "confidenceCategory": [get_confidence_band(score).letter for score in scores],
        "confidenceUnit": UNIT,
    }
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
