"""Build a network from its architecture, which names each stage in a way that can be stored."""

from typing import Any, TypedDict

import torch

from crowdnet.model import backbones, encoders, handcrafted, heads, segmentation, slim
from crowdnet.model.names import find
from crowdnet.model.network import CrowdNet

STAGES: dict[str, type] = {
    stage.__name__: stage
    for stage in (
        *(backbones.MobileNet, slim.SlimMobileNet, backbones.ResNet, backbones.Timm),
        *(segmentation.LRASPP, segmentation.DeepLabV3, segmentation.SegFormer),
        *(encoders.WeightedVLAD, encoders.CellSum, encoders.SpatialPyramid),
        *(handcrafted.Grey, handcrafted.Handcrafted, handcrafted.LocalBinaryPatterns),
        *(heads.Head, heads.LabelDistribution, heads.MaximumEntropy),
    )
}
"""Users' files hold these names. A class may move to another module, but must keep its name."""


class Architecture(TypedDict):
    """Each stage's arguments, and its `class`: a name in STAGES, or a user's `module.Class`."""

    backbone: dict[str, Any]
    encoder: dict[str, Any]
    head: dict[str, Any]


def build_network(architecture: Architecture) -> CrowdNet:
    def build(stage: dict[str, Any], **sizes: int) -> Any:
        arguments = dict(stage)
        name = arguments.pop("class")
        return (STAGES.get(name) or find(name))(**arguments, **sizes)

    backbone = build(architecture["backbone"])
    encoder = build(architecture["encoder"], attributes=backbone.attributes, stride=backbone.stride)
    network = CrowdNet(backbone, encoder, build(architecture["head"], inputs=encoder.output_size))
    network.to(memory_format=torch.channels_last)
    return network.eval()
