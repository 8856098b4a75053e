"""Fitting of ResidueDisorder to an engine: weights for its energy terms, then the paper's constants (2.1, 2.3, 2.4)."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from foldline.core.files import write_atomically
from foldline.core.geometry import Geometry
from foldline.core.sequence import AMINO_ACIDS
from foldline.disorder.order_score import Parameters, compute_order_scores, is_disordered
from foldline.folding.protocol import BackboneSampler
from foldline.structure.backbone import Floats
from foldline.training.disorder_sets import LabelledProtein, read_labelled_proteins

if TYPE_CHECKING:
    from foldline.allatom.tmol_engine import TmolEngine

type EnergyTerms = Mapping[str, Floats]  # each term's (L,) energies, averaged over a protein's models

CATEGORIES = ("0%", "30%", "50%", "70%", "100%")
_CATEGORY_SIZES = (16, 12, 8, 4, 10)  # CheZOD has few short proteins in the middle categories
_LENGTHS = range(35, 111)
_HALF_WINDOWS = (0, 1, 2, 3, 5, 7, 10, 15)  # the paper stops at 5, and the application's later sets at 10
# Without a relax, repulsion and bonded terms measure the program that built the backbone, so they are not fitted.
_FITTED_TERMS = (
    *("fa_ljatr", "fa_lk", "fa_elec", "hbond", "disulfide"),
    *("rama", "omega", "dunbrack_rot", "dunbrack_semirot", "ref"),
)
_MODEL_COUNT, _TERM_HALF_WINDOW = 2, 7
_WEIGHT_PENALTY = 0.003  # on the squared deviation of the weights from their mean


def get_disorder_category(protein: LabelledProtein) -> str:
    """Return the protein's category in the paper's Table 1, which divides by fifths of disorder."""
    return CATEGORIES[min(int(5 * np.nanmean(protein.labels)), 4)]


def select_fitting_proteins(directory: Path) -> list[LabelledProtein]:
    """Return 50 short CheZOD training proteins, with the categories interleaved so that a prefix is balanced too."""
    proteins = [
        protein
        for protein in read_labelled_proteins(directory, "train_chezod")
        if len(protein.sequence) in _LENGTHS and {*protein.sequence} <= {*AMINO_ACIDS}
    ]
    shuffled = [proteins[index] for index in np.random.default_rng(0).permutation(len(proteins))]
    groups = [
        [protein for protein in shuffled if get_disorder_category(protein) == category][:size]
        for category, size in zip(CATEGORIES, _CATEGORY_SIZES, strict=True)
    ]
    return [protein for row in zip_longest(*groups) for protein in row if protein]


def compute_mean_energy_terms(sequence: str, geometry: Geometry, engine: TmolEngine, seed: int) -> dict[str, Floats]:
    """Return each fitted term's (L,) energies, averaged over models that are folded under the predicted `geometry`."""
    sampler = BackboneSampler(sequence, geometry)
    backbones = [sampler.fold_backbone(seed, index).coordinates for index in range(_MODEL_COUNT)]
    terms = [engine.compute_residue_energy_terms(sequence, backbone, seed) for backbone in backbones]
    return {name: np.mean([row[name] for row in terms], 0) for name in _FITTED_TERMS}


def fit_term_weights(terms: Sequence[EnergyTerms], proteins: Sequence[LabelledProtein]) -> dict[str, float]:
    """Return non-negative term weights from a logistic regression of the labels on window means of `terms`."""
    labels = np.concatenate([protein.labels for protein in proteins])
    columns = [
        np.concatenate([compute_order_scores(row[name], _TERM_HALF_WINDOW) for row in terms]) for name in _FITTED_TERMS
    ]
    features, signs = np.stack(columns, 1)[np.isfinite(labels)], 2 * labels[np.isfinite(labels)] - 1
    features -= features.mean(0)

    def compute_loss(values: Floats) -> float:
        bias, weights = values[0], values[1:]
        penalty = _WEIGHT_PENALTY * np.square(weights - weights.mean()).sum()
        return float(penalty - log_expit(signs * (features @ weights + bias)).mean())

    bounds = [(None, None), *[(0, None)] * len(_FITTED_TERMS)]
    weights = minimize(compute_loss, np.ones(len(bounds)), bounds=bounds).x[1:]
    return dict(zip(_FITTED_TERMS, weights.round(2).tolist(), strict=True))


def compute_balanced_accuracy(
    energies: Sequence[Floats], proteins: Sequence[LabelledProtein], parameters: Parameters
) -> float:
    """Return the mean of sensitivity and specificity over the residues of `proteins`."""
    calls = np.concatenate(
        [is_disordered(compute_order_scores(row, parameters.half_window), parameters) for row in energies]
    )
    labels = np.concatenate([protein.labels for protein in proteins])
    return float(np.mean([(calls[labels == label] == label).mean() for label in (0, 1) if (labels == label).any()]))


def fit_parameters(energies: Sequence[Floats], proteins: Sequence[LabelledProtein]) -> Parameters:
    """Fit the window and the cut-off, and then the ramp, to each protein's (L,) `energies`, by grid search."""

    def select_best(candidates: list[Parameters]) -> Parameters:
        return max(candidates, key=lambda parameters: compute_balanced_accuracy(energies, proteins, parameters))

    low, high = np.percentile(np.concatenate([compute_order_scores(row, 5) for row in energies]), [1, 99])
    cutoffs = np.linspace(low, high, 41).round(2).tolist()
    flat = select_best([Parameters(half_window=half, cutoff=value) for half, value in product(_HALF_WINDOWS, cutoffs)])
    ramps = product(range(1, 11), range(3, 16, 2), [cutoff for cutoff in cutoffs[::2] if cutoff > flat.cutoff])
    ramped = [
        replace(flat, ramp_limit=limit / 10, ramp_share=share / 100, end_cutoff=end) for limit, share, end in ramps
    ]
    return select_best([flat, *ramped])


def fit_order_score(
    terms: Sequence[EnergyTerms], proteins: Sequence[LabelledProtein], energy_function: str, path: Path
) -> float:
    """Fit the term weights and the parameters, write them to `path`, and return the balanced accuracy of the fit."""
    weights = fit_term_weights(terms, proteins)
    energies = [np.sum([weight * row[name] for name, weight in weights.items()], 0) for row in terms]
    parameters = fit_parameters(energies, proteins)
    content = {"energy_function": energy_function, "term_weights": weights, "parameters": asdict(parameters)}
    write_atomically(path, json.dumps(content, indent=2).encode() + b"\n")
    return compute_balanced_accuracy(energies, proteins, parameters)
