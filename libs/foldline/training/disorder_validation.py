"""Validation of a disorder network, and the choices made on it: output weights, smoothing, calibration, threshold."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from torch import Tensor

from foldline.core.sequence import batch_by_residue_count
from foldline.disorder.calls import find_runs
from foldline.disorder.network import DisorderNetwork, smooth_values
from foldline.structure.backbone import Floats
from foldline.training.disorder_examples import DISORDER, Example

_MIN_REGION_LENGTH = 10  # DisProt's definition of a disordered region
_SMOOTHING_SIGMAS = (1.5, 3.0, 5.0)
_BLEND_STEPS = 4
_BATCH_RESIDUES = 20_000
_SEQUENCE_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
_MAX_CONSTRUCT_ERROR_RATE = 0.04  # of the residues of domains and helices in constructs, called disordered
_GROUPS = {
    "chezod": ("chezod",),
    "pdb_missing": ("pdb_missing",),
    "experimental": ("chezod", "pdb_missing"),
    "predicted": ("predicted",),
    "construct": ("construct",),
}
_CALIBRATION_SOURCES = ("chezod", "pdb_missing", "predicted")


def compute_binary_labels(example: Example) -> Floats:
    """Return (L,) labels of 0, 1 or NaN. Except in CheZOD, disordered runs of under 10 residues are unknown."""
    targets = example.targets[:, DISORDER]
    labels = np.where(targets < 0.5, 0, np.nan)
    for run in find_runs(targets >= 0.5, 1 if example.source == "chezod" else _MIN_REGION_LENGTH):
        labels[run] = 1
    return labels


def compute_roc_aucs(scores: Tensor, is_positive: Tensor) -> Tensor:
    """Return the ROC AUC of each row of (K, N) `scores`, which are assumed to have no ties."""
    ordered = is_positive[scores.argsort(1)]
    return ((~ordered).cumsum(1) * ordered).sum(1) / (is_positive.sum() * (~is_positive).sum())


class Validator:
    """Scores and calibrates networks on `examples`, whose concatenated residues the networks read as `inputs`."""

    def __init__(self, examples: Sequence[Example], inputs: Tensor) -> None:
        self._lengths, self._inputs, device = [len(example.sequence) for example in examples], inputs, inputs.device
        labels = np.concatenate([compute_binary_labels(example) for example in examples])
        sources = np.repeat([example.source for example in examples], self._lengths)

        def select_rows(names: Sequence[str]) -> Tensor:
            return torch.from_numpy(np.flatnonzero(np.isin(sources, names) & np.isfinite(labels))).to(device)

        self._is_disordered = torch.from_numpy(labels == 1).to(device)
        groups = {name: select_rows(names) for name, names in _GROUPS.items()}
        self._groups = {name: rows for name, rows in groups.items() if len(self._is_disordered[rows].unique()) == 2}
        self._calibration_rows = select_rows(_CALIBRATION_SOURCES).cpu().numpy()
        self._ordered_construct_rows = np.flatnonzero((sources == "construct") & (labels == 0))

    @torch.no_grad()
    def _compute_logits(self, network: DisorderNetwork) -> tuple[Tensor, Tensor]:
        batches = list(batch_by_residue_count(self._lengths, _BATCH_RESIDUES, int))
        results = [*map(network.compute_logits, self._inputs.split([*map(sum, batches)]), batches, strict=True)]
        return torch.cat([logits for logits, _ in results]), torch.cat([mask for _, mask in results])

    def _compute_scores(self, network: DisorderNetwork, sequence_log_odds: Tensor | None) -> Tensor:
        scores = network.compute_log_odds(*self._compute_logits(network))
        return scores if sequence_log_odds is None else scores + network.sequence_weight * sequence_log_odds

    def _compute_group_aucs(self, scores: Tensor) -> Tensor:
        return torch.stack(
            [compute_roc_aucs(scores[:, rows], self._is_disordered[rows]) for rows in self._groups.values()]
        )

    def evaluate_network(self, network: DisorderNetwork, sequence_log_odds: Tensor | None = None) -> dict[str, float]:
        """Return the ROC AUC of each group of validation examples, and their `mean`."""
        aucs = self._compute_group_aucs(self._compute_scores(network, sequence_log_odds)[None])[:, 0]
        return dict(zip([*self._groups, "mean"], [*aucs.tolist(), float(aucs.mean())], strict=True))

    def select_output_weights(self, network: DisorderNetwork) -> None:
        """Set the smoothing and the convex combination of standardized outputs that have the highest mean AUC.

        The combination keeps the mean and the standard deviation of the disorder output, and always includes it.
        """
        logits, mask = self._compute_logits(network)
        deviations, means = torch.std_mean(logits[mask], 0)
        grid = product(range(_BLEND_STEPS + 1), repeat=logits.shape[1])
        shares = logits.new_tensor([row for row in grid if sum(row) == _BLEND_STEPS and row[DISORDER]]) / _BLEND_STEPS
        weights = shares * deviations[DISORDER] / deviations
        smoothed = [smooth_values(logits.T, mask, sigma)[:, mask] for sigma in _SMOOTHING_SIGMAS]
        aucs = torch.cat([self._compute_group_aucs(weights @ outputs).mean(0) for outputs in smoothed])
        sigma_index, weight_index = divmod(int(aucs.argmax()), len(weights))
        network.smoothing_sigma.fill_(_SMOOTHING_SIGMAS[sigma_index])
        network.output_weights.copy_(weights[weight_index])
        network.output_bias.copy_(means[DISORDER] - means @ weights[weight_index])

    def select_sequence_weight(self, network: DisorderNetwork, sequence_log_odds: Tensor) -> None:
        """Set the weight of the sequence network's (N,) log odds that has the highest mean AUC."""
        scores = self._compute_scores(network, None)
        shares = scores.new_tensor(_SEQUENCE_SHARES)
        weights = shares / (1 - shares) * scores.std() / sequence_log_odds.std()
        aucs = self._compute_group_aucs(scores + weights[:, None] * sequence_log_odds).mean(0)
        network.sequence_weight.copy_(weights[aucs.argmax()])

    def calibrate_network(
        self, network: DisorderNetwork, prevalence: float, sequence_log_odds: Tensor | None = None
    ) -> dict[str, float]:
        """Apply Platt scaling for proteins whose disordered fraction is `prevalence`, and set the threshold.

        The threshold has the highest Matthews correlation among those that keep the domains of constructs ordered.
        """
        scores = self._compute_scores(network, sequence_log_odds).double().cpu().numpy()
        rows, is_disordered = self._calibration_rows, self._is_disordered.cpu().numpy()
        positives, negatives = scores[rows[is_disordered[rows]]], scores[rows[~is_disordered[rows]]]

        def compute_loss(line: Floats) -> float:
            positive_term = prevalence * log_expit(line[0] * positives + line[1]).mean()
            return -float(positive_term + (1 - prevalence) * log_expit(-line[0] * negatives - line[1]).mean())

        slope, offset = minimize(compute_loss, [1.0, 0.0]).x
        network.output_weights.mul_(slope)
        network.output_bias.mul_(slope).add_(offset)
        if sequence_log_odds is not None:
            network.sequence_weight.mul_(slope)
        thresholds = np.arange(20, 81, 5) / 100

        def compute_call_rates(values: Floats) -> Floats:
            return (expit(slope * values + offset) >= thresholds[:, None]).sum(1) / max(len(values), 1)

        sensitivity, false_positive_rate = compute_call_rates(positives), compute_call_rates(negatives)
        called = prevalence * sensitivity + (1 - prevalence) * false_positive_rate
        ratios = prevalence * (1 - prevalence) / np.maximum(called * (1 - called), 1e-9)
        correlations = (sensitivity - false_positive_rate) * np.sqrt(ratios)
        construct_errors = compute_call_rates(scores[self._ordered_construct_rows])
        index = np.lexsort([-correlations, np.maximum(construct_errors, _MAX_CONSTRUCT_ERROR_RATE)])[0]
        network.threshold.fill_(thresholds[index])
        statistics = {
            "threshold": thresholds,
            "matthews": correlations,
            "sensitivity": sensitivity,
            "false_positive_rate": false_positive_rate,
            "construct_error_rate": construct_errors,
        }
        return {name: float(values[index]) for name, values in statistics.items()}
