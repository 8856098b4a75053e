"""ESM-2 650M: hidden states and attention maps of protein sequences.

The forward pass is written here because training needs it in batches, with chain offsets and under `torch.compile`,
and because importing transformers takes seconds. A test compares it with transformers' `EsmModel`.
"""

import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from foldline.errors import SetupError
from foldline.nn.device import has_fast_bfloat16, select_device
from foldline.nn.quantize import quantize_linear_layers

LAYER_COUNT, HEAD_COUNT, WIDTH = 33, 20, 1280
FINAL_STATE_GAIN = 4  # the output of ESM-2's final norm has a standard deviation of about 0.25
CLS_TOKEN, PAD_TOKEN, EOS_TOKEN, MASK_TOKEN, TOKEN_COUNT = 0, 1, 2, 32, 33
_LETTERS, _FIRST_LETTER_TOKEN = "LAGVSERTIDPKQNFYMHWC", 4
_TOKEN_OF_BYTE = np.array([_LETTERS.find(chr(code)) + _FIRST_LETTER_TOKEN for code in range(256)])
_TOKEN_OF_BYTE[_TOKEN_OF_BYTE < _FIRST_LETTER_TOKEN] = MASK_TOKEN
_UNMASKED_FRACTION = 0.88  # of the tokens during ESM-2's training; embeddings are scaled to match it
_CALIBRATION_SEQUENCE = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"  # ubiquitin
_MAX_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}
_CHECKPOINT_NAMES = {
    "attention_norm": ["attention.LayerNorm"],
    "query_key_value": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "attention_output": ["attention.output.dense"],
    "feed_forward_norm": ["LayerNorm"],
    "expansion": ["intermediate.dense"],
    "contraction": ["output.dense"],
}


@dataclass(frozen=True)
class SequenceFeatures:
    """ESM-2's output for one sequence."""

    hidden_states: Tensor  # (L, layers, WIDTH), normalized
    attention: Tensor  # (L, L, channels), a linear projection of the 660 attention maps


def tokenize_sequence(sequence: str) -> NDArray[np.int64]:
    """Return the (L,) tokens of `sequence`, without <cls> and <eos>. An unknown residue is masked."""
    return _TOKEN_OF_BYTE[np.frombuffer(sequence.encode(), np.uint8)]


def scale_attention(attention: Tensor) -> Tensor:
    """Return log(1 + 100 a) of attention weights a, which is the scale that the networks read."""
    return (100 * attention.float() + 1).log()


