"""DeepAccNet's estogram: for each pair, the distribution of the model's CB distance minus the true distance."""

from dataclasses import dataclass

from foldline.structure.backbone import Floats

ESTOGRAM_EDGES = (-20, -15, -10, -4, -2, -1, -0.5, 0.5, 1, 2, 4, 10, 15, 20)  # Å
ESTOGRAM_BIN_COUNT, ESTOGRAM_CENTRE_BIN = len(ESTOGRAM_EDGES) + 1, len(ESTOGRAM_EDGES) // 2


@dataclass(frozen=True, kw_only=True)
class AccuracyEstimate:
    """The predicted accuracy of the L residues that a model has."""

    lddt: Floats  # (L,) CA-lDDT, from 0 to 1; the global score is its mean
    estogram: Floats | None = None  # (L, L, 15) probabilities
    mask: Floats | None = None  # (L, L) probability that the true CB distance is under 15 Å
