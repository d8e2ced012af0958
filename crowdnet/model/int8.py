"""Round a trained network's dense convolutions to 8-bit integers, which a CPU runs twice as fast.

The depthwise ones gain nothing from it, and W-VLAD would magnify the rounding, so they stay.
"""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from crowdnet.model.backbones import MobileNet
from crowdnet.model.layers import ConvNorm
from crowdnet.model.network import CrowdNet

Ranges = dict[str, tuple[float, float]]
"""The least and the greatest input of each layer, by its name in the backbone."""

WEIGHT_LEVELS = 63
"""Seven bits: without VNNI, a CPU adds pairs of products in 16 bits, which eight would overflow."""
CLIPPED = 2e-5
"""The share of a layer's inputs that may lie beyond each end of its range."""
MID_GREY = 115 / 255


@dataclass(frozen=True)
class Int8:
    """How a network is rounded."""

    ranges: Ranges
    gain: float = 1.0
    """Undoes the shift in the mean count that rounding leaves."""


def can_round(network: CrowdNet) -> bool:
    return isinstance(network.backbone, MobileNet) and network.encoder.additive


@torch.no_grad()
def measure_ranges(network: CrowdNet, batches: Iterable[Tensor]) -> Ranges:
    ranges: Ranges = {}

    def note(name: str, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].permute(0, 2, 3, 1).flatten()[::7].float()
        tail = max(1, round(CLIPPED * len(values)))
        low, high = (values.topk(tail, largest=end).values[-1].item() for end in (False, True))
        lowest, highest = ranges.get(name, (0.0, 1e-3))
        ranges[name] = min(low, lowest), max(high, highest)

    watched = deepcopy(network)
    for name, layer in list(_dense(watched))[1:]:  # the stem's inputs are bytes already
        layer.register_forward_pre_hook(partial(note, name))
    for frames in batches:
        watched.attributes(frames)
    return ranges


@torch.no_grad()
def rounded(network: CrowdNet, int8: Int8) -> CrowdNet:
    """A copy that computes as an int8 runtime will, and that exports with ONNX's int8 operators."""
    copy = deepcopy(network)
    copy.head.scale.mul_(int8.gain)
    backbone = copy.backbone
    (stem_name, stem), *layers = _dense(copy)
    for name, layer in layers:
        backbone.set_submodule(name, _Int8(layer, *layer.folded(), *int8.ranges[name]))

    # The stem takes over the normalisation, so that it reads a frame's bytes as they lie.
    at_grey = backbone.normalise(torch.full((1, 3, 1, 1), MID_GREY))[..., 0, 0]
    slopes = backbone.normalise(MID_GREY + torch.eye(3)[..., None, None])[..., 0, 0] - at_grey
    weight, bias = stem.folded()
    bias = bias + weight.sum(dim=(2, 3)) @ at_grey[0]
    weight = torch.einsum("oihw,ci->ochw", weight, slopes)
    backbone.set_submodule(stem_name, _Int8(stem, weight, bias, -MID_GREY, 1 - MID_GREY))
    backbone.normalise = lambda frames: frames - MID_GREY  # type: ignore[method-assign]
    return copy


def round_keeping_sums(values: Tensor) -> Tensor:
    """Round (rows, columns) by largest remainders.

    A ReLU's outputs are all positive, so an error in a filter's sum would shift every count alike.
    """
    floor = values.floor()
    rank = (values - floor).argsort(dim=1, descending=True).argsort(dim=1)
    return floor + (rank < (values - floor).sum(dim=1, keepdim=True).round())


def _dense(network: CrowdNet) -> Iterator[tuple[str, ConvNorm]]:
    for name, layer in network.backbone.named_modules():
        if isinstance(layer, ConvNorm) and layer.parts[0].groups == 1:
            yield name, layer


class _Int8(nn.Module):
    def __init__(
        self, layer: ConvNorm, weight: Tensor, bias: Tensor, low: float, high: float
    ) -> None:
        super().__init__()
        self.layer, self.bias = layer, bias
        self.step = (high - low) / 255
        self.zero = round(-low / self.step)
        rows = weight.flatten(1)
        self.steps = (rows.abs().amax(dim=1) / WEIGHT_LEVELS).clamp(min=1e-8)
        levels = round_keeping_sums(rows / self.steps[:, None])
        # As a plain attribute, the tracer would fold it back into floats.
        self.weight = nn.Parameter((levels * self.steps[:, None]).view(weight.shape))
        self.zeros = torch.zeros(len(weight), dtype=torch.int32)

    def forward(self, maps: Tensor) -> Tensor:
        maps = torch.fake_quantize_per_tensor_affine(maps, self.step, self.zero, 0, 255)
        weight = torch.fake_quantize_per_channel_affine(
            self.weight, self.steps, self.zeros, 0, -128, 127
        )
        maps = self.layer.convolve(maps, weight, self.bias)
        return maps.relu() if self.layer.relu else maps
