"""Validation of a refinement's starting model, and warnings about it."""

import numpy as np

from foldline.core.sequence import check_length, standardize_sequence
from foldline.errors import InputError
from foldline.formats.traces import Trace
from foldline.structure.backbone import has_frame
from foldline.structure.rebuild import find_chain_breaks


def check_start(trace: Trace) -> None:
    """Raise InputError if `trace` has an unsupported length, mostly lacks N and C, or has an unknown residue."""
    check_length(len(trace.labels))
    if has_frame(trace.backbone).mean() < 0.5:
        raise InputError("it has CA atoms without the rest of the backbone; refinement needs N, CA and C")
    if (index := standardize_sequence(trace.sequence).find("X")) >= 0:
        raise InputError(
            f"residue {trace.format_label(index)} is no known amino acid, and cannot be built; name it or remove it"
        )


def describe_chain_breaks(trace: Trace) -> list[str]:
    """Return a warning for each chain break in `trace`."""
    return [
        f"The chain is broken between residues {trace.format_label(index - 1)} and {trace.format_label(index)}, "
        "and stays so."
        for index in np.flatnonzero(find_chain_breaks(trace.coordinates)).tolist()
    ]
