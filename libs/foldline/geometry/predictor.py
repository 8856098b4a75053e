"""From a sequence, its MSAs and its templates to one predicted geometry."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldline.core.bins import CONTACT_BINS
from foldline.core.geometry import Geometry
from foldline.core.msa import Msa
from foldline.core.template import Template
from foldline.geometry.covariation import MsaFeatures
from foldline.geometry.evidence import Evidence, GeometryInputs, LanguageFeatures
from foldline.geometry.network import GeometryArchitecture, GeometryNetwork
from foldline.geometry.views import SequenceView, list_further_views
from foldline.nn.device import select_device, use_mixed_precision
from foldline.nn.language_model import load_shared_language_model
from foldline.nn.logits import Logits, convert_to_geometry, convert_to_logits, merge_predictions
from foldline.nn.weights import load_network
from foldline.nn.windows import average_window_logits
from foldline.structure.backbone import Floats
from foldline.weights import GEOMETRY

# Further views add nothing to a prediction this certain, and cost too much past this length.
_HIGH_CERTAINTY, _MAX_LENGTH_FOR_VIEWS = 0.75, 400
_VIEW_SOFTMAX_SCALE = 10
_MSA_ONLY_WEIGHT = 0.2
# A template below this P-value is surely a homologue, and merging in a prediction without it would only blur it.
_HOMOLOGUE_PVALUE, _COVERAGE_WITHOUT_VIEWS = 1e-10, 0.8


@dataclass(frozen=True)
class GeometryPrediction:
    """A predicted geometry, and how much it drew on each template."""

    geometry: Geometry
    usage: Floats | None  # (L, templates): the share of each residue's attention that each template had


def _compute_certainty(distance_logits: Tensor) -> float:
    """Return the mean probability of the L likeliest contacts, 12 or more residues apart."""
    contact = distance_logits.softmax(-1)[..., CONTACT_BINS].sum(-1)
    return float(contact.triu(12).flatten().topk(len(contact)).values.mean())


def _measure_homologue_coverage(templates: Sequence[Template]) -> float:
    """Return the fraction of the residues that surely homologous templates cover."""
    return float(np.any([template.matched for template in templates if template.pvalue < _HOMOLOGUE_PVALUE], 0).mean())


def _compute_weighted_mean(members: Sequence[Logits], shares: Iterable[float]) -> Logits:
    pairs = list(zip(members, shares, strict=True))
    return {name: torch.stack([member[name] * share for member, share in pairs]).sum(0) for name in members[0]}


class GeometryPredictor:
    """ESM-2 and the geometry network. It makes one prediction at a time."""

    def __init__(self, esm: Path, weights: Path = GEOMETRY) -> None:
        self.device = select_device()
        self.network = load_network(weights, GeometryNetwork, GeometryArchitecture).to(self.device)
        self.language_model = load_shared_language_model(esm)

    def predict_geometry(
        self,
        sequence: str,
        msas: Sequence[Msa] = (),
        templates: Sequence[Template] = (),
        others: Sequence[Geometry] = (),
        features: LanguageFeatures | None = None,
    ) -> GeometryPrediction:
        """Predict the geometry of `sequence`.

        `msas` has the deepest first. `others` are other predictors' results, which are merged with this one.
        `features` is the result of `compute_features`, if the caller already has it.
        """
        evidence = self._collect_evidence(sequence, msas, templates, features)
        return self.predict_from_evidence(evidence, msas, others, not _measure_homologue_coverage(templates))

    def predict_branches(
        self,
        sequence: str,
        msas: Sequence[Msa],
        templates: Sequence[Template],
        others: Sequence[Geometry],
        features: LanguageFeatures | None = None,
    ) -> Iterator[GeometryPrediction]:
        """Yield the prediction without templates, and then the one with them if there are any."""
        evidence = self._collect_evidence(sequence, msas, templates, features)
        yield self.predict_from_evidence(replace(evidence, templates=()), msas, others)
        if templates:
            yield self.predict_from_evidence(evidence, msas, others, both_branches=False)

    def compute_features(self, sequence: str) -> LanguageFeatures:
        """Return ESM-2's features of `sequence`."""
        return SequenceView(sequence).compute_features(self.language_model, self.network.projection)

    def _collect_evidence(
        self, sequence: str, msas: Sequence[Msa], templates: Sequence[Template], features: LanguageFeatures | None
    ) -> Evidence:
        features = features or self.compute_features(sequence)
        if _measure_homologue_coverage(templates) < _COVERAGE_WITHOUT_VIEWS:
            features = self.average_views(sequence, msas[0] if msas else None, features)
        return Evidence(sequence, features, None, templates)

    @torch.no_grad()
    def average_views(self, sequence: str, msa: Msa | None, plain: LanguageFeatures) -> LanguageFeatures:
        """Return the sequence's own features `plain` or, if their prediction is uncertain, a mean over views."""

        def measure_certainty(features: LanguageFeatures) -> float:
            evidence = Evidence(sequence, features, msa)
            logits = average_window_logits(
                len(sequence), lambda rows: self._run_network(evidence.build_inputs(rows, self.device), 0)
            )
            return _compute_certainty(logits["dist"])

        if len(sequence) > _MAX_LENGTH_FOR_VIEWS or (first := measure_certainty(plain)) >= _HIGH_CERTAINTY:
            return plain
        views = [
            view.compute_features(self.language_model, self.network.projection)
            for view in list_further_views(sequence, msa)
        ]
        shares = (_VIEW_SOFTMAX_SCALE * torch.tensor([first, *map(measure_certainty, views)])).softmax(0)
        return LanguageFeatures(
            **_compute_weighted_mean([vars(features) for features in (plain, *views)], shares.tolist())
        )

    @torch.no_grad()
    def predict_from_evidence(
        self, evidence: Evidence, msas: Sequence[Msa], others: Sequence[Geometry] = (), both_branches: bool = True
    ) -> GeometryPrediction:
        """Merge one prediction per MSA and, if `both_branches`, one with the templates and one without."""

        def predict_window(rows: NDArray[np.int64]) -> Logits:
            shared = evidence.build_inputs(rows, self.device)
            # In this window a domain's MSA may be empty, and two others alike.
            msa_inputs = (Evidence(evidence.sequence, msa=msa).build_inputs(rows, self.device).msa for msa in msas)
            by_content = {features.residues.cpu().numpy().tobytes(): features for features in msa_inputs if features}
            distinct: list[MsaFeatures | None] = [*by_content.values()] or [None]
            branches = [None, shared.templates] if shared.templates and both_branches else [shared.templates]
            # A single member runs in both phases of the trunk's patches; several MSAs or windows alternate phases.
            is_single = len(distinct) == 1 and len(rows) == len(evidence.sequence)
            members = (
                self._predict_member(
                    replace(shared, msa=msa, templates=templates), (0, 1) if is_single else (number % 2,)
                )
                for templates in branches
                for number, msa in enumerate(distinct, int(rows[-1]))
            )
            merged = merge_predictions(members, shared.positions)
            return merge_predictions(
                [merged, *(convert_to_logits(other, rows, self.device) for other in others)], shared.positions
            )

        logits = average_window_logits(len(evidence.sequence), predict_window)
        return GeometryPrediction(convert_to_geometry(logits), logits["usage"].numpy() if evidence.templates else None)

    def _predict_member(self, inputs: GeometryInputs, phases: tuple[int, ...]) -> Logits:
        logits = _compute_weighted_mean(
            [self._run_network(inputs, phase) for phase in phases], [1 / len(phases)] * len(phases)
        )
        if (
            inputs.msa
            and inputs.language
            and not inputs.templates
            and _compute_certainty(logits["dist"]) < _HIGH_CERTAINTY
        ):
            # Where the language model may be guessing, a prediction without it makes different errors.
            msa_only = self._run_network(replace(inputs, language=None), 1 - phases[0])
            return _compute_weighted_mean([logits, msa_only], (1 - _MSA_ONLY_WEIGHT, _MSA_ONLY_WEIGHT))
        return logits

    def _run_network(self, inputs: GeometryInputs, phase: int) -> Logits:
        with use_mixed_precision(self.device):
            return {name: values.float() for name, values in self.network(inputs, phase).items()}
