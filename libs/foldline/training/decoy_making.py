"""Making decoys as hard as a new protein's models: of chains that the geometry network has not trained on."""

from dataclasses import replace

import numpy as np
import torch
from biotite.structure import AtomArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from foldline.allatom.engine import Engine
from foldline.allatom.schedules import TETHERED_SCHEDULE
from foldline.core.alignment import Alignment
from foldline.core.bins import AXES, UNKNOWN_LABEL, compute_pair_labels
from foldline.core.geometry import Geometry
from foldline.core.msa import Msa
from foldline.folding.protocol import COMBINATION_COUNT, BackboneSampler
from foldline.geometry.evidence import Evidence
from foldline.geometry.predictor import GeometryPredictor
from foldline.geometry.views import SequenceView
from foldline.search.profiles import build_profile
from foldline.structure.backbone import Floats
from foldline.training.corpus import CorpusChain
from foldline.training.decoys import Decoys, FoldingRound
from foldline.training.examples import subsample_msa
from foldline.training.homologues import HomologueCache, build_chain_library
from foldline.training.simulation import mutate_sequence, simulate_msa

_LENGTHS = range(50, 201)


def select_unseen_chains(corpus: list[CorpusChain], seen: list[CorpusChain]) -> list[CorpusChain]:
    """Return a compact chain of each training cluster that has none in `seen`. Short ones and new families lead."""
    rng, clusters, families = (
        np.random.default_rng(0),
        {chain.cluster for chain in seen},
        {chain.family for chain in seen},
    )
    chains = {
        chain.cluster: chain
        for chain in corpus
        if chain.split == "train"
        and chain.cluster not in clusters
        and len(chain.sequence) in _LENGTHS
        and chain.contacts_per_residue >= 0.4
        and chain.profile is not None
        and "X" not in chain.sequence
    }
    return sorted(
        chains.values(), key=lambda chain: len(chain.sequence) * rng.lognormal(0.2 * (chain.family in families), 0.15)
    )


class DecoyMaker:
    """Predicts and folds a chain with degraded evidence."""

    def __init__(self, predictor: GeometryPredictor, corpus: list[CorpusChain], homologues: HomologueCache) -> None:
        self._predictor, self._homologues = predictor, homologues
        self._library = build_chain_library([chain for chain in corpus if chain.split == "train"])

    @torch.no_grad()
    def make_decoys(self, chain: CorpusChain, model_count: int) -> Decoys:
        """Return a round with the language model one from an MSA alone, and models that no round would make."""
        rng, network = chain.create_rng(), self._predictor.network
        variant = mutate_sequence(chain.sequence, rng) if rng.random() < 0.5 else chain.sequence
        language = SequenceView(variant).compute_features(self._predictor.language_model, network.projection)
        first = [Evidence(chain.sequence, language, self._draw_msa(chain, 3.8, rng) if rng.random() < 0.6 else None)]
        hits = self._library.search_templates(build_profile(Alignment.from_sequence(chain.sequence)))
        hits = [hit for hit in hits if hit.name != chain.id]
        if hits and rng.random() < (0.6 if hits[0].pvalue < 1e-6 else 0.12):
            first.append(replace(first[0], templates=hits[: rng.integers(1, 11)]))
        second = [Evidence(chain.sequence, msa=self._draw_msa(chain, 5, rng))]
        rounds = [self._fold_round(evidence, model_count, rng) for evidence in (first, second)]

        start = rounds[rng.integers(2)].predictions[0]
        others = {"steered": _fold_backbone(chain.sequence, _mix_with_native(start, chain.backbone, rng), rng)}
        if rng.random() < 0.15:
            others["mirrored"] = _fold_backbone(chain.sequence, _mirror_geometry(start), rng)
        others |= {f"threaded {n}": hit.backbone for n, hit in enumerate(hits[:3]) if hit.matched.mean() > 0.6}
        return Decoys(rounds, others)

    def _draw_msa(self, chain: CorpusChain, log_depth: float, rng: np.random.Generator) -> Msa:
        depth = int(np.clip(rng.lognormal(log_depth, 0.8), 4, 500))
        if self._homologues.has_msa(chain) and rng.random() < 0.8:
            return subsample_msa(self._homologues.read_msa(chain), depth, rng)
        covariation = self._predictor.network.pair_input.covariation
        return simulate_msa(chain, np.arange(len(chain.sequence)), depth, covariation, rng)

    def _fold_round(self, branches: list[Evidence], model_count: int, rng: np.random.Generator) -> FoldingRound:
        sequence = branches[0].sequence
        predictions = [
            self._predictor.predict_from_evidence(
                replace(branch, msa=None), [branch.msa] if branch.msa else [], (), False
            ).geometry
            for branch in branches
        ]
        samplers = [BackboneSampler(sequence, geometry) for geometry in predictions]
        first = int(rng.integers(COMBINATION_COUNT))
        folded = [
            samplers[number % len(samplers)].fold_backbone(0, number) for number in range(first, first + model_count)
        ]
        return FoldingRound(
            predictions, np.stack([model.coordinates for model in sorted(folded, key=lambda model: model.energy)])
        )


def relax_random_decoy(chain: CorpusChain, decoys: Decoys, engine: Engine) -> AtomArray:
    """Return the native or a decoy with side chains, so that having them says nothing of accuracy."""
    rng = chain.create_rng()
    candidates = [
        chain.backbone,
        decoys.others["steered"],
        *(b for entry in decoys.rounds for b in entry.backbones[:3]),
    ]
    complete = [backbone for backbone in candidates if np.isfinite(backbone).all()]
    return engine.relax_backbone(chain.sequence, complete[rng.integers(len(complete))], None, 0, TETHERED_SCHEDULE)[0]


def _fold_backbone(sequence: str, geometry: Geometry, rng: np.random.Generator) -> Floats:
    return BackboneSampler(sequence, geometry).fold_backbone(0, int(rng.integers(COMBINATION_COUNT))).coordinates


def _mix_with_native(geometry: Geometry, native: Floats, rng: np.random.Generator) -> Geometry:
    """Imitate a better predictor, by mixing the blurred native geometry into some segments."""
    along = gaussian_filter1d(rng.normal(0, 6, len(native)), 5) + rng.normal(0.3, 1)
    share = softmax(np.stack([along, 0 * along]), 0)[0].astype(np.float32)
    arrays = {}
    for name, labels in compute_pair_labels(native).items():
        spread = np.eye(AXES[name].count + 1, dtype=np.float32)
        spread[1:, 1:] = gaussian_filter1d(spread[1:, 1:], 2, mode="reflect" if name in ("dist", "phi") else "wrap")
        weight = (share[:, None] * share * (labels != UNKNOWN_LABEL))[..., None]
        arrays[name] = (1 - weight) * getattr(geometry, name) + weight * spread[labels.clip(0)]
    return replace(geometry, **arrays)


def _mirror_geometry(geometry: Geometry) -> Geometry:
    """Mirror the orientations of distant pairs, which keeps L residues and right-handed helices."""
    rows = np.arange(len(geometry))
    distant, turned = (np.abs(rows - rows[:, None]) > 6)[..., None], [0, *range(AXES["omega"].count, 0, -1)]
    omega, theta = (np.where(distant, p[..., turned], p) for p in (geometry.omega, geometry.theta))
    return replace(geometry, omega=omega, theta=theta)
