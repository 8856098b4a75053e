"""The refinement steps that use networks: scoring, proposing offspring and selecting the result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from foldline.accuracy.estimator import AccuracyEstimator
from foldline.accuracy.estogram import AccuracyEstimate
from foldline.accuracy.faults import FaultDetector
from foldline.accuracy.features import CandidateModel
from foldline.core.geometry import Geometry
from foldline.refinement.corrector import Corrector
from foldline.refinement.plans import RefinementPlan
from foldline.refinement.population import (
    OffspringProposal,
    PopulationMember,
    admit_member,
    compute_lddt_distance,
    propose_initial_rebuilds,
    propose_offspring,
)
from foldline.refinement.sampler import OffspringSampler, ParentModel
from foldline.structure.atoms import superpose_backbone
from foldline.structure.backbone import CA, Floats
from foldline.structure.rebuild import find_chain_breaks
from foldline.weights import ACCURACY, ACCURACY_COARSE, CORRECTOR, MARGINS

WEIGHT_PATHS = (ACCURACY_COARSE, ACCURACY, CORRECTOR, MARGINS)
_TEMPERATURE = 0.01  # in lDDT
_AVERAGING_RADIUS = 0.2  # in 1 - lDDT
_CORRECTION_FRACTION = 0.65  # the full correction overshoots if the start is better than the prediction
_MIN_PEER_ADVANTAGE = 0.02  # in lDDT


class RefinementNetworks:
    """The coarse and all-atom accuracy estimators, and the corrector."""

    def __init__(self, weights_directory: Path = CORRECTOR.parent) -> None:
        self.coarse, self.all_atom = (
            AccuracyEstimator(weights_directory / path.name) for path in (ACCURACY_COARSE, ACCURACY)
        )
        self.corrector = Corrector(weights_directory / CORRECTOR.name)


@dataclass(frozen=True)
class RefinementCandidate:
    """A (L, 4, 3) backbone, in Å, that may replace the start."""

    backbone: Floats
    lddt: float  # predicted; 0 if the backbone has a fault that the start lacks
    margin: float  # by which `lddt` must exceed the start's


@dataclass(frozen=True, kw_only=True)
class RefinementResult:
    """The start and the candidates of a finished refinement, as (L, 4, 3) backbones in Å."""

    start: Floats
    start_lddt: float
    corrected_start: RefinementCandidate
    ensemble_average: RefinementCandidate
    # The population was optimized for predicted lDDT, so its scores are biased upward. A peer's score is not, and must
    # confirm that the prediction is better than the start.
    peer_exceeds_start: bool
    sampled_backbones: list[Floats]
    model_count: int

    @property
    def selected_candidate(self) -> RefinementCandidate:
        """Return the ensemble average if it scores best and a peer confirms it, and otherwise the corrected start."""
        is_average_better = self.ensemble_average.lddt > max(
            self.corrected_start.lddt, self.start_lddt + self.ensemble_average.margin
        )
        return self.ensemble_average if is_average_better and self.peer_exceeds_start else self.corrected_start

    @property
    def kept_start(self) -> bool:
        """Return whether the selected candidate fails to exceed the start's predicted lDDT by its margin."""
        return self.selected_candidate.lddt <= self.start_lddt + self.selected_candidate.margin

    @property
    def models(self) -> list[Floats]:
        """Return up to `model_count` backbones in output order."""
        candidates = (
            self.selected_candidate,
            self.ensemble_average if self.selected_candidate is self.corrected_start else self.corrected_start,
        )
        valid_backbones = [candidate.backbone for candidate in candidates if candidate.lddt]
        return ([self.start] * self.kept_start + valid_backbones + self.sampled_backbones)[: self.model_count]


