"""Fitting of the covariation features' parameters, so that they predict contacts in real MSAs without a network."""

import numpy as np
import torch
from torch.nn import functional as F

from foldline.core.msa import GAP, Msa
from foldline.geometry.covariation import PROPERTY_COUNT, Covariation, compute_msa_features
from foldline.structure.backbone import compute_distances, compute_virtual_cb
from foldline.training.corpus import CorpusChain
from foldline.training.examples import draw_crop, subsample_msa
from foldline.training.homologues import HomologueCache
from foldline.training.simulation import SUBSTITUTIONS

_MAX_STEP_COUNT, _MIN_DEPTH = 2000, 100


def fit_covariation(chains: list[CorpusChain], homologues: HomologueCache, steps: int | None = None) -> Covariation:
    """Return the fitted module. Without a deep enough MSA, its basis stays BLOSUM62's principal components."""
    # Chains supplied with an MSA have the most diverse ones, so they are sampled three times as often.
    eligible_chains = [chain for chain in chains if chain.split == "train"] + [
        chain for chain in chains if chain.split == "aligned"
    ] * 3
    eligible_chains = [chain for chain in eligible_chains if len(homologues.read_alignment(chain).rows) >= _MIN_DEPTH]
    steps = min(steps or _MAX_STEP_COUNT, _MAX_STEP_COUNT)
    rng, covariation, offset = np.random.default_rng(0), Covariation(), torch.tensor(-3.5, requires_grad=True)
    centring = np.eye(GAP) - 1 / GAP
    values, vectors = np.linalg.eigh(centring @ SUBSTITUTIONS @ centring)
    start = torch.tensor(vectors * np.sqrt(values.clip(0) / values[-1]))[:, 1 - PROPERTY_COUNT :]
    covariation.basis.data = torch.block_diag(start, torch.ones(1, 1)).float()
    covariation.log_importance.data[-1] = -3  # of gaps

    others = [offset, *(parameter for name, parameter in covariation.named_parameters() if name != "basis")]
    optimizer = torch.optim.Adam([{"params": [covariation.basis], "lr": 0.012}, {"params": others, "lr": 0.03}])
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for index in rng.integers(len(eligible_chains), size=steps) if eligible_chains else ():
        chain = eligible_chains[index]
        rows, msa = (
            draw_crop(chain, 80, rng),
            subsample_msa(homologues.read_msa(chain), int(rng.integers(60, 300)), rng),
        )
        features = compute_msa_features(Msa(msa.residues[:, rows], msa.insertions[:, rows]), torch.device("cpu"))
        _, corrected, pattern_score = covariation.compute_scores(covariation.compute_couplings(features))
        distance = torch.from_numpy(compute_distances(compute_virtual_cb(chain.backbone[rows])))
        is_included = distance.isfinite().triu(6)
        logits = corrected / 2 + pattern_score + offset
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(logits[is_included], (distance[is_included] < 8).float()).backward()
        optimizer.step()
        decay.step()
    return covariation.requires_grad_(False)
