"""Accuracy estimation for models of any length, given a geometry prediction."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from foldline.accuracy.estogram import AccuracyEstimate
from foldline.accuracy.features import CandidateModel, PredictionFeatures
from foldline.accuracy.network import AccuracyArchitecture, AccuracyNetwork, compute_expected_lddt
from foldline.core.geometry import Geometry
from foldline.nn.device import select_device
from foldline.nn.logits import Logits, convert_to_logits
from foldline.nn.weights import load_network
from foldline.nn.windows import average_window_logits

_MAX_PAIRS_PER_BATCH = 60_000  # larger batches exceed the CPU cache
_MAX_PAIRS_PER_GROUP = 10_000_000  # over the models that share one set of prediction features
_OUTPUT_NAMES = ("ca", "estogram", "mask")


class AccuracyEstimator:
    """A trained accuracy network, applied in windows and batches."""

    def __init__(self, weights_path: Path) -> None:
        self.device = select_device()
        self.network = load_network(weights_path, AccuracyNetwork, AccuracyArchitecture).to(self.device)

    @torch.no_grad()
    def estimate_accuracy(
        self, sequence: str, geometry: Geometry, candidates: Iterable[CandidateModel], with_estograms: bool = False
    ) -> Iterator[AccuracyEstimate]:
        """Yield an estimate for each candidate, in order. Consecutive ones with the same residues share a batch."""
        for rows, matching_candidates in groupby(candidates, lambda candidate: candidate.rows.tolist()):
            group_size = max(_MAX_PAIRS_PER_GROUP // (len(rows) ** 2 * (10 if with_estograms else 1)), 1)
            while group := list(islice(matching_candidates, group_size)):
                logits = average_window_logits(
                    len(rows), partial(self._predict_window, sequence, geometry, group, with_estograms)
                )
                for index in range(len(group)):
                    yield _convert_logits(
                        {name: logits.pop(key) for name in _OUTPUT_NAMES if (key := f"{name} {index}") in logits}
                    )

    def _predict_window(
        self,
        sequence: str,
        geometry: Geometry,
        group: list[CandidateModel],
        with_estograms: bool,
        window: NDArray[np.int64],
    ) -> Logits:
        rows, batch_size = group[0].rows[window], max(_MAX_PAIRS_PER_BATCH // len(window) ** 2, 1)
        logits: Logits = {}
        prediction = PredictionFeatures(sequence, convert_to_logits(geometry, rows, self.device), rows)
        for start in range(0, len(group), batch_size):
            for name, values in self.network(prediction, group[start : start + batch_size], with_estograms).items():
                logits |= {f"{name} {index}": model_logits for index, model_logits in enumerate(values, start)}
        return logits


def _convert_logits(logits: Logits) -> AccuracyEstimate:
    lddt = compute_expected_lddt(logits["ca"]).numpy()
    if "estogram" not in logits:
        return AccuracyEstimate(lddt=lddt)
    estogram, mask = logits["estogram"].softmax(-1), logits["mask"][..., 0].sigmoid()
    return AccuracyEstimate(lddt=lddt, estogram=estogram.half().numpy(), mask=mask.half().numpy())
