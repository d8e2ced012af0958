"""The default backbone, pruned to half of its time."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from crowdnet.model.backbones import Backbone, MobileNet
from crowdnet.model.layers import ConvNorm

HIDDEN = ((64,), (128, 128, 128, 128, 128, 192), (256, 192))
"""The hidden channels of each block that is kept, at strides 8, 16 and 32.

Checkpoints do not store them, so other widths need a class of another name.
"""


class SlimMobileNet(MobileNet):
    """One convolution takes the frame straight to stride 4, and the blocks are fewer and narrower.

    It is meant to start from a trained MobileNet, by `prune_from` and then distillation.
    """

    def __init__(self, attributes: int = 16, width: int = 64) -> None:
        super().__init__(attributes, width, colour=True, deep=True)

    def cut(self, encoder: Any) -> tuple[Sequence[nn.Module], Sequence[int]]:
        return _pruned(super().cut(encoder)[0]), [64, 96, 128]

    def fits(self, full: Backbone) -> bool:
        """Whether it can be pruned from `full`."""
        alike = type(full) is MobileNet and full.colour and full.deep
        return alike and str(full.decoder) == str(self.decoder)

    def prune_from(self, full: MobileNet) -> None:
        """Take every weight that fits. The stem and the coarsest lateral stay as they are."""
        ours, theirs = self.state_dict(), full.state_dict()
        theirs |= nn.ModuleList(_pruned(deepcopy(full.stages))).state_dict(prefix="stages.")
        fitting = {name: theirs[name] for name in ours if theirs[name].shape == ours[name].shape}
        self.load_state_dict(fitting, strict=False)


def _pruned(stages: Any) -> list[nn.Module]:
    kept = [stages[0][2]], stages[1], stages[2]
    blocks = [
        [_narrowed(block, hidden) for block, hidden in zip(each, widths, strict=False)]
        for each, widths in zip(kept, HIDDEN, strict=True)
    ]
    patches = nn.Conv2d(3, 32, 5, stride=4, padding=2, bias=False)
    blocks[0].insert(0, ConvNorm({"0": patches, "1": nn.BatchNorm2d(32)}, relu=True))
    return [nn.Sequential(*each) for each in blocks]


@torch.no_grad()
def _narrowed(block: nn.Module, hidden: int) -> nn.Module:
    """Keep the hidden channels that add most to the block's output."""
    *layers, projection = (layer for layer in block.modules() if isinstance(layer, ConvNorm))
    expansion = next(n for n, layer in enumerate(layers) if layer.parts[0].groups == 1)
    # A norm's gain and shift are the deviation and the mean of what reaches its ReLU.
    norm = layers[-1].parts[1]
    normal = torch.special.ndtri(torch.linspace(0.01, 0.99, 50))[:, None]
    activity = (normal * norm.weight + norm.bias).relu().std(dim=0)
    kept = (activity * projection.folded()[0].norm(dim=0).flatten()).topk(hidden).indices
    for layer in layers[expansion:]:
        conv, norm = layer.parts
        _keep(conv, kept, "weight")
        _keep(norm, kept, "weight", "bias", "running_mean", "running_var")
        conv.out_channels = norm.num_features = hidden
        if conv.groups > 1:
            conv.groups = conv.in_channels = hidden
    conv = projection.parts[0]
    conv.weight.data, conv.in_channels = conv.weight[:, kept], hidden
    return block


def _keep(layer: nn.Module, channels: Tensor, *names: str) -> None:
    for name in names:
        getattr(layer, name).data = getattr(layer, name)[channels]
