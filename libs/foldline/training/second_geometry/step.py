"""One training step of the geometry network, with ESM-2 in the loop. On a GPU it is compiled and captured as graphs."""

from collections.abc import Callable
from math import pi
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from foldline.core.bins import ANGLES, AXES, CONTACT_BINS, TORSION_AXIS, TORSION_BINS, BinAxis
from foldline.geometry.covariation import PROFILE_WIDTH, MsaFeatures
from foldline.nn.device import has_fast_bfloat16, use_mixed_precision
from foldline.nn.language_model import LanguageModel, scale_attention
from foldline.training.second_geometry.blocks import normalize_channels
from foldline.training.second_geometry.examples import TrainingBatch
from foldline.training.second_geometry.inputs import NetworkInputs
from foldline.training.second_geometry.network import COUPLING_WIDTH, OutputHeads, Representation, SecondGeometryNetwork
from foldline.training.second_geometry.tensor_geometry import compute_pair_maps, compute_torsion_angles

_ANGLE_WEIGHT, _TORSION_WEIGHT, _HEAD_DROPOUT = 0.5, 0.15, 0.05
_TEMPLATE_COST = 0.01  # so that attention leaves a template that adds nothing, and usage means what it says


def _run_language_layer(
    layer: torch.nn.Module, state: Tensor, context: tuple, token_indices: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the next state, and the scaled (HEADS, B, L, L) attention between the residues' tokens."""
    state, attention = layer(state, *context, True)
    examples = torch.arange(len(state), device=state.device)[:, None, None]
    selected = attention.transpose(0, 1)[:, examples, token_indices[:, :, None], token_indices[:, None]]
    return state, scale_attention(selected).to(attention.dtype).contiguous()


def _get_bin_indices(values: Tensor, axis: BinAxis) -> Tensor:
    return ((values - axis.lower) / axis.step).clamp(0, axis.count - 1).long()


def _compute_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    is_label = labels[..., None] == torch.arange(logits.shape[-1], device=logits.device)  # compiles to one kernel
    return logits.float().logsumexp(-1) - (logits.float() * is_label).sum(-1)


def compute_geometry_loss(
    heads: OutputHeads, output: Representation, mask: Tensor, backbone: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the cross entropy per residue, in which 100 pairs count as one, and (B, L, L) contact probabilities."""
    logits = heads(output.single, output.pair, mask)
    distance, *angles = compute_pair_maps(backbone)
    is_near = distance < AXES["dist"].upper
    pair_loss = _compute_cross_entropy(logits["dist"], (_get_bin_indices(distance, AXES["dist"]) + 1) * is_near)
    for name, values in zip(ANGLES, angles, strict=True):
        pair_loss = pair_loss + _ANGLE_WEIGHT * is_near * _compute_cross_entropy(
            logits[name], _get_bin_indices(values, AXES[name])
        )
    pair_loss = (pair_loss * weights[:, None] * (distance > 0.01)).sum(-1) / 100

    torsions, is_defined = compute_torsion_angles(backbone)
    phi, psi, _ = _get_bin_indices(torsions, TORSION_AXIS).unbind(-1)
    torsion_loss = _compute_cross_entropy(logits["torsions"], phi * TORSION_BINS + psi)
    torsion_loss = torsion_loss + _compute_cross_entropy(logits["cis"], (torsions[..., 2].abs() < pi / 2).long())
    loss = (
        pair_loss + _TORSION_WEIGHT * torsion_loss * is_defined.amin(-1) + _TEMPLATE_COST * output.template_usage.sum(1)
    )
    return (loss * weights).sum() / weights.sum(), logits["dist"].detach().float().softmax(-1)[..., CONTACT_BINS].sum(
        -1
    )


class StepRunner:
    """Runs batches of one shape. Its tensors keep their addresses, so that CUDA graphs can be replayed on them."""

    def __init__(
        self,
        network: SecondGeometryNetwork,
        language_model: LanguageModel,
        batch: TrainingBatch,
        graph_pool: Any = None,
    ) -> None:
        """With a `graph_pool`, the runner compiles and captures its three operations."""
        self.network, self.language_model, self.device = network, language_model, language_model.device
        self.tensors = {name: torch.tensor(values, device=self.device) for name, values in batch.arrays.items()}
        shape, dtype = self.tensors["mask"].shape, torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32
        self.tensors["msa_profile"] = torch.zeros(*shape, PROFILE_WIDTH, device=self.device)
        self.tensors["msa_couplings"] = torch.zeros(*shape, shape[1], COUPLING_WIDTH, dtype=dtype, device=self.device)
        self._recycled = torch.zeros(*shape, shape[1], network.architecture.pair_width, dtype=dtype, device=self.device)
        self._inputs = NetworkInputs(*(self.tensors[name] for name in NetworkInputs._fields))
        self._loss = torch.zeros((), device=self.device)
        self._run_layer, self._compute_loss = _run_language_layer, compute_geometry_loss
        self._operations: list[Callable[[], object]] = [
            self._compute_features,
            self._recycle_pair_map,
            self._compute_gradients,
        ]
        if graph_pool is not None:
            self._run_layer = torch.compile(_run_language_layer, dynamic=False)
            self._compute_loss = torch.compile(compute_geometry_loss, dynamic=False)
            for operation in self._operations:
                operation()
            self._capture_operations(graph_pool)

    def _capture_operations(self, graph_pool: Any) -> None:
        for index, operation in enumerate(self._operations):
            graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
            with torch.cuda.graph(graph, graph_pool, stream, capture_error_mode="thread_local"):
                operation()
            self._operations[index] = graph.replay

    def _copy_to_device(self, values: Any) -> Tensor:
        tensor = torch.from_numpy(values)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor

    def _load_batch(self, batch: TrainingBatch) -> None:
        for name, values in batch.arrays.items():
            self.tensors[name].copy_(self._copy_to_device(values))
        profiles, couplings = self._inputs.msa_profile.zero_(), self._inputs.msa_couplings.zero_()
        for index, shift, arrays in batch.msas:
            features = MsaFeatures(*map(self._copy_to_device, arrays))
            rows = slice(shift, shift + len(features.profile))
            profiles[index, rows], couplings[index, rows, rows] = features.profile, self.network.couplings(features)
        self._recycled.zero_()

    @torch.no_grad()
    def _compute_features(self) -> None:
        model, indices = self.language_model, self._inputs.token_indices
        state, context = model.embed_tokens(self.tensors["tokens"], self.tensors["token_positions"])
        states, maps = [], []
        for number, layer in enumerate(model.layers, 1):
            state, attention = self._run_layer(layer, state, context, indices)
            maps.append(attention)
            if number in self.network.architecture.hidden_layers:
                states.append(model.normalize_state(state, number))
        self._hidden_states = torch.stack(states, 2).take_along_dim(indices[..., None, None], 1)
        self._attention_maps = torch.cat(maps).flatten(1)

    def _run_network(self) -> Representation:
        projection: Tensor = self.network.projection
        projection = projection * F.dropout(torch.ones_like(projection[:, :1]), _HEAD_DROPOUT, self.network.training)
        attention = (self._attention_maps.T @ projection).view(self._recycled.shape)
        return self.network(self._inputs, self._hidden_states, attention, self._recycled)

    def _recycle_pair_map(self) -> None:
        # Gradients stay enabled, and are discarded, so that this pass shares the other's compiled code.
        with use_mixed_precision(self.device):
            pair = self._run_network().pair.detach()
        self._recycled.copy_(normalize_channels(pair))

    def _evaluate_loss(self) -> tuple[Tensor, Tensor]:
        with use_mixed_precision(self.device):
            labels = self._inputs.mask, self.tensors["backbone"], self.tensors["weights"]
            return self._compute_loss(self.network.heads, self._run_network(), *labels)

    def _compute_gradients(self) -> None:
        loss, parameters = self._evaluate_loss()[0], [item for item in self.network.parameters() if item.requires_grad]
        gradients = torch.autograd.grad(loss, parameters)
        torch._foreach_copy_([parameter.grad for parameter in parameters], gradients)  # type: ignore[misc]
        self._loss.copy_(loss.detach())

    def compute_gradients(self, batch: TrainingBatch, pass_count: int) -> Tensor:
        """Overwrite the parameters' gradients with those of the last of `pass_count` passes, and return its loss."""
        self._load_batch(batch)
        compute_features, recycle_pair_map, compute_gradients = self._operations
        for operation in (compute_features, *[recycle_pair_map] * (pass_count - 1), compute_gradients):
            operation()
        return self._loss.clone()

    @torch.no_grad()
    def evaluate_batch(self, batch: TrainingBatch, pass_count: int) -> list[tuple[float, list[float]]]:
        """Return, after each pass, the loss and each example's precision of its L likeliest long-range contacts."""
        self._load_batch(batch)
        self._compute_features()
        is_known = self.tensors["weights"] > 0
        is_eligible = (is_known[:, None] & is_known[:, :, None]).triu(24)
        is_contact = ((compute_pair_maps(self.tensors["backbone"])[0] < 8) & is_eligible).flatten(1)
        is_top, results = torch.arange(is_known.shape[1], device=self.device) < is_known.sum(1, keepdim=True), []
        for index in range(pass_count):
            if index:
                self._recycle_pair_map()
            loss, probabilities = self._evaluate_loss()
            ranking = (probabilities * is_eligible).flatten(1).topk(is_known.shape[1]).indices
            results.append((loss.item(), ((is_contact.gather(1, ranking) & is_top).sum(1) / is_known.sum(1)).tolist()))
        return results
