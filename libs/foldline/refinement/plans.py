"""The sampling budgets of refinement."""

from dataclasses import dataclass

ANNEALING_ROUND_COUNT = 5  # rounds of selection among Monte Carlo trajectories
PEER_COUNT = 5  # models folded from the prediction, as references for the corrector


@dataclass(frozen=True, kw_only=True)
class RefinementPlan:
    """The protocol and the sample counts of one refinement."""

    initial_rebuild_count: int  # rebuilds of the start for the initial population
    population_size: int
    iteration_count: int
    parent_count: int  # per iteration
    offspring_per_parent: int
    trajectory_count: int
    moves_per_round: int  # per trajectory
    is_experimental: bool = False

    @property
    def model_count(self) -> int:
        """Return the number of models that the refinement outputs."""
        return 5 if self.is_experimental else 2


EFFORTS = {
    "laptop": RefinementPlan(
        initial_rebuild_count=12,
        population_size=8,
        iteration_count=3,
        parent_count=3,
        offspring_per_parent=4,
        trajectory_count=8,
        moves_per_round=10,
    ),
    "paper": RefinementPlan(
        initial_rebuild_count=2000,
        population_size=50,
        iteration_count=30,
        parent_count=10,
        offspring_per_parent=12,
        trajectory_count=50,
        moves_per_round=200,
    ),
}
