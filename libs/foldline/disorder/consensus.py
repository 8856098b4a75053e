"""Disorder as disagreement among models (paper, 2.7)."""

import numpy as np
from biotite.structure import superimpose

from foldline.disorder.calls import Calls
from foldline.structure.backbone import Floats

RMSF_LIMIT = 2.0  # Å
_ITERATION_COUNT = 20


def call_by_consensus(traces: Floats) -> Calls:
    """Return each residue's RMSF in Å, and its call, for CA coordinates `traces` of shape (models, L, 3).

    Superposition on the whole chain would let a flexible terminus increase the RMSF of the core. So it is restricted to
    the half with the lowest RMSF, and then extended to every residue within `RMSF_LIMIT`.
    """
    core, mean = np.ones(traces.shape[1], bool), traces[0]
    for iteration in range(_ITERATION_COUNT):
        fitted = superimpose(mean, traces, core)[0]
        mean = fitted.mean(0)
        rmsf = np.sqrt(np.square(fitted - mean).sum(-1).mean(0))
        core = rmsf <= max(np.median(rmsf), RMSF_LIMIT * (iteration >= _ITERATION_COUNT // 2))
    return Calls.from_scores(RMSF_LIMIT, rmsf, rmsf > RMSF_LIMIT)
