"""A job's models between the stages, and the rules that rank them."""

from collections.abc import Sequence
from dataclasses import dataclass

from foldline.accuracy.selection import compute_ranking_scores
from foldline.core.artifacts import Artifact
from foldline.core.diagnostics import Violation
from foldline.pipeline.operations import FoldBackboneResponse, ModelAccuracy, RelaxResponse


@dataclass(frozen=True)
class RestraintSet:
    """One geometry prediction, from which backbones are folded."""

    name: str  # as result.json gives it
    restraints: Artifact
    polish: bool = False


@dataclass(frozen=True)
class SampledModel:
    """A folded backbone, and what the later stages have made of it."""

    source: RestraintSet
    number: int  # unique within the job
    backbone: FoldBackboneResponse
    corrected_backbone: Artifact | None = None  # better than the restraints give, so a relax tethers it
    relaxed: RelaxResponse | None = None
    accuracy: ModelAccuracy | None = None  # the latest estimate
    cluster: int | None = None
    is_refined: bool = False

    @property
    def stage(self) -> str:
        """The last stage that moved its atoms."""
        return "refinement" if self.is_refined else "relax" if self.relaxed else "folding"

    @property
    def artifact(self) -> Artifact:
        """Its latest coordinates."""
        return (self.relaxed or self.backbone).model

    @property
    def violations(self) -> tuple[Violation, ...]:
        """Those that the latest accuracy estimate found."""
        return self.accuracy.violations if self.accuracy else ()


def sort_by_energy(models: Sequence[SampledModel]) -> list[SampledModel]:
    """Sort models by folding energy, with those that have violations last."""
    return _sort_by_score(models, [-model.backbone.energy for model in models])


def sort_by_ranking_score(models: Sequence[SampledModel]) -> list[SampledModel]:
    """Sort scored models by predicted lDDT and folding energy together, with those that have violations last."""
    lddt = [model.accuracy.lddt for model in models if model.accuracy]
    energies, sources = [model.backbone.energy for model in models], [model.source.name for model in models]
    return _sort_by_score(models, compute_ranking_scores(lddt, energies, sources).tolist())


def _sort_by_score(models: Sequence[SampledModel], scores: list[float]) -> list[SampledModel]:
    # A relax removes clashes, so before it only the backbone's violations count.
    is_invalid = [bool(model.violations if model.relaxed else model.backbone.violations) for model in models]
    return [models[index] for index in sorted(range(len(models)), key=lambda i: (is_invalid[i], -scores[i]))]


def promote_first_valid_model(models: Sequence[SampledModel]) -> list[SampledModel]:
    """Move the first model without violations to the front, and keep the order of the others."""
    first = next((model for model in models if not model.violations), models[0])
    return [first, *(model for model in models if model is not first)]
