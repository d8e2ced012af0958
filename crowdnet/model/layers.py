"""The convolution that the backbones are built from."""

from collections import OrderedDict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ConvNorm(nn.Sequential):
    """A convolution, batch norm and perhaps a ReLU.

    Once the norm's statistics are fixed it is folded into the weights, which spares two passes
    over the map, forwards and backwards.
    """

    def __init__(self, layers: dict[str, nn.Module], relu: bool) -> None:
        super().__init__(OrderedDict(layers))
        self.relu = relu

    @classmethod
    def new(cls, inputs: int, outputs: int, kernel: int) -> ConvNorm:
        conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
        return cls({"0": conv, "1": nn.BatchNorm2d(outputs)}, relu=True)

    @property
    def parts(self) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
        conv, norm = self
        return conv, norm  # type: ignore[return-value]

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of one convolution that does the work of both layers."""
        conv, norm = self.parts
        gain = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
        shift = norm.bias - gain * norm.get_buffer("running_mean")
        return conv.weight * gain.view(-1, 1, 1, 1), shift

    def convolve(self, maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        conv, _ = self.parts
        layout: Any = conv.stride, conv.padding, conv.dilation, conv.groups
        if conv.groups == 1 or conv.stride == (1, 1):
            return F.conv2d(maps, weight, bias, *layout)
        # A CPU has no fast bf16 kernel for a strided depthwise convolution's gradient.
        with torch.autocast("cpu", enabled=False):
            return F.conv2d(maps.float(), weight, bias, *layout).to(maps.dtype)

    def forward(self, maps: Tensor) -> Tensor:
        conv, norm = self.parts
        if self._folds():
            maps = self.convolve(maps, *self.folded())
        else:
            maps = nn.BatchNorm2d.forward(norm, self.convolve(maps, conv.weight))
        return maps.relu_() if self.relu else maps

    def _folds(self) -> bool:
        conv, norm = self.parts
        if not norm.weight.requires_grad:
            # A frozen norm keeps its statistics, except while torch's update_bn measures them.
            return norm.momentum is not None
        # Folded into frozen weights, a norm that learns would need their slow gradient.
        return not self.training and (conv.weight.requires_grad or not torch.is_grad_enabled())


def with_conv_norms(module: nn.Module) -> nn.Module:
    """Turn each of a timm module's pairs of convolution and norm into a ConvNorm."""
    children = list(module.named_children())
    if children and isinstance(children[0][1], nn.Conv2d):
        return ConvNorm(dict(children[:2]), relu=isinstance(children[1][1].act, nn.ReLU))
    for name, child in children:
        setattr(module, name, with_conv_norms(child))
    return module
