"""Inference with trRefine, from a first round of folding to the geometry for a second."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from foldline.core.geometry import Geometry
from foldline.nn.device import select_device
from foldline.nn.logits import Logits, convert_to_geometry
from foldline.nn.weights import load_network
from foldline.nn.windows import WINDOW_LENGTH, average_window_logits
from foldline.trrefine.network import FirstRound, TrRefineArchitecture, TrRefineNetwork
from foldline.weights import TRREFINE


class GeometryRefiner:
    """The trained trRefine network, applied to chains of any length."""

    def __init__(self, weights_path: Path = TRREFINE) -> None:
        self.network = load_network(weights_path, TrRefineNetwork, TrRefineArchitecture).to(select_device())

    @torch.no_grad()
    def refine_geometry(self, first_round: FirstRound) -> Geometry:
        """Return the (L, L, bins) geometry that the network predicts from `first_round`."""

        def predict_window(rows: NDArray[np.int64]) -> Logits:
            # As in the geometry network, one window averages both patch phases, and several windows alternate them.
            phases = (0, 1) if len(first_round.sequence) <= WINDOW_LENGTH else (int(rows[-1]) % 2,)
            phase_logits = [self.network(first_round, rows, phase) for phase in phases]
            return {name: torch.stack([logits[name] for logits in phase_logits]).mean(0) for name in phase_logits[0]}

        return convert_to_geometry(average_window_logits(len(first_round.sequence), predict_window))
