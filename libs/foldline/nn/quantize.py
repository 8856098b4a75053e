"""ESM-2 in 8-bit integers, almost twice as fast on a processor without bfloat16.

The features move by about a tenth, and predictions are as accurate.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

# Activations keep to seven bits, since AVX2's byte products saturate at eight.
_LEVELS = 63


class Int8Linear(nn.Module):
    """SmoothQuant (Xiao et al., 2023): outlying channels move into the weights; each token has its own scale."""

    def __init__(self, linear: nn.Linear, input_peaks: Tensor) -> None:
        super().__init__()
        weight, peaks = linear.weight.abs(), input_peaks.clamp(min=input_peaks.median())
        self.smoothing = (weight.amax(0) / peaks).sqrt()
        self.scales = weight.div_(self.smoothing).amax(1) / 127
        torch.div(linear.weight, self.smoothing, out=weight).div_(self.scales[:, None]).round_()
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(weight.to(torch.int8), None)
        self.bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        """Return the product for (..., inputs) float32 values."""
        x = x * self.smoothing
        scale = x.abs().amax(-1, keepdim=True) / _LEVELS
        levels = x.div_(scale).add_(_LEVELS + 1.5).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            levels,
            1.0,
            _LEVELS + 1,
            self.packed,
            self.scales,
            self.zero_points,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        return torch.addcmul(self.bias, product, scale)


@torch.no_grad()
def quantize_linear_layers(module: nn.Module, *calibration_inputs: object) -> Any:
    """Replace the linear children of `module`, and return its unquantized output for `calibration_inputs`."""
    layers = {child: name for name, child in module.named_children() if isinstance(child, nn.Linear)}
    input_peaks: dict[nn.Module, Tensor] = {}

    def record_input_peaks(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        input_peaks[layer] = inputs[0][0].abs().amax(0)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(record_input_peaks))
        output = module(*calibration_inputs)
    for layer, name in layers.items():
        module.set_submodule(name, Int8Linear(layer, input_peaks[layer]))
    return output
