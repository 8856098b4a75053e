"""Predicting with a trained second geometry network, to evaluate it."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch.nn import functional as F

from foldline.core.msa import Msa
from foldline.core.template import Template
from foldline.geometry.covariation import PROFILE_WIDTH, MsaFeatures, compute_msa_features
from foldline.geometry.predictor import GeometryPrediction
from foldline.nn.device import has_fast_bfloat16, use_mixed_precision
from foldline.nn.language_model import LanguageModel, SequenceFeatures
from foldline.nn.logits import Logits, convert_to_geometry
from foldline.training.second_geometry.blocks import normalize_channels
from foldline.training.second_geometry.inputs import (
    TEMPLATE_SLOT_COUNT,
    NetworkInputs,
    build_residue_arrays,
    pad_residue_arrays,
    select_templates,
)
from foldline.training.second_geometry.network import COUPLING_WIDTH, SecondGeometryNetwork


def _average_logits(members: Iterable[Logits]) -> Logits:
    totals: Logits = {}
    count = 0
    for count, logits in enumerate(members, 1):  # noqa: B007
        totals = {name: values + totals.get(name, 0) for name, values in logits.items()}
    return {name: total / count for name, total in totals.items()}


class SecondGeometryPredictor:
    """Predicts a whole chain at once, without windows."""

    def __init__(self, network: SecondGeometryNetwork, language_model: LanguageModel) -> None:
        self.device, self.language_model = language_model.device, language_model
        self.network = network.eval().to(self.device)

    @torch.no_grad()
    def predict_geometry(
        self, sequence: str, msa: Msa | None = None, templates: Sequence[Template] = (), pass_count: int = 2
    ) -> GeometryPrediction:
        """Predict the geometry of `sequence`. `templates` has the best first."""
        layers = self.network.architecture.hidden_layers
        features = self.language_model.compute_features(sequence, layers, self.network.projection)
        columns = compute_msa_features(msa, self.device) if msa and len(msa) > 1 else None
        logits = self._run_passes(sequence, features, columns, templates, pass_count)
        return GeometryPrediction(convert_to_geometry(logits), logits["usage"].cpu().numpy() if templates else None)

    def _run_passes(
        self,
        sequence: str,
        features: SequenceFeatures,
        msa: MsaFeatures | None,
        templates: Sequence[Template],
        pass_count: int,
    ) -> Logits:
        """Return the mean logits of the last two passes. Passes alternate the boundaries of the network's patches."""
        selected = select_templates([template.matched for template in templates], TEMPLATE_SLOT_COUNT)
        arrays = build_residue_arrays(sequence, [templates[index] for index in selected])
        slots, length = slice(max(len(selected), 1)), len(sequence)
        arrays = {name: values[:, slots] if values.ndim > 1 else values for name, values in arrays.items()}
        dtype = torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32
        attention = features.attention.to(dtype)
        profile = msa.profile if msa else torch.zeros(length, PROFILE_WIDTH, device=self.device)
        couplings = self.network.couplings(msa) if msa else attention.new_zeros(length, length, COUPLING_WIDTH)

        def iterate_passes() -> Iterator[Logits]:
            recycled = torch.zeros_like(attention)
            for index in range(pass_count):
                shift = index % 2
                padding, kept = (shift, (length + shift) % 2), slice(shift, shift + length)
                padded = pad_residue_arrays(arrays, length + sum(padding), shift)
                inputs = NetworkInputs(
                    **{name: torch.from_numpy(values).to(self.device)[None] for name, values in padded.items()},
                    msa_profile=F.pad(profile, (0, 0, *padding))[None],
                    msa_couplings=F.pad(couplings, (0, 0, *padding, *padding))[None],
                )
                hidden_states = F.pad(features.hidden_states, (0, 0, 0, 0, *padding))[None]
                with use_mixed_precision(self.device):
                    pair_inputs = (F.pad(values, (0, 0, *padding, *padding))[None] for values in (attention, recycled))
                    output = self.network(inputs, hidden_states, *pair_inputs)
                    recycled = normalize_channels(output.pair[0, kept, kept])
                    if index < pass_count - 2:
                        continue
                    logits = self.network.heads(output.single, output.pair, inputs.mask)
                usage = torch.zeros(length, len(templates), device=self.device)
                usage[:, selected] = output.template_usage[0, : len(selected), kept].T.float()
                yield {"usage": usage} | {
                    name: (values[0, kept, kept] if values.ndim == 4 else values[0, kept]).float()
                    for name, values in logits.items()
                }

        return _average_logits(iterate_passes())
