"""The population of the evolutionary loop, with niching to preserve diversity (Park et al., 2018)."""

from dataclasses import dataclass

import numpy as np

from foldline.refinement.plans import RefinementPlan
from foldline.structure.backbone import CA, Floats
from foldline.structure.compare import compute_mutual_lddt

# In units of 1 - CA-lDDT. These are a quarter of the published radii, because this sampler makes smaller changes.
_DUPLICATE_RADIUS, _NICHE_RADII = 0.0125, (0.1, 0.05)
_AGGRESSIVE_FRACTION = 0.75  # of the initial rebuilds


@dataclass(eq=False)
class PopulationMember:
    """A (L, 4, 3) backbone, in Å, with its predicted lDDT."""

    backbone: Floats
    score: float
    use_count: int = 0  # times selected as a parent


@dataclass(frozen=True)
class OffspringProposal:
    """A request to rebuild `parent` or, if there is a `partner`, to recombine the two."""

    parent: PopulationMember
    partner: PopulationMember | None = None
    aggressive: bool = False


def compute_lddt_distance(first: Floats, second: Floats) -> float:
    """Return 1 minus the mutual CA-lDDT of two (L, 4, 3) backbones, over the residues that `first` has."""
    is_present = np.isfinite(first[:, CA, 0])
    return 1 - compute_mutual_lddt(first[is_present, CA], second[is_present, CA])


def admit_member(
    population: list[PopulationMember], candidate: PopulationMember, max_size: int, progress: float
) -> None:
    """Insert `candidate` into `population` in place, if it qualifies, and keep the list sorted by descending score.

    A candidate that outscores all members within the niche radius replaces the nearest. One without such neighbours
    replaces the worst. The radius shrinks as `progress` goes from 0 to 0.5.
    """
    if len(population) >= max_size and candidate.score <= population[-1].score:
        return
    distances = np.array([compute_lddt_distance(candidate.backbone, member.backbone) for member in population])
    radius = _DUPLICATE_RADIUS if len(population) < max_size else np.interp(progress, (0, 0.5), _NICHE_RADII)
    if not (neighbours := np.flatnonzero(distances < radius)).size:
        population[max_size - 1 :] = [candidate]
    elif candidate.score > population[neighbours[0]].score:
        population[distances.argmin()] = candidate
    population.sort(key=lambda member: -member.score)


def propose_initial_rebuilds(start: PopulationMember, plan: RefinementPlan) -> list[OffspringProposal]:
    """Return the proposals that rebuild `start` for the initial population."""
    return [
        OffspringProposal(start, aggressive=index < _AGGRESSIVE_FRACTION * plan.initial_rebuild_count)
        for index in range(plan.initial_rebuild_count)
    ]


def propose_offspring(
    population: list[PopulationMember], plan: RefinementPlan, rng: np.random.Generator
) -> list[OffspringProposal]:
    """Return one iteration's proposals, half rebuilds and half recombinations, and increment the parents' use counts.

    The parents are the least used members, with ties broken by score.
    """
    members_by_use, proposals = sorted(population, key=lambda member: member.use_count), []
    parents, others = members_by_use[: plan.parent_count], members_by_use[plan.parent_count :]
    for parent in parents:
        parent.use_count += 1
        partners = rng.permutation(len(others))
        for index in range(plan.offspring_per_parent):
            partner = others[partners[index // 2]] if index % 2 and index // 2 < len(others) else None
            proposals.append(OffspringProposal(parent, partner, aggressive=index % 4 == 2))
    return proposals