def _apply_rotation(values: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    first, second = values.float().chunk(2, -1)
    return torch.cat([first * cosines - second * sines, second * cosines + first * sines], -1).to(values.dtype)


class TransformerLayer(nn.Module):
    """One ESM-2 layer. The residual stream and the norms are float32, and matrix products are of `dtype`."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH, dtype=dtype)
        self.attention_output = nn.Linear(WIDTH, WIDTH, dtype=dtype)
        self.expansion = nn.Linear(WIDTH, 4 * WIDTH, dtype=dtype)
        self.contraction = nn.Linear(4 * WIDTH, WIDTH, dtype=dtype)

    def forward(
        self, state: Tensor, cosines: Tensor, sines: Tensor, key_mask: Tensor, needs_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Return the next (B, T, WIDTH) state and, if `needs_attention`, the (B, HEADS, T, T) attention weights."""
        projected = self.query_key_value(self.attention_norm(state).to(self.dtype))
        query, key, value = projected.unflatten(-1, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        query, key = _apply_rotation(query, cosines, sines), _apply_rotation(key, cosines, sines)
        attention = None
        if needs_attention:
            scores = (query * query.shape[-1] ** -0.5) @ key.mT
            attention = scores.float().masked_fill(~key_mask, -1e4).softmax(-1).to(self.dtype)
            attended = attention @ value
        else:
            attended = F.scaled_dot_product_attention(query, key, value, key_mask)
        state = state + self.attention_output(attended.transpose(1, 2).flatten(2))
        return state + self.contraction(F.gelu(self.expansion(self.feed_forward_norm(state).to(self.dtype)))), attention


class LanguageModel(nn.Module):
    """ESM-2 650M in bfloat16 where the device has it, otherwise in 8-bit integers. Threads may share it."""

    def __init__(self, directory: Path, device: torch.device) -> None:
        super().__init__()
        self.device, self.layers = device, nn.ModuleList()
        try:
            config = json.loads((directory / "config.json").read_bytes())
            size = tuple(config.get(key) for key in ("num_hidden_layers", "num_attention_heads", "hidden_size"))
            if size != (LAYER_COUNT, HEAD_COUNT, WIDTH):
                raise SetupError(f"{directory} holds another size of ESM-2; Foldline's weights need the 650M model")
            self._load_weights(directory / "model.safetensors")
        except (OSError, ValueError, SafetensorError) as error:
            raise SetupError(f"could not load ESM-2 from {directory}: {error}") from error

    @torch.no_grad()
    def _load_weights(self, path: Path) -> None:
        """Read one layer at a time, so that memory never holds the whole float32 checkpoint."""

        def load_module(module: nn.Module, prefix: str, sources: dict[str, list[str]]) -> None:
            tensors = {}
            with safe_open(path, "pt") as file:
                for name, parameter in module.named_parameters():
                    owner, _, kind = name.rpartition(".")
                    parts = [file.get_tensor(f"esm.{prefix}.{source}.{kind}") for source in sources[owner]]
                    tensors[name] = torch.cat([part.to(self.device, parameter.dtype) for part in parts])
            module.load_state_dict(tensors, assign=True)
            module.requires_grad_(False)

        dtype = torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32
        is_quantized = self.device.type == "cpu" and dtype == torch.float32 and torch.cpu._is_avx2_supported()
        self.embedding, self.final_norm = nn.Embedding(TOKEN_COUNT, WIDTH), nn.LayerNorm(WIDTH)
        load_module(self.embedding, "embeddings", {"": ["word_embeddings"]})
        load_module(self.final_norm, "encoder", {"": ["emb_layer_norm_after"]})
        state, context = self.embed_tokens(self._build_token_batch([_CALIBRATION_SEQUENCE]))
        for index in range(LAYER_COUNT):
            with torch.device("meta"):
                layer = TransformerLayer(dtype)
            load_module(layer, f"encoder.layer.{index}", _CHECKPOINT_NAMES)
            if is_quantized:
                state, _ = quantize_linear_layers(layer, state, *context, False)
            self.layers.append(layer)

    def _build_token_batch(self, sequences: Sequence[str]) -> Tensor:
        tokens = np.full((len(sequences), max(map(len, sequences)) + 2), PAD_TOKEN)
        for row, sequence in zip(tokens, sequences, strict=True):
            row[0], row[1 : len(sequence) + 1], row[len(sequence) + 1] = (
                CLS_TOKEN,
                tokenize_sequence(sequence),
                EOS_TOKEN,
            )
        return torch.from_numpy(tokens).to(self.device)

    def embed_tokens(
        self, tokens: Tensor, positions: Tensor | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
        """Return the first layer's input for (B, T) `tokens`, and the cosines, sines and key mask that layers take."""
        is_token, is_masked = tokens != PAD_TOKEN, tokens == MASK_TOKEN
        scale = _UNMASKED_FRACTION / (1 - is_masked.sum(1, keepdim=True) / is_token.sum(1, keepdim=True))
        state = self.embedding(tokens) * ((is_token & ~is_masked) * scale)[..., None]
        if positions is None:
            positions = torch.arange(tokens.shape[1], device=tokens.device)[None]
        frequency_count = WIDTH // HEAD_COUNT // 2
        exponents = torch.arange(frequency_count, device=tokens.device) / frequency_count
        angles = positions[:, None, :, None] * torch.exp(exponents * -float(np.log(10_000)))
        return state, (angles.cos(), angles.sin(), is_token[:, None, None])

    def normalize_state(self, state: Tensor, layer_number: int) -> Tensor:
        """Return the output of layer `layer_number`, counted from 1, scaled to about unit variance per residue."""
        return (
            FINAL_STATE_GAIN * self.final_norm(state) if layer_number == LAYER_COUNT else F.layer_norm(state, [WIDTH])
        )

    def _iterate_layers(self, tokens: Tensor, needs_attention: bool) -> Iterator[tuple[int, Tensor, Tensor]]:
        state, context = self.embed_tokens(tokens)
        for layer_number, layer in enumerate(self.layers, 1):
            state, attention = layer(state, *context, needs_attention)
            yield layer_number, state, attention

    @torch.no_grad()
    def compute_hidden_states(self, sequences: Sequence[str], layers: Sequence[int]) -> list[Tensor]:
        """Return each sequence's normalized (L, len(layers), WIDTH) states after the ascending `layers`, from 1.

        Sequences of similar length run as one batch, and no later layer runs.
        """
        pending, results = sorted(range(len(sequences)), key=lambda index: -len(sequences[index])), dict[int, Tensor]()
        while pending:
            longest = len(sequences[pending[0]])
            batch = pending[: max(_MAX_BATCH_TOKENS.get(self.device.type, 1) // (longest + 2), 1)]
            batch = [index for index in batch if len(sequences[index]) >= 0.8 * longest]
            del pending[: len(batch)]
            outputs = self._iterate_layers(self._build_token_batch([sequences[index] for index in batch]), False)
            selected = ((number, state) for number, state, _ in islice(outputs, max(layers)) if number in layers)
            states = torch.stack([self.normalize_state(state, number) for number, state in selected], 2)
            results |= {index: row[1 : len(sequences[index]) + 1] for index, row in zip(batch, states, strict=True)}
        return [results[index] for index in range(len(sequences))]

    @torch.no_grad()
    def compute_features(self, sequence: str, layers: Sequence[int], projection: Tensor) -> SequenceFeatures:
        """Return the states after `layers`, and the scaled attention maps times the (660, channels) `projection`.

        Maps are projected a few layers at a time, because all 660 maps of 2,000 residues would take 10 GB.
        """
        length, states = len(sequence), []
        total = torch.zeros(length * length, projection.shape[1], device=self.device)
        outputs = self._iterate_layers(self._build_token_batch([sequence]), True)
        group_size = 3 if length < 500 else 1
        groups = batched(outputs, group_size, strict=True)
        for weights, group in zip(projection.split(group_size * HEAD_COUNT), groups, strict=True):
            maps = torch.cat([scale_attention(attention[0, :, 1:-1, 1:-1]) for *_, attention in group])
            total.addmm_(maps.flatten(1).T, weights.to(self.device))
            states += [self.normalize_state(state[0, 1:-1], number) for number, state, _ in group if number in layers]
        return SequenceFeatures(torch.stack(states, 1), total.view(length, length, -1))


_loaded_models, _loading_lock = WeakValueDictionary[Path, LanguageModel](), threading.Lock()


def load_shared_language_model(directory: Path) -> LanguageModel:
    """Return the process's one copy of the model in `directory`, loading it if needed."""
    with _loading_lock:
        _loaded_models[directory] = model = _loaded_models.get(directory) or LanguageModel(directory, select_device())
    return model