class ModelRefiner:
    """The refinement of one (L, 4, 3) `start`, in Å.

    `peers` are backbones folded from `geometry`. `is_folded_from_prediction` says whether `start` was, too.
    """

    def __init__(
        self,
        networks: RefinementNetworks,
        plan: RefinementPlan,
        sequence: str,
        start: Floats,
        geometry: Geometry,
        peers: Sequence[Floats],
        is_folded_from_prediction: bool,
    ) -> None:
        self._networks, self._plan, self._sequence, self._geometry = networks, plan, sequence, geometry
        self._start, self._peers, self._is_folded_from_prediction = start, peers, is_folded_from_prediction
        # NaN where the start has no residue.
        self._masked_peers = [np.where(np.isnan(start), np.nan, peer) for peer in peers]
        self.sampler, self._fault_detector = OffspringSampler(sequence, start, geometry), FaultDetector(geometry)
        self._start_violations = set(self._fault_detector.find_backbone_violations(start))

    def _estimate_accuracy(
        self, backbones: Sequence[Floats], coarse: bool, estograms: bool = False
    ) -> list[AccuracyEstimate]:
        estimator = self._networks.coarse if coarse else self._networks.all_atom
        candidates = [
            CandidateModel(backbone, is_folded_from_prediction=self._is_folded_from_prediction)
            for backbone in backbones
        ]
        return list(estimator.estimate_accuracy(self._sequence, self._geometry, candidates, estograms))

    def _has_no_new_fault(self, backbone: Floats) -> bool:
        return set(self._fault_detector.find_backbone_violations(backbone)) <= self._start_violations

    def _is_valid_backbone(self, backbone: Floats) -> bool:
        present_indices = self.sampler.chain.present_indices
        has_same_breaks = np.array_equal(
            find_chain_breaks(backbone[present_indices, CA]), find_chain_breaks(self._start[present_indices, CA])
        )
        return has_same_breaks and self._has_no_new_fault(backbone)

    def _compute_scores(self, backbones: Sequence[Floats], coarse: bool) -> list[float]:
        """Return each backbone's mean predicted lDDT, or 0 if it adds a fault, such as a knot, or closes a break."""
        return [
            float(estimate.lddt.mean()) * self._is_valid_backbone(backbone)
            for backbone, estimate in zip(backbones, self._estimate_accuracy(backbones, coarse), strict=True)
        ]

    def build_parent(self, backbone: Floats) -> ParentModel:
        """Return (L, 4, 3) `backbone` with the all-atom network's accuracy estimate, including the estogram."""
        return ParentModel(backbone, self._estimate_accuracy([backbone], coarse=False, estograms=True)[0])

    def _correct_backbone(self, backbone: Floats) -> Floats:
        """Return the corrector's (L, 4, 3) coordinates for `backbone`, in Å. Bond geometry is not idealized."""
        model = CandidateModel(backbone, is_folded_from_prediction=self._is_folded_from_prediction)
        return self._networks.corrector.correct_backbone(self._sequence, self._geometry, model, self._peers)

    def _build_initial_population(self) -> list[Floats]:
        """Return the corrected start, the start and, if the chain has no gap or break, the peers."""
        chain = self.sampler.chain
        peers = self._masked_peers if chain.is_unbroken else []
        return [
            chain.idealize_backbone(self._correct_backbone(self._start)),
            chain.idealize_backbone(self._start),
            *peers,
        ]

    def advance_population(
        self, population: list[PopulationMember], offspring: Sequence[Floats], iteration: int, rng: np.random.Generator
    ) -> list[OffspringProposal]:
        """Admit `offspring` to `population` in place, and return the next proposals, or none after the last iteration.

        `population` is empty at iteration 0.
        """
        plan = self._plan
        offspring = offspring if population else [*self._build_initial_population(), *offspring]
        members = list(
            map(
                PopulationMember,
                offspring,
                self._compute_scores(offspring, coarse=not plan.is_experimental),
                strict=True,
            )
        )
        for member in members:
            admit_member(population, member, plan.population_size, iteration / plan.iteration_count)
        if iteration == 0 and not plan.is_experimental:
            return propose_initial_rebuilds(members[0], plan)
        return (
            propose_offspring(population, plan, rng)
            if iteration < plan.iteration_count + (not plan.is_experimental)
            else []
        )

    def anneal_backbones(self, backbones: Sequence[Floats], rng: np.random.Generator) -> list[Floats]:
        """Run one round of Monte Carlo, and return each trajectory's best (L, 4, 3) backbone, in Å.

        Trajectories start from the better half of `backbones`, or of the initial population if that is empty. The
        network scores one move of every trajectory per batch.
        """
        sampler, chain, backbones = self.sampler, self.sampler.chain, backbones or self._build_initial_population()
        lddt = [estimate.lddt for estimate in self._estimate_accuracy(backbones, coarse=True)]
        ranked_indices = np.argsort([-residue_lddt.mean() for residue_lddt in lddt], kind="stable")[
            : -(-len(backbones) // 2)
        ]
        starts = [(chain.fit_torsions(backbones[index]), lddt[index]) for index in ranked_indices]
        states = [starts[trajectory_index % len(starts)] for trajectory_index in range(self._plan.trajectory_count)]
        best_states = list(states)
        for _ in range(self._plan.moves_per_round):
            trials = [sampler.propose_move(*state, rng) for state in states]
            for trajectory_index, estimate in enumerate(
                self._estimate_accuracy([chain.build_backbone(trial) for trial in trials], coarse=True)
            ):
                if estimate.lddt.mean() - states[trajectory_index][1].mean() > _TEMPERATURE * np.log(rng.random()):
                    states[trajectory_index] = (trials[trajectory_index], estimate.lddt)
                    best_states[trajectory_index] = max(
                        best_states[trajectory_index], states[trajectory_index], key=lambda state: state[1].mean()
                    )
        return [chain.build_backbone(angles, self._start) for angles, _ in best_states]

    def build_result(self, backbones: Sequence[Floats]) -> RefinementResult:
        """Return the result for `backbones`, which start with the population in order of score.

        The candidates are the average of all backbones similar to the first, and the partly corrected start.
        """
        best_backbone, idealize_backbone, start = (
            superpose_backbone(backbones[0], self._start),
            self.sampler.chain.idealize_backbone,
            self._start,
        )
        ensemble_average = idealize_backbone(
            np.mean(
                [
                    superpose_backbone(backbone, best_backbone)
                    for backbone in backbones
                    if compute_lddt_distance(backbone, best_backbone) < _AVERAGING_RADIUS
                ],
                0,
            )
        )
        corrected_start = idealize_backbone(start + _CORRECTION_FRACTION * (self._correct_backbone(start) - start))
        start_lddt, corrected_lddt, average_lddt = self._compute_scores(
            [start, corrected_start, ensemble_average], coarse=False
        )
        peer = self._masked_peers[0]
        peer_lddt = float(self._estimate_accuracy([peer], coarse=False)[0].lddt.mean()) * self._has_no_new_fault(peer)
        margins = json.loads(MARGINS.read_text())
        return RefinementResult(
            start=start,
            start_lddt=start_lddt,
            corrected_start=RefinementCandidate(corrected_start, corrected_lddt, margins["careful"]),
            ensemble_average=RefinementCandidate(ensemble_average, average_lddt, margins["bold"]),
            peer_exceeds_start=peer_lddt > start_lddt + _MIN_PEER_ADVANTAGE,
            sampled_backbones=[
                superpose_backbone(backbone, best_backbone)
                for backbone in islice(filter(self._is_valid_backbone, backbones), self._plan.model_count)
            ],
            model_count=self._plan.model_count,
        )
