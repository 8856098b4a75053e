"""What each preset computes."""

from dataclasses import dataclass
from typing import Literal

type Preset = Literal["fast", "standard", "paper"]

SHORTLIST_SIZE = 10  # models that go to trRefine, and to clustering
FINAL_MODEL_COUNT = 5


@dataclass(frozen=True, kw_only=True)
class PresetPlan:
    """The sample size and the optional stages of a prediction."""

    backbone_count: int  # from each geometry prediction
    runs_trrefine: bool = True
    relaxes_all: bool = False  # before scoring; otherwise only the final models are relaxed
    runs_corrector: bool = False
    runs_refinement: bool = False

    @property
    def model_count(self) -> int:
        """The number of models in the result."""
        return FINAL_MODEL_COUNT if self.runs_trrefine else 1


# Fifteen backbones cover every combination of folding mode and restraint cut-off.
PRESET_PLANS: dict[Preset, PresetPlan] = {
    "fast": PresetPlan(backbone_count=15, runs_trrefine=False),
    "standard": PresetPlan(backbone_count=20, runs_corrector=True),
    "paper": PresetPlan(backbone_count=45, relaxes_all=True, runs_refinement=True),
}
