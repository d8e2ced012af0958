"""Quantise a trained network's dense convolutions to int8, which a CPU runs twice as fast.

The depthwise ones gain nothing from it, and W-VLAD would magnify the rounding, so they stay.
"""

import math
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crowdnet.model.backbones import MobileNet
from crowdnet.model.checkpoint import Int8, RoundedLayer
from crowdnet.model.layers import ConvNorm
from crowdnet.model.network import CrowdNet
from crowdnet.model.slim import SlimMobileNet
from crowdnet.training.gain import apply_gain

WEIGHT_LEVELS = 63
"""Seven bits: without VNNI, a CPU adds pairs of products in 16 bits, which eight would overflow."""
CLIPPED = 1e-5
"""The share of a frame's inputs to a layer that may lie beyond each end of its range."""
PATCHES = 3000
"""How many of a layer's input patches are sampled from each frame."""
MID_GREY = 115 / 255


def can_round(network: CrowdNet) -> bool:
    return type(network.backbone) in (MobileNet, SlimMobileNet) and network.encoder.additive


@torch.no_grad()
def fit_int8(network: CrowdNet, batches: Iterable[Tensor]) -> Int8:
    """Choose the rounding that least changes each layer's outputs on these frames."""
    watched, layers = _unrounded(network)
    for frames in batches:
        watched.attributes(frames)
    next(iter(layers.values())).inputs = -MID_GREY, 1 - MID_GREY  # the stem's are bytes already
    return Int8(layers={name: layer.fit() for name, layer in layers.items()}, gain=1.0)


@torch.no_grad()
def rounded(network: CrowdNet, int8: Int8) -> CrowdNet:
    """A copy that computes as an int8 runtime will, and that exports with ONNX's int8 operators."""
    copy, layers = _unrounded(network)
    for name, layer in layers.items():
        copy.backbone.set_submodule(name, _Rounded(layer, int8["layers"][name]))
    apply_gain(copy, int8["gain"])
    return copy


def round_weights(weights: Tensor, moments: Tensor) -> Tensor:
    """Round (outputs, inputs) to whole levels, given the inputs' second moments.

    Column by column, each error is made up for by the columns still to come (GPTQ, Frantar et al.,
    2023). Plain rounding's errors add up over smooth regions, and shift the count.
    """
    moments = moments.double()
    moments = moments + (1e-3 * moments.diagonal().mean() + 1e-9) * torch.eye(len(moments))
    spread = torch.linalg.cholesky(torch.linalg.inv(moments), upper=True)
    columns = weights.double().T.clone(memory_format=torch.contiguous_format)
    for n, column in enumerate(columns):
        levels = column.round().clamp(-WEIGHT_LEVELS, WEIGHT_LEVELS)
        columns[n + 1 :].addr_(spread[n, n + 1 :] / spread[n, n], levels - column)
        column.copy_(levels)
    return columns.T.to(torch.int8).contiguous()


class _Unrounded(nn.Module):
    """A dense convolution with its norm folded in, which records its inputs' range and moments."""

    def __init__(self, layer: ConvNorm) -> None:
        super().__init__()
        self.layer, (self.weight, self.bias) = layer, layer.folded()
        self.inputs, self.moments = (0.0, 1e-3), torch.zeros(())

    def convolve(self, maps: Tensor, weight: Tensor) -> Tensor:
        maps = self.layer.convolve(maps, weight, self.bias)
        return maps.relu() if self.layer.relu else maps

    def forward(self, maps: Tensor) -> Tensor:
        stride = math.ceil(math.sqrt(maps[0, 0].numel() / PATCHES))
        side = self.weight.shape[-1]
        patches = F.unfold(maps, side, padding=side // 2, stride=stride).mT.flatten(0, 1)
        self.moments = self.moments + patches.T @ patches
        values, tail = patches.flatten(), math.ceil(CLIPPED * patches.numel())
        low, high = (values.topk(tail, largest=end).values[-1].item() for end in (False, True))
        self.inputs = min(low, self.inputs[0]), max(high, self.inputs[1])
        return self.convolve(maps, self.weight)

    def fit(self) -> RoundedLayer:
        rows = self.weight.flatten(1)
        steps = (rows.abs().amax(dim=1) / WEIGHT_LEVELS).clamp(min=1e-8)
        levels = round_weights(rows / steps[:, None], self.moments)
        return RoundedLayer(levels=levels, steps=steps, inputs=self.inputs)


class _Rounded(nn.Module):
    def __init__(self, layer: _Unrounded, rounding: RoundedLayer) -> None:
        super().__init__()
        self.convolve, self.steps = layer.convolve, rounding["steps"]
        low, high = rounding["inputs"]
        self.step = (high - low) / 255
        self.zero = round(-low / self.step)
        self.levels = rounding["levels"].view(layer.weight.shape)
        self.zeros = torch.zeros(len(self.steps), dtype=torch.int8)

    def forward(self, maps: Tensor) -> Tensor:
        maps = torch.fake_quantize_per_tensor_affine(maps, self.step, self.zero, 0, 255)
        return self.convolve(maps, _Dequantise.apply(self.levels, self.steps, self.zeros))


class _Dequantise(torch.autograd.Function):
    """Exports as one operator, so that the file holds the weights as bytes and not as floats."""

    @staticmethod
    def forward(context: Any, levels: Tensor, steps: Tensor, zeros: Tensor) -> Tensor:
        return levels * steps.view(-1, 1, 1, 1)

    @staticmethod
    def symbolic(graph: Any, levels: Any, steps: Any, zeros: Any) -> Any:
        return graph.op("DequantizeLinear", levels, steps, zeros, axis_i=0)


def _unrounded(network: CrowdNet) -> tuple[CrowdNet, dict[str, _Unrounded]]:
    """A copy in the shape of the int8 network, and its dense layers by name."""
    copy = deepcopy(network)
    backbone = copy.backbone
    layers = {
        name: _Unrounded(layer)
        for name, layer in backbone.named_modules()
        if isinstance(layer, ConvNorm) and layer.parts[0].groups == 1
    }
    for name, layer in layers.items():
        backbone.set_submodule(name, layer)

    # The stem takes over the normalisation, so that it reads a frame's bytes as they lie.
    stem = next(iter(layers.values()))
    at_grey = backbone.normalise(torch.full((1, 3, 1, 1), MID_GREY))[..., 0, 0]
    slopes = backbone.normalise(MID_GREY + torch.eye(3)[..., None, None])[..., 0, 0] - at_grey
    stem.bias = stem.bias + stem.weight.sum(dim=(2, 3)) @ at_grey[0]
    stem.weight = torch.einsum("oihw,ci->ochw", stem.weight, slopes)
    backbone.normalise = lambda frames: frames - MID_GREY  # type: ignore[method-assign]
    return copy, layers
